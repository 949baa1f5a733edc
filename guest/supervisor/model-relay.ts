import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { buffer } from "node:stream/consumers";
import { pipeline } from "node:stream/promises";
import { PROTOCOLS } from "../meter/protocols.js";
import { SANDBOX_ENV } from "../support/environment.js";
import { endToEndHeaders } from "../support/http.js";
import type { Uplink } from "./uplink.js";

/** The sandbox's model endpoint, on loopback. It passes requests to the daemon's gateway. */
export class ModelRelay {
  /** Stands in for every key. On the `local` driver it also keeps the machine's other users out. */
  private readonly token = `agent-compose-placeholder-${randomBytes(16).toString("hex")}`;
  private readonly server = createServer({ requestTimeout: 0 }, (request, response) => {
    this.relay(request, response).catch(() => response.destroy());
  });

  constructor(private readonly uplink: Uplink) {}

  /** Returns the variables that point provider programs here. */
  async listen(): Promise<Record<string, string>> {
    await once(this.server.listen(0, "127.0.0.1"), "listening");
    const base = `http://127.0.0.1:${(this.server.address() as AddressInfo).port}`;
    const env: Record<string, string> = { [SANDBOX_ENV.token]: this.token, [SANDBOX_ENV.gatewayUrl]: base };
    for (const [protocol, { usualKey, usualEndpoint }] of Object.entries(PROTOCOLS)) {
      env[usualKey] = this.token;
      env[usualEndpoint] = `${base}/${protocol}${protocol === "openai" ? "/v1" : ""}`;
    }
    return env;
  }

  private async relay(request: IncomingMessage, response: ServerResponse): Promise<void> {
    const { authorization, "x-api-key": anthropicKey, "x-goog-api-key": geminiKey } = request.headers;
    const keys = [authorization?.replace(/^Bearer /, ""), anthropicKey, geminiKey];
    if (!keys.includes(this.token)) return void response.writeHead(401).end();
    const headers = { ...endToEndHeaders(request.headers), ":method": request.method, ":path": request.url };
    const answer = await this.uplink.ask(headers, await buffer(request), () => !response.closed);
    if (!answer) return void response.writeHead(502).end();
    response.writeHead(Number(answer.head[":status"]), endToEndHeaders(answer.head)).flushHeaders();
    return pipeline(answer.stream, response);
  }
}
