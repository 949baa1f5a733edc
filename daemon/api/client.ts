import { once } from "node:events";
import { type IncomingMessage, request } from "node:http";
import type { Socket } from "node:net";
import { json } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import type { ControlReply } from "../../guest/supervisor/protocol.js";
import { version } from "../../guest/support/bundle.js";
import { messageOf, UserError } from "../../guest/support/errors.js";
import { jsonLines } from "../../guest/support/lines.js";
import type { Control } from "../../guest/workflow/control.js";
import type { RunOrder } from "../runs/run-order.js";
import type { OutputPiece } from "../store/output.js";
import { OUTDATED, VERSION_HEADER } from "./about.js";
import type {
  DownReply,
  ErrorReply,
  ImageView,
  JobProgress,
  JobView,
  LogView,
  ProjectDetails,
  ProjectListing,
  ProjectView,
  PruneReply,
  SandboxResult,
  SandboxView,
  StreamLine,
  TriggerView,
  UpReply,
  VersionReply,
  WorkspaceView,
} from "./replies.js";
import type {
  AgentRunRequest,
  BuildRequest,
  ExecRequest,
  ImageRequest,
  InspectQuery,
  InvokeRequest,
  JobQuery,
  PruneRequest,
  SandboxRequest,
  TranscriptQuery,
  UpRequest,
} from "./requests.js";

type InProject<T> = Promise<T & { project: ProjectView }>;

