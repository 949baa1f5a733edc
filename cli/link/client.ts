import { once } from "node:events";
import { type IncomingMessage, request } from "node:http";
import type { Socket } from "node:net";
import { Readable } from "node:stream";
import { json } from "node:stream/consumers";
import type { ReadableStream } from "node:stream/web";
import { setTimeout as sleep } from "node:timers/promises";
import { type ClientRequestOptions, type ClientResponse, hc } from "hono/client";
import { BY_HEADER, OUTDATED, VERSION_HEADER } from "../../daemon/api/about.js";
import type { Api } from "../../daemon/api/api.js";
import type { ErrorReply, Streamed, StreamLine } from "../../daemon/api/respond.js";
import type { JobView } from "../../daemon/api/views.js";
import type { JobProgress } from "../../daemon/jobs/progress.js";
import { EXIT, jsonLines, messageOf, UserError, version } from "../../guest/support/index.js";
import { actor } from "./actor.js";
import type { Printed, RemoteCommand } from "./remote-commands.js";

const ORIGIN = "http://daemon";

/** The daemon's routes, for `Client.ask` and `Client.follow`. Their types are the daemon's own. */
export const api = hc<Api>(ORIGIN).api;
export const inProject = api.projects[":project"];
export const ofJob = api.jobs[":job"];

type Route<Args, Reply> = (
  args: Args,
  options?: ClientRequestOptions,
) => Promise<ClientResponse<Reply, number, string>>;

const lost = (cause: unknown): UserError =>
  cause instanceof UserError
    ? cause
    : new UserError(`lost the connection to the daemon: ${messageOf(cause)}`, EXIT.noDaemon);

/** How a client reaches its daemon. */
export interface Way {
  connect(): Promise<Socket>;
  headers?: Record<string, string>;
  /** Puts a daemon of this version in the place of an older one. Without it, an older one is used as it is. */
  replace?(): Promise<void>;
}

// An older command that waits on a job can be the first to start the next daemon.
const MAX_REPLACEMENTS = 5;
const MAX_RECONNECTS = 10;
const RECONNECT_MS = 250;
// A connection that lasted so long was not broken by the following itself.
const STEADY_MS = 10_000;

/** The daemon's API. It loads nothing of the daemon itself. */
export class Client {
  constructor(private readonly way: Way) {}

  async ask<Args extends object, Reply>(route: Route<Args, Reply>, args: NoInfer<Args>): Promise<Reply> {
    try {
      return (await (await this.send(route, args)).json()) as Reply;
    } catch (error) {
      throw lost(error);
    }
  }

  async follow<Args extends object, Progress, Result>(
    route: Route<Args, Streamed<Progress, Result>>,
    args: NoInfer<Args>,
    onProgress: (progress: Progress) => void,
  ): Promise<Result> {
    try {
      const lines = Readable.fromWeb((await this.send(route, args)).body as ReadableStream);
      for await (const line of jsonLines<StreamLine<Progress, Result>>(lines)) {
        if ("progress" in line) onProgress(line.progress);
        else if ("result" in line) return line.result;
        else throw new UserError(line.error, line.exit_code);
      }
      throw new Error("its reply ended early");
    } catch (error) {
      throw lost(error);
    }
  }

  /** Runs a `workflow` command on the daemon's machine, and resolves to its exit code. */
  command(name: string, json: RemoteCommand, onPrinted: (printed: Printed) => void): Promise<number> {
    const route = (_args: object): Promise<Response> =>
      this.exchange(`/commands/${name}`, { method: "POST", body: JSON.stringify(json) });
    return this.follow(route as Route<object, Streamed<Printed, number>>, {}, onPrinted);
  }

  /**
   * Resolves when the job has ended. A job outlives its daemon, so this connects again, and repeats nothing.
   * With `outputAfter`, the transcript comes too, from after the piece with that id.
   */
  async followJob(jobId: string, onProgress: (progress: JobProgress) => void, outputAfter?: number): Promise<JobView> {
    const query = { outputAfter };
    const told = new Map<string, number>();
    for (let failures = 0; ; await sleep(failures * RECONNECT_MS)) {
      const heard = new Map<string, number>();
      const since = performance.now();
      const take = (news: JobProgress): void => {
        if (news.type === "output") query.outputAfter = news.id;
        else {
          // The log and each journal are sent from their beginning again.
          const source = news.type === "log" ? "" : news.runId;
          const count = (heard.get(source) ?? 0) + 1;
          heard.set(source, count);
          if (count <= (told.get(source) ?? 0)) return;
          told.set(source, count);
        }
        onProgress(news);
      };
      try {
        return await this.follow(ofJob.progress.$get, { param: { job: jobId }, query }, take);
      } catch (error) {
        failures = performance.now() - since > STEADY_MS ? 1 : failures + 1;
        if ((error as UserError).exitCode !== EXIT.noDaemon || failures > MAX_RECONNECTS) throw error;
      }
    }
  }

  private send<Args extends object>(route: Route<Args, unknown>, args: Args): Promise<Response> {
    // Hono puts these into the path as they are.
    const given = Object.entries((args as { param?: Record<string, string> }).param ?? {});
    const param = Object.fromEntries(given.map(([name, value]) => [name, encodeURIComponent(value)]));
    const fetch = (url: unknown, init?: RequestInit): Promise<Response> =>
      this.exchange(String(url).slice(ORIGIN.length), init ?? {});
    return route({ ...args, param }, { fetch }) as Promise<Response>;
  }

  private async exchange(path: string, init: RequestInit, replacements: number = 0): Promise<Response> {
    const { replace } = this.way;
    const socket = await this.way.connect();
    const headers = {
      ...this.way.headers,
      [BY_HEADER]: encodeURIComponent(actor()),
      ...(replace && { [VERSION_HEADER]: version() }),
    };
    const outgoing = request({ method: init.method, path, headers, createConnection: () => socket }).end(init.body);
    const [response] = (await once(outgoing, "response")) as [IncomingMessage];
    // The daemon may answer and hang up before the last write here has ended. A reply that is cut fails by itself.
    outgoing.on("error", () => {});
    if (response.statusCode === 200) return new Response(Readable.toWeb(response) as BodyInit);
    const { error, exit_code } = (await json(response)) as ErrorReply;
    if (response.statusCode !== OUTDATED || !replace || replacements === MAX_REPLACEMENTS)
      throw new UserError(error, exit_code);
    await replace();
    return this.exchange(path, init, replacements + 1);
  }
}
