import type { Http2ServerRequest, Http2ServerResponse } from "node:http2";
import type { Store } from "../store/store.js";

/** The sandbox at the other end of a channel. */
export interface Caller {
  store: Store;
  project: string;
  agent: string;
  sandboxId: string;
}

/** One request of a sandbox. `signal` aborts when the sandbox no longer waits for the answer. */
export interface Exchange extends Caller {
  request: Http2ServerRequest;
  response: Http2ServerResponse;
  signal: AbortSignal;
}

/** In the form that every protocol's clients read. */
export function refuse(response: Http2ServerResponse, status: number, message: string): void {
  const body = JSON.stringify({ error: { code: status, message } });
  response.writeHead(status, { "content-type": "application/json" }).end(body);
}
