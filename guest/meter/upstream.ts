import type { IncomingMessage } from "node:http";
import type { UpstreamRequest } from "./sending.js";

let sending: Promise<typeof import("./sending.js")> | undefined;

/** TLS and proxies take time to load, and a rehearsal or a run with a login needs neither. */
export async function sendUpstream(url: URL, request: UpstreamRequest): Promise<IncomingMessage> {
  sending ??= import("./sending.js");
  return (await sending).sendNow(url, request);
}

/** The head of an answer's body. Some services quote the key that they refuse, so that is taken out of an error. */
export async function textOf(answer: IncomingMessage, maxLength: number, key: string | undefined): Promise<string> {
  let text = "";
  for await (const chunk of answer.setEncoding("utf8")) {
    text += chunk;
    if (text.length > maxLength) break;
  }
  return key && answer.statusCode !== 200 ? text.replaceAll(key, "[key]") : text;
}
