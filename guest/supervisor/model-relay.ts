import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { buffer } from "node:stream/consumers";
import { pipeline } from "node:stream/promises";
import { keysShown, PAYER_HEADERS, PLACEHOLDER, pointingAt, sendHead } from "../meter/index.js";
import { endToEndHeaders } from "../support/http.js";
import { sandboxVariables } from "../support/index.js";
import type { Uplink } from "./uplink.js";

/** The sandbox's model endpoint, on loopback. It passes requests to the daemon's gateway. */
export class ModelRelay {
  /** Stands in for every key. On the `local` driver it also keeps the machine's other users out. */
  private readonly token = PLACEHOLDER + randomBytes(16).toString("hex");
  private origin = "";
  private readonly server = createServer({ requestTimeout: 0, keepAliveTimeout: 0 }, (request, response) => {
    this.relay(request, response).catch(() => response.destroy());
  });

  constructor(private readonly uplink: Uplink) {}

  async listen(): Promise<this> {
    await once(this.server.listen(0, "127.0.0.1"), "listening");
    this.origin = `http://127.0.0.1:${(this.server.address() as AddressInfo).port}`;
    return this;
  }

  /** The variables that point provider programs here. The key says whose requests they are. */
  env(jobId: string = ""): Record<string, string> {
    const key = `${this.token}.${jobId || "none"}`;
    return { ...sandboxVariables({ token: key, gatewayUrl: this.origin }), ...pointingAt(this.origin, key) };
  }

  private async relay(request: IncomingMessage, response: ServerResponse): Promise<void> {
    const key = keysShown(request.headers).find((shown) => shown.startsWith(`${this.token}.`));
    if (!key) return void response.writeHead(401).end();
    const job = { [PAYER_HEADERS.job]: key.split(".")[1] };
    const headers = { ...endToEndHeaders(request.headers), ...job, ":method": request.method, ":path": request.url };
    const answer = await this.uplink.ask(headers, await buffer(request), () => !response.closed);
    if (!answer) return void response.writeHead(502).end();
    sendHead(response, Number(answer.head[":status"]), endToEndHeaders(answer.head));
    return pipeline(answer.stream, response);
  }
}
