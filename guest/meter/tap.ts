import { randomBytes } from "node:crypto";
import { once } from "node:events";
import type { IncomingMessage, ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { refusal } from "./exchange.js";
import { answerWith, type Forwarding, forward, keysShown } from "./forward.js";
export const PLACEHOLDER = "agent-compose-placeholder-";

const taps = new Map<string, Tap>();
let listening: Promise<string> | undefined;

/** One server for the whole process. It keeps no process alive: an attempt's own program does that. */
async function listen(): Promise<string> {
  const { createServer } = await import("node:http");
  const server = createServer({ requestTimeout: 0, keepAliveTimeout: 0 }, (request, response) => {
    const tap = keysShown(request.headers)
      .map((key) => taps.get(key))
      .find(Boolean);
    if (tap) tap.serve(request, response);
    else answerWith(response, refusal(401, "agent-compose: this is not the key of an attempt that is under way"));
  });
  server.unref().on("connection", (socket) => socket.unref());
  await once(server.listen(0, "127.0.0.1"), "listening");
  return `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
}

/** One attempt's way to the models: a placeholder key of its own on loopback, which ends with the attempt. */
export class Tap {
  private readonly serving = new Map<AbortController, Promise<unknown>>();

  private constructor(
    readonly origin: string,
    readonly key: string,
    private readonly forwarding: Forwarding,
  ) {}

  /** A key that starts with `relayToken` also works at the sandbox's relay, for a program that is set up to ask there. */
  static async open(forwarding: Forwarding, relayToken?: string): Promise<Tap> {
    listening ??= listen();
    const start = relayToken?.concat(".") ?? PLACEHOLDER;
    const tap = new Tap(await listening, start + randomBytes(16).toString("hex"), forwarding);
    taps.set(tap.key, tap);
    return tap;
  }

  serve(request: IncomingMessage, response: ServerResponse): void {
    const dropped = new AbortController();
    response.once("close", () => response.writableEnded || dropped.abort());
    const served = forward(request, response, this.forwarding, dropped.signal).catch(() => response.destroy());
    this.serving.set(
      dropped,
      served.finally(() => this.serving.delete(dropped)),
    );
  }

  /** Ends what is in flight, and resolves when all of it is recorded. */
  async close(): Promise<void> {
    taps.delete(this.key);
    for (const dropped of this.serving.keys()) dropped.abort();
    await Promise.all(this.serving.values());
  }
}
