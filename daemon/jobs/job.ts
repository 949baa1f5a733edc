import { join } from "node:path";
import type { RunState } from "../../guest/journal/index.js";
import { isAgentCall, markInterrupted, readRun } from "../../guest/journal/index.js";
import type { JsonObject, Secrets } from "../../guest/support/index.js";
import { clip, messageOf } from "../../guest/support/index.js";
import type { Deployment } from "../compose/deployment.js";
import { agentOf } from "../compose/deployment.js";
import type { AgentSpec } from "../compose/schema.js";
import type { Trigger } from "../compose/triggers.js";
import { secretsOf } from "../gateway/command-env.js";
import type { Sandboxes } from "../sandbox/sandboxes.js";
import type { Events } from "../scheduler/events.js";
import type { JobRow, LogEntry, RunRow, Stop } from "../store/jobs.js";
import type { OutputPiece } from "../store/output.js";
import type { Store } from "../store/store.js";
import type { Home } from "../support/home.js";
import { idOf } from "../support/ids.js";

const MAX_LOG_LENGTH = 1_000_000;
const MAX_RUNS = 10_000;

export interface JobServices {
  home: Home;
  store: Store;
  sandboxes: Sandboxes;
  events: Events;
  /** Tells those who follow a job that there is news. */
  notify(jobId: string): void;
}

/** A job while it runs. All that it must not forget is in the store, so it can be made again from its row. */
export class Job {
  readonly dir: string;
  readonly store: Store;
  readonly agent: AgentSpec;
  readonly trigger?: Trigger;

  secrets: Secrets;
  /** The values that its script has marked secret. */
  scriptSecrets: string[] = [];
  /** Why it was told to stop. */
  stopping?: Stop;
  /** Gives the command that is running more input. */
  input?: (data: Buffer) => Promise<void>;
  private readonly controller = new AbortController();
  private runCount = 0;

  constructor(
    readonly row: JobRow,
    readonly deployment: Deployment,
    readonly services: JobServices,
  ) {
    this.dir = services.home.jobDir(row.id);
    this.store = services.store;
    this.agent = agentOf(deployment, row.agent);
    this.trigger = deployment.triggers[row.agent]?.find(({ id }) => id === row.trigger_id);

    this.secrets = secretsOf(deployment, row.agent);

    if (row.stopping) this.stop(JSON.parse(row.stopping));
  }

  get signal(): AbortSignal {
    return this.controller.signal;
  }

  stop(stop: Stop): void {
    if (this.stopping) return;
    this.stopping = stop;
    this.controller.abort(new Error(stop.reason));
    this.store.jobs.update(this.row.id, { stopping: JSON.stringify(stop) });
  }

  /** Fails the job in a way that its script cannot catch. */
  fail(reason: string): never {
    this.stop({ status: "failed", reason });
    throw new Error(reason);
  }

  addSecrets(values: string[]): void {
    if (values.every((value) => this.scriptSecrets.includes(value))) return;
    this.scriptSecrets = [...this.scriptSecrets, ...values];
    this.secrets = secretsOf(this.deployment, this.row.agent, this.scriptSecrets);
  }

  log(entry: LogEntry): void {
    this.store.jobs.log(this.row.id, {
      ...entry,
      message: entry.message && clip(this.secrets.mask(entry.message), MAX_LOG_LENGTH),
      payload: entry.payload && this.secrets.maskJson(entry.payload),
    });
    this.services.notify(this.row.id);
  }

  /** Adds to the job's transcript, once for each `key`. */
  transcribe(key: string, piece: OutputPiece): void {
    this.store.output.add(this.row.id, key, { ...piece, text: this.secrets.mask(piece.text) });
    this.services.notify(this.row.id);
  }

  /** Publishes an event of the daemon's own. If that is refused, the job's log says so and the job goes on. */
  announce(topic: string, body: JsonObject, source: "system" | "scheduler" = "system"): void {
    const { id, project, agent, event_id } = this.row;
    const about = { schedulerId: idOf("scheduler", project, agent), agentName: agent, jobId: id };
    try {
      this.services.events.publish({ project, topic, source, body: { ...about, ...body }, parentId: event_id });
    } catch (error) {
      this.log({ type: "scheduler.event.publish.failed", level: "error", message: messageOf(error) });
    }
  }

  noteRun(runId: string, sandboxId?: string): void {
    if (this.runCount >= MAX_RUNS) return;
    this.store.db.transaction(() => {
      if (!this.store.jobs.addRun(this.row.id, runId)) return;
      this.runCount++;
      this.log({ type: "scheduler.workflow.started", message: runId, sandboxId });
    });
  }

  runDirOf(runId: string): string {
    return join(this.services.home.runsDir(this.row.project, this.row.agent), runId);
  }

  /** Indexes and logs how its runs came out. Those of an earlier attempt have been. */
  indexRuns(): void {
    const { jobs } = this.store;
    for (const indexed of jobs.runs(this.row.id).filter(({ status }) => status === "running")) {
      const { run_id: runId } = indexed;
      try {
        const run = readRun(this.runDirOf(runId));
        markInterrupted(run);
        const row = runRowOf(runId, run);
        jobs.updateRun(this.row.id, row);
        if (run.header?.resumedFrom) jobs.markResumed(this.row.id, run.header.resumedFrom, runId);
        const counts = `${row.agent_count} agent calls, ${row.cached_count} reused, ${row.failed_count} failed`;
        const level = run.status !== "completed" ? "error" : run.failedCount ? "warn" : "info";
        const message = `${runId}: ${counts}${run.error ? `: ${run.error.message}` : ""}`;
        this.log({ type: `scheduler.workflow.${run.status}`, level, message });
      } catch (error) {
        jobs.updateRun(this.row.id, { ...indexed, status: "failed" });
        this.log({ type: "scheduler.workflow.failed", level: "error", message: messageOf(error) });
      }
    }
  }
}

export function runRowOf(runId: string, run: RunState): RunRow {
  return {
    run_id: runId,
    status: run.status,
    agent_count: run.calls.filter(isAgentCall).length,
    cached_count: run.calls.filter((step) => isAgentCall(step) && step.status === "cached").length,
    failed_count: run.failedCount,
  };
}
