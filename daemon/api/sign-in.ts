// Tells who sends a request over TCP: by a bearer token, or on the page by a session's cookie.

import { randomBytes } from "node:crypto";
import { getConnInfo } from "@hono/node-server/conninfo";
import { type Context, Hono } from "hono";
import { deleteCookie, getCookie, setCookie } from "hono/cookie";
import { HTTPException } from "hono/http-exception";
import { EXIT, MINUTE, setting, sha256 } from "../../guest/support/index.js";
import type { Person, TokenStore } from "../store/tokens.js";
import { bearerOf, isSameSecret } from "./secrets.js";

const COOKIE = "agent-compose-session";
/** No other site can send this header, since the listener answers no preflight request. */
export const PAGE_HEADER = "x-agent-compose-page";
const SESSION_MS = 30 * 24 * 60 * MINUTE;
const MAX_FAILURES = 10;
const ADMIN: Person = { name: "the admin's token", role: "admin" };

export const refusal = (status: 401 | 403 | 429, error: string): HTTPException =>
  new HTTPException(status, {
    res: Response.json(
      { error, exit_code: status === 401 ? EXIT.noDaemon : EXIT.failed },
      { headers: status === 429 ? { "retry-after": "60" } : {} },
    ),
  });

/** A proxy on this machine says whom it speaks for, at the end of its header. */
function addressOf(context: Context): string {
  const { address = "" } = getConnInfo(context).remote;
  const forwarded = /^(::1|(::ffff:)?127\.)/.test(address) && context.req.header("x-forwarded-for");
  return forwarded ? String(forwarded.split(",").at(-1)).trim() : address;
}

export class SignIn {
  /** By address: the hashes of the wrong tokens of this minute. */
  private failures = new Map<string, string[]>();
  private minute = 0;

  constructor(private readonly tokens: TokenStore) {}

  /** Throws unless the request is somebody's. */
  personOf(context: Context): Person {
    if (bearerOf(context) !== undefined) return this.byToken(context, false);
    const isFromPage =
      context.req.header(PAGE_HEADER) && (context.req.header("sec-fetch-site") ?? "same-origin") === "same-origin";
    const tokenHash = isFromPage && this.tokens.tokenOfSession(sha256(getCookie(context, COOKIE) ?? ""));
    const person = tokenHash && this.holderOf(tokenHash);
    if (person) return person;
    throw refusal(
      401,
      'a token is needed: sign in, or set AGENT_COMPOSE_AUTH_TOKEN. An admin makes one with "agent-compose token add"',
    );
  }

  routes(): Hono {
    return new Hono()
      .get("/", (context) => context.json(this.personOf(context)))
      .post("/", (context) => {
        const [person, id] = [this.byToken(context, true), randomBytes(32).toString("base64url")];
        this.tokens.addSession(sha256(id), sha256(String(bearerOf(context))), Date.now() + SESSION_MS);
        const secure = /^https/.test(context.req.header("origin") ?? context.req.header("x-forwarded-proto") ?? "");
        setCookie(context, COOKIE, id, { httpOnly: true, sameSite: "Strict", secure, maxAge: SESSION_MS / 1000 });
        return context.json(person);
      })
      .delete("/", (context) => {
        this.personOf(context);
        this.tokens.endSession(sha256(deleteCookie(context, COOKIE) ?? ""));
        return context.json({});
      });
  }

  private holderOf(hash: string): Person | undefined {
    const own = setting("AGENT_COMPOSE_AUTH_TOKEN");
    return this.tokens.holderOf(hash) ?? (own && isSameSecret(hash, sha256(own)) ? ADMIN : undefined);
  }

  /**
   * A token that was made here cannot be guessed, so others' failures never lock its holder out. The daemon's own was
   * chosen by a person, and is not tried for an address that keeps guessing. A script that repeats one old token does not guess.
   */
  private byToken(context: Context, isSignIn: boolean): Person {
    const minute = Math.floor(performance.now() / MINUTE);
    if (minute !== this.minute) [this.minute, this.failures] = [minute, new Map()];
    const [address, hash] = [addressOf(context), sha256(bearerOf(context) ?? "")];
    const failed = this.failures.get(address) ?? [];
    const isLimited = failed.length >= MAX_FAILURES;
    const person = isLimited ? this.tokens.holderOf(hash) : this.holderOf(hash);
    if (person) return person;
    if (isLimited) throw refusal(429, "too many wrong tokens have come from this address: try again in a minute");
    if (isSignIn || !failed.includes(hash)) this.failures.set(address, [...failed, hash]);
    throw refusal(401, "the token is wrong, or has been removed");
  }
}
