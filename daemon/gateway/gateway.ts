import { once } from "node:events";
import { request as httpRequest, type IncomingMessage } from "node:http";
import type { Http2ServerRequest, Http2ServerResponse } from "node:http2";
import { request as httpsRequest } from "node:https";
import { pipeline } from "node:stream/promises";
import { messageOf } from "../../guest/support/errors.js";
import { endToEndHeaders } from "../../guest/support/http.js";
import type { Upstream } from "./credentials.js";

export type GatewayHandler = (request: Http2ServerRequest, response: Http2ServerResponse) => void;

// A key can do more than talk to a model: it can read files and spend on other things. Only these routes get it.
const OPENAI_ROUTE =
  /^(?:POST \/openai\/v1(\/responses(?:\/compact)?|\/chat\/completions)|GET \/openai\/v1(\/models))(\?[\w=&.%-]*)?$/;
const NO_KEY =
  "agent-compose has no key for this provider: set OPENAI_API_KEY in your environment or .env, then run up again";
const MAX_ERROR_BYTES = 65_536;

/** Serves one sandbox's model requests: it adds the real key, for the configured upstream only. */
export function gateway(upstreamOf: () => Upstream | undefined): GatewayHandler {
  return (request, response) => {
    forward(request, response, upstreamOf).catch((error) => {
      if (response.headersSent) response.destroy(error);
      else refuse(response, 502, `agent-compose: connection failed to the model service: ${messageOf(error)}`);
    });
  };
}

function refuse(response: Http2ServerResponse, status: number, message: string): void {
  response.writeHead(status, { "content-type": "application/json" }).end(JSON.stringify({ error: { message } }));
}

async function forward(
  request: Http2ServerRequest,
  response: Http2ServerResponse,
  upstreamOf: () => Upstream | undefined,
): Promise<void> {
  const route = OPENAI_ROUTE.exec(`${request.method} ${request.url}`);
  if (!route) return refuse(response, 404, "agent-compose forwards model routes only");
  const upstream = upstreamOf();
  if (!upstream) return refuse(response, 401, NO_KEY);

  const url = new URL(`${upstream.baseUrl}${route[1] ?? route[2]}${route[3] ?? ""}`);
  // No compression, so that an error can be searched for the key.
  const { authorization: _placeholder, "accept-encoding": _encodings, ...headers } = endToEndHeaders(request.headers);
  if (upstream.key) headers.authorization = `Bearer ${upstream.key}`;
  const outgoing = (url.protocol === "https:" ? httpsRequest : httpRequest)(url, { method: request.method, headers });
  outgoing.on("error", () => outgoing.destroy());
  response.once("close", () => outgoing.destroy());
  request.pipe(outgoing);

  const [answer] = (await once(outgoing, "response")) as [IncomingMessage];
  const status = answer.statusCode ?? 502;
  const {
    "content-length": _length,
    "set-cookie": _cookies,
    location: _location,
    ...answerHeaders
  } = endToEndHeaders(answer.headers);
  if (status < 300) {
    response.writeHead(status, answerHeaders);
    return pipeline(answer, response);
  }
  // Some services quote the key that they refuse.
  const body = await headOf(answer);
  response.writeHead(status, answerHeaders).end(upstream.key ? body.replaceAll(upstream.key, "[key]") : body);
}

async function headOf(answer: IncomingMessage): Promise<string> {
  let text = "";
  for await (const chunk of answer.setEncoding("utf8")) {
    text += chunk;
    if (text.length > MAX_ERROR_BYTES) break;
  }
  return text;
}
