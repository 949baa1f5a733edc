import { request as httpRequest, type IncomingMessage, type OutgoingHttpHeaders } from "node:http";
import { request as httpsRequest, type RequestOptions } from "node:https";
import type { Readable } from "node:stream";
import { checkServerIdentity } from "node:tls";
import { HttpsProxyAgent } from "https-proxy-agent";
import { getProxyForUrl } from "proxy-from-env";

export interface UpstreamRequest {
  method: string;
  headers: OutgoingHttpHeaders;
  body: Readable | string;
  signal: AbortSignal;
}

const proxies = new Map<string, HttpsProxyAgent<string>>();

/** `HTTPS_PROXY`, less `NO_PROXY`. A plain-HTTP model server is a local one, and is reached directly. */
function agentFor(url: URL): HttpsProxyAgent<string> | undefined {
  const proxy = url.protocol === "https:" && getProxyForUrl(url.href);
  if (!proxy) return undefined;
  if (!proxies.has(proxy)) proxies.set(proxy, new HttpsProxyAgent(proxy, { keepAlive: true }));
  return proxies.get(proxy);
}

/** Sends a request to a model service, and resolves when the head of its answer is in. It follows no redirect. */
export function sendUpstream(url: URL, { body, ...options }: UpstreamRequest): Promise<IncomingMessage> {
  return new Promise((resolve, reject) => {
    const send = url.protocol === "https:" ? httpsRequest : httpRequest;
    // Behind a proxy, the certificate of a host that is an address would be checked against "localhost".
    const identity: RequestOptions = {
      checkServerIdentity: (_name, certificate) =>
        checkServerIdentity(url.hostname.replace(/^\[|\]$/g, ""), certificate),
    };
    const outgoing = send(url, { ...options, ...identity, agent: agentFor(url) }, resolve).on("error", reject);
    if (typeof body === "string") outgoing.end(body);
    else body.pipe(outgoing);
  });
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
