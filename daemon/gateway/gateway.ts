import type { Http2ServerRequest, Http2ServerResponse } from "node:http2";
import { forward } from "../../guest/meter/index.js";
import { messageOf } from "../../guest/support/index.js";
import { accountOf, payerOf } from "./account.js";
import { type Caller, type Exchange, refuse } from "./exchange.js";
import { answerLlm } from "./llm-route.js";
import { modelSettingOf } from "./models.js";
import { answerSpent } from "./spent-route.js";
import { Tunnels } from "./tunnel.js";

export type GatewayHandler = (request: Http2ServerRequest, response: Http2ServerResponse) => void;

// Made once, since an abort's own error costs a stack trace for each request.
const CLOSED = new Error("the sandbox no longer waits for the answer");

/** Serves all that one sandbox asks of the world outside it. */
export function gateway(caller: Caller): GatewayHandler {
  const tunnels = new Tunnels();
  const serve = async (exchange: Exchange): Promise<void> => {
    const { method, url } = exchange.request;
    const [, target] = /^\/tunnel\/(.+)$/.exec(url) ?? [];
    if (method === "POST" && target) return tunnels.open(exchange, decodeURIComponent(target));
    if (method === "POST" && url === "/llm") return answerLlm(exchange);
    if (method === "POST" && url === "/spent") return answerSpent(exchange);
    const { store, project, agent, request, response, signal } = exchange;
    const { upstreamOf } = modelSettingOf(store, project, agent);
    return forward(request, response, { ...accountOf(store, payerOf(exchange)), upstreamOf }, signal);
  };
  return (request, response) => {
    const closed = new AbortController();
    response.once("close", () => closed.abort(CLOSED));
    serve({ ...caller, request, response, signal: closed.signal }).catch((error) => {
      if (response.headersSent) response.destroy(error);
      else refuse(response, 502, `agent-compose: connection failed: ${messageOf(error)}`);
    });
  };
}
