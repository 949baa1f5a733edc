// A key can do more than talk to a model: it can read files and spend on other things. Only these routes get it.

import { once } from "node:events";
import type { IncomingMessage, OutgoingHttpHeaders } from "node:http";
import type { Http2ServerRequest, IncomingHttpHeaders } from "node:http2";
import type { Readable, Writable } from "node:stream";
import { finished } from "node:stream/promises";
import { endToEndHeaders, MB, readBody } from "../support/index.js";
import { type Account, exchange, type ModelRequest, type Refused, refusal, type WholeReply } from "./exchange.js";
import { PROTOCOL_NAMES, PROTOCOLS, type Protocol, type Upstream } from "./protocols.js";

const ROUTES: Record<Protocol, RegExp> = {
  openai: /^(?:POST \/openai\/v1(\/responses(?:\/compact)?|\/chat\/completions)|GET \/openai\/v1(\/models))$/,
  anthropic: /^(?:POST \/anthropic(\/v1\/messages(?:\/count_tokens)?)|GET \/anthropic(\/v1\/models))$/,
  gemini:
    /^POST \/gemini(\/v1(?:beta|alpha)?\/models\/\w[\w.@-]*:(?:generateContent|streamGenerateContent|countTokens))$/,
};
const QUERY = /^(\?[\w=&.%-]*)?$/;

/** These say whom a request is charged to. */
export const PAYER_HEADERS = {
  job: "x-agent-compose-job",
  run: "x-agent-compose-run",
  workflow: "x-agent-compose-workflow",
};

// The placeholder goes, and compression too, so that a reply can be read.
const NOT_SENT = [
  "authorization",
  "x-api-key",
  "x-goog-api-key",
  "api-key",
  "accept-encoding",
  "content-length",
  ...Object.values(PAYER_HEADERS),
];
const NOT_RETURNED = ["content-length", "set-cookie", "location"];
/** Twice what Anthropic takes. */
const MAX_REQUEST_BYTES = 64 * MB;

type Asking = IncomingMessage | Http2ServerRequest;
type Answering = Writable & {
  headersSent: boolean;
  writeHead(status: number, headers: OutgoingHttpHeaders): unknown;
  flushHeaders?(): void;
};

export interface Forwarding extends Account {
  upstreamOf(protocol: Protocol): Upstream | undefined;
  /** What the program is told, where that is not the refusal itself. */
  retell?(refused: Refused): Refused;
  /** Resolves to what is to get a copy of the reply. */
  copy?(request: ModelRequest): Promise<ReplyCopy | undefined>;
  /** With this, no request is passed on. */
  replay?(request: Pick<ModelRequest, "path" | "body">): Promise<WholeReply>;
}

export interface ReplyCopy {
  write(chunk: Buffer): void;
  /** This is not called for a reply that breaks off. */
  end(status: number, contentType: string): void;
}

function passedOn(headers: IncomingHttpHeaders, dropped: string[]): IncomingHttpHeaders {
  return Object.fromEntries(Object.entries(endToEndHeaders(headers)).filter(([name]) => !dropped.includes(name)));
}

function routeOf({ method, url = "" }: Asking): { protocol: Protocol; path: string } | undefined {
  const [path = ""] = url.split("?", 1);
  const query = url.slice(path.length);
  for (const protocol of PROTOCOL_NAMES) {
    const found = ROUTES[protocol].exec(`${method} ${path}`);
    if (found && QUERY.test(query)) return { protocol, path: (found[1] ?? found[2]) + query };
  }
  return undefined;
}

/** The variables that point programs at a server of these routes. */
export function pointingAt(
  origin: string,
  key: string,
  protocols: Protocol[] = PROTOCOL_NAMES,
): Record<string, string> {
  return Object.fromEntries(
    protocols.flatMap((protocol) => [
      [PROTOCOLS[protocol].usualKey, key],
      [PROTOCOLS[protocol].usualEndpoint, `${origin}/${protocol}${protocol === "openai" ? "/v1" : ""}`],
    ]),
  );
}

/** The keys that a request shows, in any protocol's header. */
export function keysShown({
  authorization,
  "x-api-key": anthropic,
  "x-goog-api-key": gemini,
}: IncomingHttpHeaders): string[] {
  return [authorization?.replace(/^Bearer /, ""), anthropic, gemini].filter((key) => typeof key === "string");
}

/** Resolves to nothing past `maxBytes`. The rest is then read and dropped, so that the client gets to see the refusal. */
export async function requestBody(request: Asking, maxBytes: number): Promise<Buffer | undefined> {
  const body = await readBody(request.iterator({ destroyOnReturn: false }), maxBytes);
  if (!body) await finished((request as Readable).resume());
  return body;
}

/** It goes in one write with the first bytes if those are there, and never waits for them. */
export function sendHead(response: Answering, status: number, headers: OutgoingHttpHeaders): void {
  response.writeHead(status, headers);
  setImmediate(() => response.writableEnded || response.flushHeaders?.());
}

export function answerWith(response: Answering, { status, headers, text }: WholeReply): void {
  response.writeHead(status, passedOn(headers, NOT_RETURNED));
  response.end(text);
}

async function modelRequestOf(
  request: Asking,
  forwarding: Forwarding,
  signal: AbortSignal,
): Promise<ModelRequest | WholeReply> {
  const route = routeOf(request);
  if (!route) return refusal(404, "agent-compose forwards model routes only");
  if (forwarding.replay) return forwarding.replay({ ...route, body: await requestBody(request, MAX_REQUEST_BYTES) });
  const upstream = forwarding.upstreamOf(route.protocol);
  if (!upstream) {
    const fix = `set ${PROTOCOLS[route.protocol].usualKey} in your environment or .env, then run up again`;
    return refusal(401, `agent-compose has no key for this provider: ${fix}`);
  }
  const body = await requestBody(request, MAX_REQUEST_BYTES);
  if (!body) return refusal(413, `agent-compose forwards requests of up to ${MAX_REQUEST_BYTES / MB} MB`);
  return {
    ...route,
    upstream,
    method: String(request.method),
    headers: passedOn(request.headers, NOT_SENT),
    body,
    signal,
  };
}

/** Passes a model request on with the real key, to the configured upstream only, and streams the answer back. */
export async function forward(
  request: Asking,
  response: Answering,
  forwarding: Forwarding,
  signal: AbortSignal,
): Promise<void> {
  const asked = await modelRequestOf(request, forwarding, signal);
  if ("status" in asked) return answerWith(response, asked);
  const copy = await forwarding.copy?.(asked);
  let head: Omit<WholeReply, "text"> | undefined;
  const refused = await exchange(asked, forwarding, {
    head(status, headers) {
      head = { status, headers };
      sendHead(response, status, passedOn(headers, NOT_RETURNED));
    },
    write(chunk) {
      copy?.write(chunk);
      return response.write(chunk) ? undefined : once(response, "drain", { signal });
    },
  });
  if (refused) copy?.write(Buffer.from(refused.text));
  const { status = 502, headers = {} } = refused ?? head ?? {};
  copy?.end(status, String(headers["content-type"] ?? "application/json"));
  if (refused) answerWith(response, forwarding.retell?.(refused) ?? refused);
  else response.end();
}
