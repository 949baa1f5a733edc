// Reaching a remote source. Credentials go in a header or in git's environment, and so into no file.

import { mkdir } from "node:fs/promises";
import { isAbsolute, resolve } from "node:path";
import { Git } from "../../guest/code/index.js";
import { EXIT, MINUTE, messageOf, UserError } from "../../guest/support/index.js";

export interface RemoteSource {
  url?: string;
  ref?: string;
  username?: string;
  password?: string;
  token?: string;
}

const GIT_WAIT_MS = 30 * MINUTE;
const NETWORK_PROTOCOLS = "git:http:https:ssh";
/** Git and Git LFS both ask this for the login. A header of our own would reach an LFS server beside the one that it hands out. */
const CREDENTIAL_HELPER = `!f() { test "$1" != get || printf 'username=%s\\npassword=%s\\n' "$AGENT_COMPOSE_GIT_USERNAME" "$AGENT_COMPOSE_GIT_PASSWORD"; }; f`;

export const REFUSED_TOKEN = "refused the token, which is wrong or has expired";
export const FORBIDDEN_TOKEN = "does not let the token do that, so it lacks a scope or the access";

/** A `${NAME}` that `up` could not fill in is looked up in the daemon's own environment. */
export function credential(given: string | undefined): string | undefined {
  const name = /^\$\{(\w+)\}$/.exec(given ?? "")?.[1];
  if (name && process.env[name] === undefined)
    throw new UserError(`${name} is not set: set it or put it in .env, and run "agent-compose up" again`, EXIT.failed);
  return (name ? process.env[name] : given) || undefined;
}

/** Only a web address has one. Git hosts take a token as a password. */
function loginOf(source: RemoteSource): { username: string; password: string } | undefined {
  if (!/^https?:\/\//i.test(source.url ?? "")) return undefined;
  const url = new URL(String(source.url));
  const username = credential(source.username) ?? decodeURIComponent(url.username);
  const password = credential(source.token)?.trim() ?? credential(source.password) ?? decodeURIComponent(url.password);
  return username || password ? { username: username || "x-access-token", password } : undefined;
}

/** A source's address without a login, and the `Authorization` header for a plain request to it. */
export function accessTo(source: RemoteSource): { url: string; authorization?: string } {
  const [given, login] = [source.url ?? "", loginOf(source)];
  const url = /^https?:\/\//i.test(given) ? addressOf(given, "") : given;
  if (!login) return { url };
  const basic = `Basic ${Buffer.from(`${login.username}:${login.password}`).toString("base64")}`;
  return { url, authorization: credential(source.token) ? `Bearer ${login.password}` : basic };
}

/** Returns the message of an error of git's, after its cause where that is the login. */
export function causeOf(error: unknown, source: RemoteSource): string {
  const said = messageOf(error);
  const isRefused = /Authentication failed|could not read (Username|Password)|returned error: 401/.test(said);
  if (!isRefused && !/returned error: 403/.test(said)) return said;
  if (!loginOf(source)) return isRefused ? `the server needs a token: ${said}` : said;
  return `the server ${isRefused ? REFUSED_TOKEN : FORBIDDEN_TOKEN}: ${said}`;
}

/** With no login in it. A relative path starts at `projectDir`. */
export function addressOf(url: string, projectDir: string): string {
  if (!/^https?:\/\//i.test(url)) return url.includes(":") ? url : resolve(projectDir, url);
  return Object.assign(new URL(url), { username: "", password: "" }).href;
}

export const isLocalAddress = (url: string): boolean => isAbsolute(url) || url.startsWith("file:");

/** A git that can reach a source, and its submodules on the same server. Only a local source may name local ones. */
export function reaching(
  git: Git,
  source: RemoteSource,
  projectDir: string,
  signal?: AbortSignal,
): { git: Git; url: string } {
  const login = loginOf(source);
  const url = addressOf(source.url ?? "", projectDir);
  // The empty one clears the user's own helpers, which would answer first, and would store this login.
  const settings = login && ["", CREDENTIAL_HELPER].map((one) => `credential.${new URL(url).origin}.helper=${one}`);
  const env = {
    GIT_ALLOW_PROTOCOL: isLocalAddress(url) ? `file:${NETWORK_PROTOCOLS}` : NETWORK_PROTOCOLS,
    AGENT_COMPOSE_GIT_USERNAME: login?.username,
    AGENT_COMPOSE_GIT_PASSWORD: login?.password,
  };
  const limit = AbortSignal.timeout(GIT_WAIT_MS);
  return { url, git: git.with({ env, settings, signal: signal ? AbortSignal.any([signal, limit]) : limit }) };
}

/** Clones into `dir`, which must be empty. */
export async function clone(
  source: RemoteSource,
  projectDir: string,
  dir: string,
  signal?: AbortSignal,
): Promise<void> {
  const { git, url } = reaching(new Git(dir), source, projectDir, signal);
  await mkdir(dir, { recursive: true });
  try {
    await git.run(["clone", "--quiet", "--", url, "."]);
    if (!source.ref || (await git.maybe(["checkout", "--quiet", source.ref, "--"])) !== undefined) return;
    await git.run(["fetch", "--quiet", "origin", source.ref]); // Such as a pull request's, which no clone brings.
    await git.run(["checkout", "--quiet", "FETCH_HEAD", "--"]);
  } catch (error) {
    throw new UserError(`cannot clone ${url}: ${causeOf(error, source)}`, EXIT.failed);
  }
}
