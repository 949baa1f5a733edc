import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import type { ClientHttp2Session, ClientHttp2Stream, IncomingHttpHeaders } from "node:http2";
import type { AddressInfo } from "node:net";
import { buffer } from "node:stream/consumers";
import { pipeline } from "node:stream/promises";
import { setTimeout as sleep } from "node:timers/promises";
import { endToEndHeaders } from "../support/http.js";

const HOLD_BEAT_MS = 200;

/** The sandbox's model endpoint, on loopback. It passes requests to the daemon, and holds them while that is away. */
export class ModelRelay {
  /** Stands in for every key. On the `local` driver it also keeps the machine's other users out. */
  private readonly token = `agent-compose-placeholder-${randomBytes(16).toString("hex")}`;
  private readonly server = createServer({ requestTimeout: 0 }, (request, response) => {
    this.relay(request, response).catch(() => response.destroy());
  });
  private uplink?: ClientHttp2Session;

  constructor(private readonly holdingFile: string) {}

  /** Returns the variables that point provider programs here. */
  async listen(): Promise<Record<string, string> & { OPENAI_BASE_URL: string }> {
    await once(this.server.listen(0, "127.0.0.1"), "listening");
    const base = `http://127.0.0.1:${(this.server.address() as AddressInfo).port}`;
    return {
      AGENT_COMPOSE_SANDBOX_TOKEN: this.token,
      OPENAI_API_KEY: this.token,
      OPENAI_BASE_URL: `${base}/openai/v1`,
    };
  }

  connect(session: ClientHttp2Session): void {
    this.uplink = session;
  }

  private async relay(request: IncomingMessage, response: ServerResponse): Promise<void> {
    if (request.headers.authorization !== `Bearer ${this.token}`) return void response.writeHead(401).end();
    const body = await buffer(request);
    const headers = { ...endToEndHeaders(request.headers), ":method": request.method, ":path": request.url };
    while (!response.closed) {
      const session = this.uplink;
      if (!session || session.destroyed || session.closed) {
        writeFileSync(this.holdingFile, "");
        await sleep(HOLD_BEAT_MS);
        continue;
      }
      const stream = session.request(headers, { endStream: false }).end(body);
      response.once("close", () => stream.destroy());
      const head = await headOf(stream);
      if (head) {
        response.writeHead(Number(head[":status"]), endToEndHeaders(head));
        return pipeline(stream, response);
      }
      // Only a request that the daemon took with it is sent again.
      await sleep(HOLD_BEAT_MS);
      if (!session.destroyed) return void response.writeHead(502).end();
    }
  }
}

function headOf(stream: ClientHttp2Stream): Promise<IncomingHttpHeaders | undefined> {
  return new Promise((resolve) => {
    const none = (): void => resolve(undefined);
    stream.once("response", resolve).on("error", none).once("close", none);
  });
}
