import type { IncomingHttpHeaders } from "node:http";
import { pipeline } from "node:stream/promises";
import type { Protocol } from "../../guest/meter/index.js";
import { keyHeaders, PROTOCOL_NAMES, PROTOCOLS, sendUpstream, textOf } from "../../guest/meter/index.js";
import { endToEndHeaders } from "../../guest/support/index.js";
import { type Exchange, refuse } from "./exchange.js";
import { modelSettingOf } from "./models.js";

// A key can do more than talk to a model: it can read files and spend on other things. Only these routes get it.
const ROUTES: Record<Protocol, RegExp> = {
  openai: /^(?:POST \/openai\/v1(\/responses(?:\/compact)?|\/chat\/completions)|GET \/openai\/v1(\/models))$/,
  anthropic: /^(?:POST \/anthropic(\/v1\/messages(?:\/count_tokens)?)|GET \/anthropic(\/v1\/models))$/,
  gemini:
    /^POST \/gemini(\/v1(?:beta|alpha)?\/models\/\w[\w.@-]*:(?:generateContent|streamGenerateContent|countTokens))$/,
};
const QUERY = /^(\?[\w=&.%-]*)?$/;
// The placeholder goes, and compression too, so that an error can be searched for the key.
const NOT_SENT = ["authorization", "x-api-key", "x-goog-api-key", "accept-encoding"];
const NOT_RETURNED = ["content-length", "set-cookie", "location"];
const MAX_ERROR_LENGTH = 65_536;

function passedOn(headers: IncomingHttpHeaders, dropped: string[]): IncomingHttpHeaders {
  return Object.fromEntries(Object.entries(endToEndHeaders(headers)).filter(([name]) => !dropped.includes(name)));
}

function routeOf(method: string, url: string): { protocol: Protocol; path: string } | undefined {
  const [path = ""] = url.split("?", 1);
  const query = url.slice(path.length);
  for (const protocol of PROTOCOL_NAMES) {
    const found = ROUTES[protocol].exec(`${method} ${path}`);
    if (found && QUERY.test(query)) return { protocol, path: (found[1] ?? found[2]) + query };
  }
  return undefined;
}

/** Passes a model request on with the real key, to the configured upstream only, and streams the answer back. */
export async function forward({ request, response, signal, store, project, agent }: Exchange): Promise<void> {
  const route = routeOf(request.method, request.url);
  if (!route) return refuse(response, 404, "agent-compose forwards model routes only");
  const { protocol, path } = route;
  const upstream = modelSettingOf(store, project, agent).upstreamOf(protocol);
  if (!upstream) {
    const fix = `set ${PROTOCOLS[protocol].usualKey} in your environment or .env, then run up again`;
    return refuse(response, 401, `agent-compose has no key for this provider: ${fix}`);
  }

  const answer = await sendUpstream(new URL(upstream.baseUrl + path), {
    method: request.method,
    headers: { ...passedOn(request.headers, NOT_SENT), ...keyHeaders(protocol, upstream) },
    body: request,
    signal,
  });
  const status = answer.statusCode ?? 502;
  const headers = passedOn(answer.headers, NOT_RETURNED);
  if (status < 300) {
    response.writeHead(status, headers);
    return pipeline(answer, response);
  }
  const body = await textOf(answer, MAX_ERROR_LENGTH, upstream.key);
  response.writeHead(status, headers).end(body);
}