const lost = (cause: unknown): UserError =>
  cause instanceof UserError ? cause : new UserError(`lost the connection to the daemon: ${messageOf(cause)}`, 3);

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

  version(): Promise<VersionReply> {
    return this.ask("GET", ["version"]);
  }

  /** With `keepJobs`, running jobs are left for the next daemon instead of being canceled. */
  shutdown(keepJobs?: boolean): Promise<VersionReply> {
    return this.ask("POST", ["shutdown"], { keepJobs });
  }

  projects(): Promise<{ projects: ProjectListing[] }> {
    return this.ask("GET", ["projects"]);
  }

  project(project: string): Promise<ProjectDetails> {
    return this.ask("GET", ["projects", project]);
  }

  inspect<T = Record<string, unknown>>(project: string, query: InspectQuery): Promise<T> {
    return this.ask("GET", ["projects", project, "inspection"], query);
  }

  up(body: UpRequest, onProgress: (line: string) => void): Promise<UpReply> {
    return this.follow("POST", ["projects"], body, onProgress);
  }

  down(project: string): Promise<DownReply> {
    return this.ask("DELETE", ["projects", project]);
  }

  sandboxes(project: string): InProject<{ sandboxes: SandboxView[] }> {
    return this.ask("GET", ["projects", project, "sandboxes"]);
  }

  changeSandbox(project: string, sandbox: string, body: SandboxRequest): Promise<SandboxResult> {
    return this.ask("POST", ["projects", project, "sandboxes", sandbox], body);
  }

  prune(project: string, what: "sandbox" | "job", body: PruneRequest): Promise<PruneReply> {
    return this.ask("POST", ["projects", project, `${what}-prunes`], body);
  }

  workspaces(project: string, reference: string): Promise<{ workspaces: WorkspaceView[] }> {
    return this.ask("GET", ["projects", project, "workspaces", reference]);
  }

  runAgent(project: string, agent: string, body: AgentRunRequest): Promise<JobView> {
    return this.ask("POST", ["projects", project, "agents", agent, "jobs"], body);
  }

  exec(project: string, sandbox: string, body: ExecRequest): Promise<JobView> {
    return this.ask("POST", ["projects", project, "sandboxes", sandbox, "jobs"], body);
  }

  /** No data ends the command's input. */
  input(jobId: string, data: Buffer): Promise<object> {
    return this.ask("POST", ["jobs", jobId, "input"], { base64: data.toString("base64") });
  }

  /** The jobs that have a transcript, or may yet get one, oldest first. */
  transcripts(project: string, query: TranscriptQuery): Promise<{ runs: JobView[] }> {
    return this.ask("GET", ["projects", project, "transcripts"], query);
  }

  transcript(jobId: string, onPiece: (piece: OutputPiece & { id: number }) => void): Promise<null> {
    return this.follow("GET", ["jobs", jobId, "transcript"], {}, onPiece);
  }

  fetchImages(
    how: "build" | "pull",
    body: BuildRequest | ImageRequest,
    onProgress: (line: string) => void,
  ): Promise<{ changed: boolean }> {
    return this.follow("POST", ["images", how], body, onProgress);
  }

  images(body: ImageRequest): Promise<{ images: ImageView[] }> {
    return this.ask("POST", ["images", "list"], body);
  }

  image(action: "inspect" | "remove", body: ImageRequest): Promise<object> {
    return this.ask("POST", ["images", action], body);
  }

  triggers(project: string, scheduler?: string): InProject<{ triggers: TriggerView[] }> {
    return this.ask("GET", ["projects", project, "triggers"], { scheduler });
  }

  jobs(project: string, query: JobQuery): InProject<{ runs: JobView[] }> {
    return this.ask("GET", ["projects", project, "jobs"], query);
  }

  logs(project: string, query: JobQuery): InProject<{ run?: JobView; events: LogView[] }> {
    return this.ask("GET", ["projects", project, "logs"], query);
  }

  invoke(project: string, scheduler: string, body: InvokeRequest): Promise<JobView> {
    return this.ask("POST", ["projects", project, "schedulers", scheduler, "jobs"], body);
  }

  orderRun(project: string, agent: string, order: RunOrder): Promise<JobView> {
    return this.ask("POST", ["projects", project, "agents", agent, "runs"], order);
  }

  /** With no control, it only asks whether the run's engine lives. */
  controlRun(project: string, agent: string, runId: string, control?: Control): Promise<ControlReply> {
    return this.ask("POST", ["projects", project, "agents", agent, "runs", runId, "control"], { control });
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
        return await this.follow("GET", ["jobs", jobId, "progress"], query, take);
      } catch (error) {
        failures = performance.now() - since > STEADY_MS ? 1 : failures + 1;
        if ((error as UserError).exitCode !== 3 || failures > MAX_RECONNECTS) throw error;
      }
    }
  }

  stopJob(jobId: string, reason: string): Promise<{ run: JobView; stop_requested: boolean }> {
    return this.ask("POST", ["jobs", jobId, "stop"], { reason });
  }

  private async ask<T>(method: string, path: string[], input: object = {}): Promise<T> {
    try {
      return (await json(await this.send(method, path, input))) as T;
    } catch (error) {
      throw lost(error);
    }
  }

  private async follow<Progress, Result>(
    method: string,
    path: string[],
    input: object,
    onProgress: (progress: Progress) => void,
  ): Promise<Result> {
    try {
      for await (const line of jsonLines<StreamLine<Progress, Result>>(await this.send(method, path, input))) {
        if ("progress" in line) onProgress(line.progress);
        else if ("result" in line) return line.result;
        else throw new UserError(line.error, line.exit_code);
      }
      throw new Error("its reply ended early");
    } catch (error) {
      throw lost(error);
    }
  }

  /** `input` is the body of a POST, and the query of anything else. */
  private async send(
    method: string,
    steps: string[],
    input: object,
    replacements: number = 0,
  ): Promise<IncomingMessage> {
    const { replace } = this.way;
    const socket = await this.way.connect();
    const headers = { ...this.way.headers, ...(replace && { [VERSION_HEADER]: version() }) };
    const pairs = Object.entries(input).flatMap(([name, value]) =>
      value === undefined || method === "POST" ? [] : [[name, String(value)]],
    );
    const path = `/api/${steps.map(encodeURIComponent).join("/")}?${new URLSearchParams(pairs)}`;
    const outgoing = request({ method, path, headers, createConnection: () => socket }).end(
      method === "POST" ? JSON.stringify(input) : undefined,
    );
    const [response] = (await once(outgoing, "response")) as [IncomingMessage];
    if (response.statusCode === 200) return response;
    const { error, exit_code } = (await json(response)) as ErrorReply;
    if (response.statusCode !== OUTDATED || !replace || replacements === MAX_REPLACEMENTS)
      throw new UserError(error, exit_code);
    await replace();
    return this.send(method, steps, input, replacements + 1);
  }
}
