import { join } from "node:path";
import { markInterrupted, type RunState } from "../../guest/journal/fold.js";
import { isAgentCall } from "../../guest/journal/outcome.js";
import { readRun } from "../../guest/journal/reader.js";
import { messageOf } from "../../guest/support/errors.js";
import type { Secrets } from "../../guest/support/secrets.js";
import { clip } from "../../guest/support/text.js";
import type { SandboxPolicy } from "../compose/schema.js";
import type { Trigger } from "../compose/triggers.js";
import { agentOf } from "../deployment.js";
import { secretsOf } from "../gateway/command-env.js";
import type { Home } from "../home.js";
import type { Lease, Sandboxes } from "../sandbox/sandboxes.js";
import type { JobRow, LogEntry, RunRow } from "../store/jobs.js";
import type { Deployment } from "../store/projects.js";
import type { Store } from "../store/store.js";

const MAX_LOG_ENTRIES = 100_000;
const MAX_LOG_LENGTH = 1_000_000;
const MAX_RUNS = 10_000;

export interface JobServices {
  home: Home;
  store: Store;
  sandboxes: Sandboxes;
  /** Tells those who follow a job that there is news. */
  notify(jobId: string): void;
}

/** A job while it runs: its log, its sandboxes and the runs that it has started. */
export class Job {
  readonly dir: string;
  readonly store: Store;
  readonly secrets: Secrets;
  private readonly controller = new AbortController();
  private readonly leases = new Map<SandboxPolicy, Lease>();
  private readonly runIds = new Set<string>();
  private commandCount = 0;
  private logCount = 0;

  constructor(
    readonly row: JobRow,
    readonly deployment: Deployment,
    readonly trigger: Trigger | undefined,
    private readonly services: JobServices,
  ) {
    this.dir = services.home.jobDir(row.id);
    this.store = services.store;
    this.secrets = secretsOf(deployment, row.agent);
  }

  get signal(): AbortSignal {
    return this.controller.signal;
  }

  stop(reason: string): void {
    this.controller.abort(new Error(reason));
  }

  log(entry: LogEntry): void {
    if (entry.type === "scheduler.log" && ++this.logCount > MAX_LOG_ENTRIES)
      throw new Error(`a job can log ${MAX_LOG_ENTRIES} lines at most`);
    this.services.store.jobs.log(this.row.id, {
      ...entry,
      message: entry.message && clip(this.secrets.mask(entry.message), MAX_LOG_LENGTH),
      payload: entry.payload && this.secrets.maskJson(entry.payload),
    });
    this.services.notify(this.row.id);
  }

  nextCommandId(): string {
    return `${this.row.id.slice(0, 24)}-${++this.commandCount}`;
  }

  /** The job's one sandbox under a policy. By default that is its trigger's, or else its scheduler's. */
  async sandbox(chosen?: SandboxPolicy, title?: string): Promise<Lease> {
    const { deployment, row, trigger } = this;
    const policy =
      chosen ?? trigger?.declared?.sandbox_policy ?? agentOf(deployment, row.agent).scheduler?.sandbox_policy ?? "new";
    const held = this.leases.get(policy);
    if (held?.supervisor.isOpen) return held;
    this.leases.delete(policy);
    await held?.release();
    const log = (entry: LogEntry): void => this.log(entry);
    const lease = await this.services.sandboxes.acquire({
      deployment,
      agent: row.agent,
      policy,
      slot: trigger?.id,
      title,
      jobId: row.id,
      log,
    });
    this.leases.set(policy, lease);
    this.services.store.jobs.addSandbox(row.id, lease.id);
    return lease;
  }

  noteRun(runId: string, sandboxId: string): void {
    if (this.runIds.has(runId) || this.runIds.size >= MAX_RUNS) return;
    this.runIds.add(runId);
    this.services.store.jobs.addRun(this.row.id, runId);
    this.log({ type: "scheduler.workflow.started", message: runId, sandboxId });
  }

  runDirOf(runId: string): string {
    return join(this.services.home.runsDir(this.row.project, this.row.agent), runId);
  }

  /** Indexes how its runs came out, and lets go of its sandboxes. */
  async close(): Promise<void> {
    const { jobs } = this.services.store;
    for (const { run_id: runId } of jobs.runs(this.row.id)) {
      try {
        const run = readRun(this.runDirOf(runId));
        markInterrupted(run);
        const row = runRowOf(runId, run);
        jobs.updateRun(this.row.id, row);
        const counts = `${row.agent_count} agent calls, ${row.cached_count} reused, ${row.failed_count} failed`;
        const level = run.status !== "completed" ? "error" : run.failedCount ? "warn" : "info";
        const message = `${runId}: ${counts}${run.error ? `: ${run.error.message}` : ""}`;
        this.log({ type: `scheduler.workflow.${run.status}`, level, message });
      } catch (error) {
        jobs.updateRun(this.row.id, {
          run_id: runId,
          status: "failed",
          agent_count: 0,
          cached_count: 0,
          failed_count: 0,
        });
        this.log({ type: "scheduler.workflow.failed", level: "error", message: messageOf(error) });
      }
    }
    for (const lease of this.leases.values()) {
      await lease.release().catch((error) =>
        this.log({
          type: "scheduler.sandbox.stop_failed",
          level: "error",
          message: messageOf(error),
          sandboxId: lease.id,
        }),
      );
    }
  }
}

export function runRowOf(runId: string, run: RunState): RunRow {
  return {
    run_id: runId,
    status: run.status,
    agent_count: run.calls.filter(isAgentCall).length,
    cached_count: run.calls.filter((call) => call.status === "cached").length,
    failed_count: run.failedCount,
  };
}
