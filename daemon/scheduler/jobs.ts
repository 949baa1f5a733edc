import { EventEmitter } from "node:events";
import type { Logger } from "pino";
import { messageOf, UserError } from "../../guest/support/errors.js";
import { clip } from "../../guest/support/text.js";
import { parseCron } from "../compose/cron.js";
import type { Schedule, Trigger } from "../compose/triggers.js";
import { agentOf } from "../deployment.js";
import type { Home } from "../home.js";
import { newId, shortId } from "../ids.js";
import type { RunOrder } from "../runs/run-order.js";
import type { Sandboxes } from "../sandbox/sandboxes.js";
import type { JobRow, JobStatus } from "../store/jobs.js";
import type { Deployment } from "../store/projects.js";
import type { Store } from "../store/store.js";
import { Job, type JobServices } from "./job.js";
import { act } from "./script/actions.js";
import { runScriptThread } from "./script/thread.js";
import { runOrderedJob, runPromptJob, runWorkflowJob, splitPayload } from "./workflow-job.js";

const MAX_ERROR_LENGTH = 16_000;

export interface JobRequest {
  deployment: Deployment;
  agent: string;
  trigger?: Trigger;
  /** The time that the trigger was due. */
  slot?: number;
  /** JSON text. */
  payload?: string;
  mock?: boolean;
  /** Run in place of the scheduler's own script or workflow. */
  order?: RunOrder;
}

/** Starts, runs and stops jobs. */
export class Jobs {
  /** Emits a job's id when it has news. */
  readonly news = new EventEmitter().setMaxListeners(0);
  private readonly active = new Map<string, { job: Job; done: Promise<void> }>();
  /** Projects that are going down. */
  private readonly closing = new Set<string>();
  private readonly services: JobServices;

  constructor(
    home: Home,
    private readonly store: Store,
    sandboxes: Sandboxes,
    private readonly logger: Logger,
  ) {
    this.services = { home, store, sandboxes, notify: (jobId) => this.news.emit(jobId) };
  }

  /** Starts a job by hand. It throws where a trigger's slot would be skipped. */
  invoke(request: JobRequest): JobRow {
    const { enabled, scheduler } = agentOf(request.deployment, request.agent);
    if (!enabled) throw new UserError(`the agent ${request.agent} is disabled`);
    if (!scheduler?.script && !scheduler?.workflow)
      throw new UserError(`${request.agent} has no script or workflow to invoke`);
    if (scheduler.workflow) splitPayload(JSON.parse(request.payload ?? "null"), undefined);
    const obstacle = this.obstacleTo(request);
    if (obstacle) throw new UserError(obstacle);
    const row = rowOf(request, "running");
    this.store.jobs.add(row);
    this.begin(row, request);
    return row;
  }

  /** Starts a job for `request.order`. The agent needs no scheduler, and its concurrency policy does not apply. */
  order(request: JobRequest): JobRow {
    if (this.closing.has(request.deployment.name)) throw new UserError(`${request.deployment.name} is going down`);
    const row = { ...rowOf(request, "running"), source: "workflow command" };
    this.store.jobs.add(row);
    this.begin(row, request);
    return row;
  }

  /** Records a trigger's slot once: fired, or skipped with a reason. */
  fire(request: JobRequest, skipReason?: string): void {
    const reason = skipReason ?? this.obstacleTo(request);
    const row = reason
      ? { ...rowOf(request, "skipped"), error: reason, completed_at: Date.now() }
      : rowOf(request, "running");
    if (!this.store.jobs.add(row)) return;
    if (reason) this.store.jobs.log(row.id, { type: "scheduler.run.skipped", level: "warn", message: reason });
    else this.begin(row, request);
  }

  /** Resolves when it has ended, to whether it was running. */
  async stop(jobId: string, reason: string): Promise<boolean> {
    const entry = this.active.get(jobId);
    entry?.job.stop(reason);
    await entry?.done;
    return entry !== undefined;
  }

  /** Stops a project's jobs, and starts none until `work` is done. */
  async whileStopped<T>(project: string, reason: string, work: () => Promise<T>): Promise<T> {
    this.closing.add(project);
    try {
      const own = [...this.active.values()].filter(({ job }) => job.row.project === project);
      await Promise.all(own.map(({ job }) => this.stop(job.row.id, reason)));
      return await work();
    } finally {
      this.closing.delete(project);
    }
  }

  async stopAll(reason: string): Promise<void> {
    for (const project of this.store.projects.names()) this.closing.add(project);
    await Promise.all([...this.active.keys()].map((id) => this.stop(id, reason)));
  }

