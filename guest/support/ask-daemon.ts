import type { IncomingMessage } from "node:http";
import { setTimeout as sleep } from "node:timers/promises";
import { SANDBOX_ENV, setting } from "./environment.js";
import { codeOf, UserError } from "./errors.js";
import type { Json } from "./json.js";
import { jsonLines } from "./lines.js";

/** Below this path, the sandbox's relay leads to the daemon's own routes. */
export const DAEMON_ROUTES = "/daemon/";
const RETRY_MS = 200;

/** Who asks. The daemon knows the sandbox by its channel, and checks that the job is working in it. */
export interface Asker {
  runId: string;
  call?: number;
}

/** A line of the daemon's reply. The last one has the result or the error. */
export type DaemonLine<News = Json> = { news: News } | { result: Json } | { error: string };

/** The daemon would not do what was asked, and says why. */
export class DaemonRefusal extends UserError {}

/** Whether this process belongs to a job, and so has a daemon to ask. */
export function hasDaemon(): boolean {
  return setting(SANDBOX_ENV.jobId) !== undefined && setting(SANDBOX_ENV.gatewayUrl) !== undefined;
}

/** It waits for as long as the daemon is away, and asks again if that dies meanwhile: a route must bear being repeated. */
export async function askDaemon<News>(
  route: string,
  asker: Asker,
  input: object,
  { signal, onNews }: { signal?: AbortSignal; onNews?(news: News): void } = {},
): Promise<Json> {
  const { request } = await import("node:http");
  const url = `${setting(SANDBOX_ENV.gatewayUrl)}${DAEMON_ROUTES}${route}`;
  const headers = { authorization: `Bearer ${setting(SANDBOX_ENV.token)}` };
  const body = JSON.stringify({ jobId: setting(SANDBOX_ENV.jobId), ...asker, input });
  for (; ; await sleep(RETRY_MS, undefined, { signal })) {
    const reply = await new Promise<IncomingMessage>((resolve, reject) => {
      request(url, { method: "POST", headers, signal, agent: false }, resolve).on("error", reject).end(body);
    });
    if (reply.statusCode === 401) throw new DaemonRefusal("the sandbox's supervisor does not know this command", 1);
    try {
      for await (const line of jsonLines<DaemonLine<News>>(reply)) {
        if ("result" in line) return line.result;
        if ("error" in line) throw new DaemonRefusal(line.error, 1);
        onNews?.(line.news);
      }
    } catch (error) {
      if (codeOf(error) !== "ECONNRESET") throw error;
    }
  }
}
