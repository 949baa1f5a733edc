import { type Agent, request as httpRequest, type IncomingMessage, type OutgoingHttpHeaders } from "node:http";
import { Agent as HttpsAgent, request as httpsRequest, type RequestOptions } from "node:https";
import { checkServerIdentity, createSecureContext, rootCertificates, type SecureContext } from "node:tls";
import { HttpsProxyAgent } from "https-proxy-agent";
import { getProxyForUrl } from "proxy-from-env";

export interface UpstreamRequest {
  method: string;
  headers: OutgoingHttpHeaders;
  body: Buffer | string;
  /** Certificates to trust beside the usual ones, in PEM. */
  ca?: string;
  signal: AbortSignal;
}

const agents = new Map<string, { agent: Agent; secureContext?: SecureContext }>();

/** `HTTPS_PROXY`, less `NO_PROXY`. Those who trust another CA share no connection, since it is checked only once. */
function tlsOptions(url: URL, ca: string | undefined): RequestOptions {
  const proxy = getProxyForUrl(url.href);
  const id = `${proxy} ${ca}`;
  const made = agents.get(id) ?? {
    agent: proxy ? new HttpsProxyAgent(proxy, { keepAlive: true }) : new HttpsAgent({ keepAlive: true, timeout: 5000 }),
    ...(ca && { secureContext: createSecureContext({ ca: [...rootCertificates, ca] }) }),
  };
  agents.set(id, made);
  return {
    ...made,
    // Behind a proxy, the certificate of a host that is an address would be checked against "localhost".
    checkServerIdentity: (_name, certificate) => checkServerIdentity(url.hostname.replace(/^\[|\]$/g, ""), certificate),
  };
}

/** Sends a request to a model service, and resolves when the head of its answer is in. It follows no redirect. */
export function sendNow(url: URL, { body, ca, ...options }: UpstreamRequest): Promise<IncomingMessage> {
  // A plain-HTTP model server is a local one, and is reached directly.
  const outgoing =
    url.protocol === "https:" ? httpsRequest(url, { ...options, ...tlsOptions(url, ca) }) : httpRequest(url, options);
  outgoing.end(body);
  return new Promise((resolve, reject) => outgoing.once("response", resolve).on("error", reject));
}
