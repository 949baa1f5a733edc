import { lookup } from "node:dns/promises";
import { once } from "node:events";
import { request as httpRequest, type IncomingMessage } from "node:http";
import { request as httpsRequest } from "node:https";
import { connect, isIPv6, type Socket } from "node:net";
import { pipeline } from "node:stream/promises";
import { getProxyForUrl } from "proxy-from-env";
import { clip, oneLine } from "../../guest/support/index.js";
import { isListed, isOwnAddress, parseTarget, type Target } from "../compose/allow-list.js";
import { agentOf } from "../compose/deployment.js";
import { isForSetUp } from "../store/sandboxes.js";
import { type Exchange, refuse } from "./exchange.js";

const MAX_LOGGED_REFUSALS = 1000;

class Refused extends Error {}

/** Connects a sandbox to the hosts in its agent's `network.allow`, and logs what it refuses. */
export class Tunnels {
  /** Each is logged once for a job, since programs try again. */
  private logged = { jobId: "", messages: new Set<string>() };

  async open(exchange: Exchange, asked: string): Promise<void> {
    const { store, project, agent, request, response, signal } = exchange;
    const own = agentOf(store.projects.known(project), agent);
    const row = store.sandboxes.get(exchange.sandboxId);
    const network = (isForSetUp(row) && own.workspace?.setup_network) || own.network;
    const usual = typeof network === "object" ? network.allow : [];
    // An agent that sets no network has a proxy only in a job that is confined.
    const registries = (own.network === undefined && store.registries.of(project, agent)?.hosts) || [];
    const allowed: string[] = [...(row?.set_up_hosts ? JSON.parse(row.set_up_hosts) : usual), ...registries];
    let socket: Socket;
    try {
      const target = parseTarget(asked);
      if (!target?.port || target.host.startsWith("*") || !isListed(allowed, target)) {
        throw new Refused("it is not in network.allow");
      }
      socket = await dial({ ...target, port: target.port }, allowed, signal);
    } catch (error) {
      if (!(error instanceof Refused)) throw error;
      const message = `refused a connection to ${clip(oneLine(asked), 300)}: ${error.message}`;
      this.log(exchange, message);
      return refuse(response, 403, message);
    }
    signal.addEventListener("abort", () => socket.destroy());
    response.writeHead(200);
    request.stream.pipe(socket);
    await pipeline(socket, response.stream);
  }

  private log({ store, sandboxId }: Exchange, message: string): void {
    const jobId = store.sandboxes.get(sandboxId)?.job_id;
    if (!jobId) return;
    if (this.logged.jobId !== jobId) this.logged = { jobId, messages: new Set() };
    const { messages } = this.logged;
    if (messages.has(message) || messages.size >= MAX_LOGGED_REFUSALS) return;
    messages.add(message);
    store.jobs.log(jobId, { type: "scheduler.network.refused", level: "warn", message, sandboxId });
  }
}

async function dial({ host, port }: Required<Target>, allowed: string[], signal: AbortSignal): Promise<Socket> {
  const authority = `${isIPv6(host) ? `[${host}]` : host}:${port}`;
  const proxy = getProxyForUrl(`${port === 80 ? "http" : "https"}://${authority}`);
  if (proxy) return dialThrough(new URL(proxy), authority, signal);
  const found = await lookup(host, { all: true });
  const usable = found.filter(({ address }) => !isOwnAddress(address) || isListed(allowed, { host: address, port }));
  if (usable.length === 0)
    throw new Refused(`its address ${found[0]?.address} is this machine's, and is not listed itself`);
  // The addresses that were checked are the ones that are used.
  const socket = connect({
    host,
    port,
    signal,
    autoSelectFamily: true,
    lookup: (_host, _options, done) => done(null, usable),
  });
  await once(socket, "connect");
  return socket;
}

async function dialThrough(proxy: URL, authority: string, signal: AbortSignal): Promise<Socket> {
  const login = Buffer.from(decodeURIComponent(`${proxy.username}:${proxy.password}`)).toString("base64");
  const headers = { host: authority, ...(proxy.username && { "proxy-authorization": `Basic ${login}` }) };
  const send = proxy.protocol === "https:" ? httpsRequest : httpRequest;
  const asking = send(proxy.origin, { method: "CONNECT", path: authority, headers, signal, agent: false }).end();
  const [answer, socket, head] = (await once(asking, "connect")) as [IncomingMessage, Socket, Buffer];
  if (answer.statusCode !== 200) {
    socket.destroy();
    throw new Refused(`the daemon's proxy answered ${answer.statusCode}`);
  }
  socket.unshift(head);
  return socket;
}
