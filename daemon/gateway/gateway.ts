import type { Http2ServerRequest, Http2ServerResponse } from "node:http2";
import { messageOf } from "../../guest/support/errors.js";
import { type Caller, refuse } from "./exchange.js";
import { forward } from "./forward.js";

export type GatewayHandler = (request: Http2ServerRequest, response: Http2ServerResponse) => void;

/** Serves all that one sandbox asks of the world outside it. */
export function gateway(caller: Caller): GatewayHandler {
  return (request, response) => {
    const closed = new AbortController();
    response.once("close", () => closed.abort());
    forward({ ...caller, request, response, signal: closed.signal }).catch((error) => {
      if (response.headersSent) response.destroy(error);
      else refuse(response, 502, `agent-compose: connection failed: ${messageOf(error)}`);
    });
  };
}
