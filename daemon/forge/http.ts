import type { IncomingHttpHeaders, IncomingMessage } from "node:http";
import { sendUpstream } from "../../guest/meter/index.js";
import { clip, EXIT, MB, messageOf, readBody, UserError, version } from "../../guest/support/index.js";
import { ForgeError } from "./forge.js";

const REQUEST_WAIT_MS = 60_000;
const MAX_REDIRECTS = 5;
const REDIRECTS = [301, 302, 307, 308];
const MAX_REPLY_BYTES = 64 * MB;
const LOG_END_BYTES = 32_768;

/** The forge points to an address to which the token is not sent. */
export class Moved extends UserError {}

export interface ForgeRequest {
  method?: string;
  headers?: Record<string, string>;
  body?: string;
  /** Only its end is kept, and it may be fetched from another server, which gets no header. */
  isLog?: boolean;
}

export interface ForgeReply {
  status: number;
  headers: IncomingHttpHeaders;
  text: string;
  wasRedirected: boolean;
}

/** Sends one request to a forge. A renamed repository redirects, and that is followed with the same method. */
export async function sendToForge(address: string, request: ForgeRequest, stop: AbortSignal): Promise<ForgeReply> {
  const { method = "GET", body = "", isLog } = request;
  const signal = AbortSignal.any([stop, AbortSignal.timeout(REQUEST_WAIT_MS)]);
  const { origin } = new URL(address);
  try {
    for (let [url, count] = [new URL(address), 0]; ; count++) {
      const headers = { "user-agent": `agent-compose/${version()}`, ...(url.origin === origin && request.headers) };
      const reply = await sendUpstream(url, { method, headers, body, signal });
      const { statusCode: status = 0, headers: given } = reply;
      const bytes = await (isLog ? endOf(reply) : readBody(reply, MAX_REPLY_BYTES));
      if (!bytes) throw new Error(`its reply is larger than ${MAX_REPLY_BYTES / MB} MB`);
      if (!REDIRECTS.includes(status) || !given.location)
        return { status, headers: given, text: bytes.toString(), wasRedirected: count > 0 };
      url = new URL(given.location, url);
      if ((url.origin !== origin && !isLog) || count === MAX_REDIRECTS)
        throw new Moved(
          `the forge at ${origin} redirects to ${clip(url.origin + url.pathname, 300)}: if the repository has moved, give its new address`,
          EXIT.failed,
        );
    }
  } catch (error) {
    stop.throwIfAborted();
    const why = signal.aborted ? `it took over ${REQUEST_WAIT_MS / 1000} seconds` : messageOf(error);
    throw error instanceof Moved ? error : new ForgeError(address, undefined, why);
  }
}

async function endOf(reply: IncomingMessage): Promise<Buffer> {
  let end = Buffer.alloc(0);
  for await (const chunk of reply) end = Buffer.concat([end, chunk]).subarray(-LOG_END_BYTES);
  return end;
}
