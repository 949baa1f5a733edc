import type { Http2ServerRequest, Http2ServerResponse } from "node:http2";
import { getRequestListener, type Http2Bindings } from "@hono/node-server";
import { RESPONSE_ALREADY_SENT } from "@hono/node-server/utils/response";
import { type Handler, Hono } from "hono";
import { forward } from "../../guest/meter/index.js";
import { messageOf } from "../../guest/support/index.js";
import { DAEMON_ROUTES } from "../../guest/workflow/index.js";
import { accountOf, payerOf } from "./account.js";
import { type Caller, type Exchange, refuse } from "./exchange.js";
import { answerLlm } from "./llm-route.js";
import { modelSettingOf } from "./models.js";
import { answerSpent } from "./spent-route.js";
import { Tunnels } from "./tunnel.js";

export type GatewayHandler = (request: Http2ServerRequest, response: Http2ServerResponse) => void;

/** `name` is the last part of the route's path, where it has one. */
export type Answerer = (exchange: Exchange, name: string) => Promise<void>;

// This is made once, since an abort's own error costs a stack trace for each request.
const CLOSED = new Error("the sandbox no longer waits for the answer");

function forwardToModel(exchange: Exchange): Promise<void> {
  const { store, project, agent, request, response, signal } = exchange;
  const { upstreamOf } = modelSettingOf(store, project, agent);
  return forward(request, response, { ...accountOf(store, payerOf(exchange)), upstreamOf }, signal);
}

/** Serves all that one sandbox asks of the world outside it. `answerRun` serves what its runs ask of the daemon itself. */
export function gateway(caller: Caller, answerRun: Answerer): GatewayHandler {
  const tunnels = new Tunnels();
  // The answers are streams, so each writes to the response itself.
  const by =
    (answer: Answerer): Handler<{ Bindings: Http2Bindings }> =>
    async ({ req, env: { incoming: request, outgoing: response } }) => {
      const closed = new AbortController();
      response.once("close", () => closed.abort(CLOSED));
      try {
        await answer({ ...caller, request, response, signal: closed.signal }, req.param("name") ?? "");
      } catch (error) {
        if (response.headersSent) response.destroy(error as Error);
        else refuse(response, 502, `agent-compose: connection failed: ${messageOf(error)}`);
      }
      return RESPONSE_ALREADY_SENT;
    };
  const routes = new Hono<{ Bindings: Http2Bindings }>()
    .post(
      "/tunnel/:name",
      by((exchange, target) => tunnels.open(exchange, target)),
    )
    .post("/llm", by(answerLlm))
    .post("/spent", by(answerSpent))
    .post(`${DAEMON_ROUTES}:name`, by(answerRun))
    .all("*", by(forwardToModel));
  return getRequestListener(routes.fetch, { autoCleanupIncoming: false });
}
