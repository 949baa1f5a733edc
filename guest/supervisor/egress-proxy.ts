import { once } from "node:events";
import { createServer, request as httpRequest, type IncomingMessage, type ServerResponse } from "node:http";
import type { AddressInfo, Socket } from "node:net";
import { Duplex } from "node:stream";
import { pipeline } from "node:stream/promises";
import { endToEndHeaders } from "../support/http.js";
import type { Uplink } from "./uplink.js";

const REFUSED = "agent-compose: this host is not in the agent's network.allow list, or cannot be reached\n";

/** An HTTP proxy on loopback, for a container with no network. The daemon makes each connection, or refuses to. */
export class EgressProxy {
  private readonly server = createServer({ requestTimeout: 0 }, (request, response) => {
    this.passOn(request, response).catch(() => response.destroy());
  }).on("connect", (request, socket, head) => {
    socket.on("error", () => socket.destroy());
    this.join(String(request.url), socket, head).catch(() => socket.destroy());
  });

  constructor(private readonly uplink: Uplink) {}

  /** Returns the variables that point programs here. */
  async listen(): Promise<Record<string, string>> {
    await once(this.server.listen(0, "127.0.0.1"), "listening");
    const url = `http://127.0.0.1:${(this.server.address() as AddressInfo).port}`;
    const settings = Object.entries({ HTTP_PROXY: url, HTTPS_PROXY: url, NO_PROXY: "" });
    const inBothCases = settings.flatMap(([name, value]) => [
      [name, value],
      [name.toLowerCase(), value],
    ]);
    return { ...Object.fromEntries(inBothCases), NODE_USE_ENV_PROXY: "1" };
  }

  private async tunnelTo(target: string, isWanted: () => boolean): Promise<{ status: number; stream?: Duplex }> {
    const headers = { ":method": "POST", ":path": `/tunnel/${encodeURIComponent(target)}` };
    const answer = await this.uplink.ask(headers, undefined, isWanted);
    const status = Number(answer?.head[":status"] ?? 502);
    if (status === 200) return { status, stream: answer?.stream };
    answer?.stream.destroy();
    return { status };
  }

  private async join(target: string, socket: Duplex, head: Buffer): Promise<void> {
    const { status, stream } = await this.tunnelTo(target, () => !socket.destroyed);
    if (!stream)
      return void socket.end(`HTTP/1.1 ${status} Refused\r\ncontent-length: ${REFUSED.length}\r\n\r\n${REFUSED}`);
    socket.write("HTTP/1.1 200 Connected\r\n\r\n");
    stream.write(head);
    await Promise.all([pipeline(socket, stream), pipeline(stream, socket)]);
  }

  /** Plain HTTP comes as a request for a whole URL. */
  private async passOn(request: IncomingMessage, response: ServerResponse): Promise<void> {
    const url = new URL(String(request.url));
    if (url.protocol !== "http:") return void response.writeHead(400).end();
    const { status, stream } = await this.tunnelTo(`${url.hostname}:${url.port || 80}`, () => !response.closed);
    if (!stream) return void response.writeHead(status).end(REFUSED);
    response.once("close", () => stream.destroy());
    const outgoing = httpRequest(url, {
      method: request.method,
      headers: { ...endToEndHeaders(request.headers), host: url.host },
      createConnection: () => Duplex.from({ readable: stream, writable: stream }) as Socket,
    });
    request.pipe(outgoing.on("error", () => response.destroy()));
    const [answer] = (await once(outgoing, "response")) as [IncomingMessage];
    await pipeline(answer, response.writeHead(answer.statusCode ?? 502, endToEndHeaders(answer.headers)));
  }
}
