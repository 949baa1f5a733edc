import { once } from "node:events";
import { type IncomingMessage, request } from "node:http";
import type { Socket } from "node:net";
import { json } from "node:stream/consumers";
import type { ControlReply } from "../../guest/supervisor/protocol.js";
import { messageOf, UserError } from "../../guest/support/errors.js";
import { jsonLines } from "../../guest/support/lines.js";
import type { Control } from "../../guest/workflow/control.js";
import type { RunOrder } from "../runs/run-order.js";
import type {
  DownReply,
  ErrorReply,
  JobProgress,
  JobView,
  LogView,
  ProjectView,
  SandboxView,
  StreamLine,
  TriggerView,
  UpReply,
  VersionReply,
} from "./replies.js";
import type { InvokeRequest, JobQuery, UpRequest } from "./requests.js";

type InProject<T> = Promise<T & { project: ProjectView }>;

const lost = (cause: unknown): UserError =>
  cause instanceof UserError ? cause : new UserError(`lost the connection to the daemon: ${messageOf(cause)}`, 3);

/** The daemon's API. It loads nothing of the daemon itself. */
export class Client {
  constructor(private readonly connect: () => Promise<Socket>) {}

  version(): Promise<VersionReply> {
    return this.ask("GET", ["version"]);
  }

  shutdown(): Promise<VersionReply> {
    return this.ask("POST", ["shutdown"]);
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

  /** Resolves when the job has ended. */
  followJob(jobId: string, onProgress: (progress: JobProgress) => void): Promise<JobView> {
    return this.follow("GET", ["jobs", jobId, "progress"], {}, onProgress);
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
  private async send(method: string, steps: string[], input: object): Promise<IncomingMessage> {
    const socket = await this.connect();
    const pairs = Object.entries(input).flatMap(([name, value]) =>
      value === undefined || method === "POST" ? [] : [[name, String(value)]],
    );
    const path = `/api/${steps.map(encodeURIComponent).join("/")}?${new URLSearchParams(pairs)}`;
    const outgoing = request({ method, path, createConnection: () => socket }).end(
      method === "POST" ? JSON.stringify(input) : undefined,
    );
    const [response] = (await once(outgoing, "response")) as [IncomingMessage];
    if (response.statusCode === 200) return response;
    const { error, exit_code } = (await json(response)) as ErrorReply;
    throw new UserError(error, exit_code);
  }
}
