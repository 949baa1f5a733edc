import { createReadStream, statSync } from "node:fs";
import type { IncomingMessage } from "node:http";
import { json } from "node:stream/consumers";
import { pipeline } from "node:stream/promises";
import { setTimeout as sleep } from "node:timers/promises";
import type { Park, Usage } from "../../journal/index.js";
import { sendUpstream } from "../../meter/index.js";
import { type Billing, payerHeaders } from "../../providers/index.js";
import type { SandboxSettings } from "../../support/index.js";
import { codeOf, EXIT, type Json, jsonLine, jsonLines, UserError } from "../../support/index.js";
import { Declined, type Remarks } from "./outgoing.js";
import type { Ledger } from "./run-host.js";

/** Below this path, the sandbox's relay leads to the daemon's own routes. */
export const DAEMON_ROUTES = "/daemon/";
const RETRY_MS = 200;

/** A line of the daemon's reply. The last one has the result or the error. */
export type DaemonLine<News = Json> = { news: News } | { result: Json } | { error: string; declined?: Remarks };

/** The daemon would not do what was asked, and says why. */
export class DaemonRefusal extends UserError {}

/** Reaches the daemon through the sandbox's relay. The daemon knows the sandbox by its channel. */
export class DaemonClient {
  constructor(private readonly sandbox: SandboxSettings) {}

  /** The gateway has counted what passed through it, so it is told only of the rest. */
  readonly ledger: Ledger = {
    add: (billing, { passedGateway, ...spent }, signal) =>
      passedGateway ? undefined : this.report(billing, spent, signal),
    capReached: (billing, signal) => this.report(billing, {}, signal),
  };

  /** This waits for as long as the daemon is away, and asks again if that dies meanwhile: a route must bear being repeated. */
  async ask<Result, News = never>(
    route: string,
    asker: { runId: string; call?: number },
    input: object,
    { signal, files = [], onNews }: { signal?: AbortSignal; files?: string[]; onNews?(news: News): void } = {},
  ): Promise<Result> {
    const { request } = await import("node:http");
    const { gatewayUrl, token, jobId } = this.sandbox;
    const options = { method: "POST", headers: { authorization: `Bearer ${token}` }, signal, agent: false };
    const line = jsonLine({ jobId, ...asker, input, fileSizes: files.map((file) => statSync(file).size) });
    async function* body(): AsyncGenerator<string | Buffer> {
      yield line;
      for (const file of files) yield* createReadStream(file);
    }
    for (; ; await sleep(RETRY_MS, undefined, { signal })) {
      const reply = await new Promise<IncomingMessage>((resolve, reject) => {
        pipeline(body, request(`${gatewayUrl}${DAEMON_ROUTES}${route}`, options, resolve).on("error", reject)).catch(
          reject,
        );
      });
      if (reply.statusCode === 401)
        throw new DaemonRefusal("the sandbox's supervisor does not know this command", EXIT.failed);
      try {
        for await (const line of jsonLines<DaemonLine<News>>(reply)) {
          if ("result" in line) return line.result as Result;
          if ("error" in line)
            throw line.declined ? new Declined(line.declined) : new DaemonRefusal(line.error, EXIT.failed);
          onNews?.(line.news);
        }
      } catch (error) {
        if (codeOf(error) !== "ECONNRESET") throw error;
      }
    }
  }

  private async report(
    billing: Billing,
    spent: { usage?: Usage; model?: string },
    signal: AbortSignal,
  ): Promise<Park | undefined> {
    const { gatewayUrl, token } = this.sandbox;
    const headers = { authorization: `Bearer ${token}`, ...payerHeaders(billing) };
    const reply = await sendUpstream(new URL(`${gatewayUrl}/spent`), {
      method: "POST",
      headers,
      body: JSON.stringify(spent),
      signal,
    });
    return ((await json(reply)) as { park?: Park }).park;
  }
}
