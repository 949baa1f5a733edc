import type { Http2ServerRequest, Http2ServerResponse } from "node:http2";
import { answerWith, refusal } from "../../guest/meter/index.js";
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

export function refuse(response: Http2ServerResponse, status: number, message: string): void {
  answerWith(response, refusal(status, message));
}