  /** Closes the jobs that the last daemon left running. Their sandboxes are stopped, so that nothing runs unseen. */
  async closeAbandoned(): Promise<void> {
    for (const row of this.store.jobs.running()) {
      const used = this.store.jobs.sandboxIds(row.id);
      await this.services.sandboxes.stopAll(row.project, (id) => !used.includes(id));
      const job = new Job(row, this.store.projects.known(row.project), undefined, this.services);
      await job.close();
      this.finish(job, "failed", undefined, "the daemon ended while this job ran");
    }
  }

  private obstacleTo({ deployment, agent }: JobRequest): string | undefined {
    if (this.closing.has(deployment.name)) return `${deployment.name} is going down`;
    if (agentOf(deployment, agent).scheduler?.concurrency_policy !== "skip") return undefined;
    const other = [...this.active.values()].find(
      ({ job }) => job.row.project === deployment.name && job.row.agent === agent,
    );
    return other && `${agent} is busy with job ${shortId(other.job.row.id)}, and its concurrency_policy is skip`;
  }

  private begin(row: JobRow, { deployment, trigger }: JobRequest): void {
    const job = new Job(row, deployment, trigger, this.services);
    job.log({ type: "scheduler.run.started", message: row.mock ? `${row.source}, on mock` : row.source });
    const done = this.run(job)
      .catch((error) => this.logger.error({ err: error, job: row.id }, "could not record the end of a job"))
      .finally(() => this.active.delete(row.id));
    this.active.set(row.id, { job, done });
  }

  private async run(job: Job): Promise<void> {
    let result: string | undefined;
    let error: string | undefined;
    try {
      result = await execute(job);
    } catch (thrown) {
      error = clip(messageOf(job.signal.aborted ? job.signal.reason : thrown), MAX_ERROR_LENGTH);
    }
    const status = error === undefined ? "succeeded" : job.signal.aborted ? "canceled" : "failed";
    await job.close();
    this.active.delete(job.row.id);
    const { secrets } = job;
    this.finish(job, status, result && secrets.maskJson(result), error && secrets.mask(error));
  }

  private finish(job: Job, status: "succeeded" | "canceled" | "failed", result?: string, error?: string): void {
    const { id, project, agent } = job.row;
    this.store.jobs.finish(id, status, result, error);
    const level = ({ succeeded: "info", canceled: "warn", failed: "error" } as const)[status];
    job.log({ type: `scheduler.run.${status === "succeeded" ? "completed" : status}`, level, message: error });
    this.logger.info({ job: id, project, agent, status }, "job ended");
  }
}

/** Resolves to the job's result, as JSON text. */
async function execute(job: Job): Promise<string | undefined> {
  const { row, trigger, signal } = job;
  const { script, workflow: own } = agentOf(job.deployment, row.agent).scheduler ?? {};
  if (row.run_order) return JSON.stringify(await runOrderedJob(job, JSON.parse(row.run_order)));
  if (script) {
    const entry = { triggerId: trigger?.id, payload: row.payload ?? undefined };
    return (await runScriptThread(row.agent, script, { entry, signal, act: (action) => act(job, action) })).result;
  }
  const prompt = trigger?.declared?.prompt;
  const workflow = trigger?.declared?.workflow ?? (prompt ? undefined : own);
  return JSON.stringify(
    await (workflow ? runWorkflowJob(job, workflow) : runPromptJob(job, prompt ?? `Run agent ${row.agent}.`)),
  );
}

function sourceOf(schedule: Schedule): string {
  if (schedule.kind === "cron")
    return `cron:${schedule.expression}@${parseCron(schedule.expression, schedule.timezone).zone}`;
  return schedule.kind === "event" ? schedule.topic : `${schedule.kind}:${schedule.ms}`;
}

function rowOf({ deployment, agent, trigger, slot, payload, mock, order }: JobRequest, status: JobStatus): JobRow {
  return {
    id: newId(),
    project: deployment.name,
    agent,
    revision: deployment.revision,
    trigger_id: trigger?.id ?? null,
    trigger_kind: trigger?.schedule.kind ?? null,
    source: trigger ? sourceOf(trigger.schedule) : "manual",
    slot: slot ?? null,
    mock: Number(mock === true),
    status,
    payload: payload ?? null,
    run_order: order ? JSON.stringify(order) : null,
    result: null,
    error: null,
    started_at: Date.now(),
    completed_at: null,
  };
}
