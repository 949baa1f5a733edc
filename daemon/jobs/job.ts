import { EventEmitter, once } from "node:events";
import { setImmediate as nextTurn } from "node:timers/promises";
import type { RunState } from "../../guest/journal/index.js";
import {
  hasEnded,
  isAgentCall,
  isOwnChange,
  JournalReader,
  markInterrupted,
  unstoredFoldersOf,
} from "../../guest/journal/index.js";
import type { JsonObject, Secrets } from "../../guest/support/index.js";
import { clip, keysIn, messageOf } from "../../guest/support/index.js";
import { holdsUnpublished } from "../../guest/workflow/index.js";
import type { Deployment } from "../compose/deployment.js";
import { agentOf, declaredEnvOf } from "../compose/deployment.js";
import type { AgentSpec } from "../compose/schema.js";
import type { Trigger } from "../compose/triggers.js";
import { secretsOf } from "../gateway/command-env.js";
import type { Notifier } from "../notify/notifier.js";
import { confined } from "../sandbox/confinement.js";
import type { Sandboxes } from "../sandbox/sandboxes.js";
import type { SetUps } from "../sandbox/set-ups.js";
import type { Events } from "../scheduler/events.js";
import type { JobRow, LogEntry, RunRow, Stop } from "../store/jobs.js";
import { stopOf } from "../store/jobs.js";
import type { OutputPiece } from "../store/output.js";
import type { Store } from "../store/store.js";
import { type JobSubject, subjectOfJob } from "../store/subjects.js";
import type { Disk } from "../support/disk.js";
import type { Home } from "../support/home.js";
import { idOf } from "../support/ids.js";
import type { Questions } from "./questions.js";
import type { SandboxLimit } from "./sandbox-limit.js";

const MAX_LOG_LENGTH = 1_000_000;
const MAX_RUNS = 10_000;

export interface JobServices {
  home: Home;
  store: Store;
  sandboxes: Sandboxes;
  setUps: SetUps;
  events: Events;
  questions: Questions;
  notifier: Notifier;
  sandboxLimit: SandboxLimit;
  disk: Disk;
  /** Has the open jobs looked at now, and not only at the next tick. */
  wake(): void;
  /** Tells those who follow a job that there is news. */
  notify(jobId: string): void;
}

/** A job while it runs. All that it must not forget is in the store, so it can be made again from its row. */
export class Job {
  readonly dir: string;
  readonly store: Store;
  readonly agent: AgentSpec;
  readonly trigger?: Trigger;
  readonly subject?: JobSubject;
  /** This is the project as the job's sandboxes get it. */
  readonly deployment: Deployment;
  /** It works on words or code that anybody may have written. */
  readonly isUntrusted: boolean;
  /** It reaches only the model and package registries. */
  readonly isConfined: boolean;

  secrets: Secrets;
  /** The values that its script has marked secret. */
  scriptSecrets: string[] = [];
  /** Why it was told to stop. */
  stopping?: Stop;
  /** This gives the command that is running more input. */
  input?: (data: Buffer) => Promise<void>;
  /** The parks that people have been told of. */
  readonly parks = new Set<string>();
  private readonly pokes = new EventEmitter().setMaxListeners(0);
  /** The run that was last read to its end. */
  private lastRead?: RunState;
  private readonly controller = new AbortController();
  private runCount = 0;

  constructor(
    readonly row: JobRow,
    deployment: Deployment,
    readonly services: JobServices,
  ) {
    this.dir = services.home.jobDir(row.id);
    this.store = services.store;
    this.trigger = deployment.triggers[row.agent]?.find(({ id }) => id === row.trigger_id);
    this.subject = subjectOfJob(row);
    this.isUntrusted = Boolean(this.subject || this.trigger?.declared?.checkout);
    this.deployment = this.isUntrusted ? confined(deployment, row.agent) : deployment;
    this.isConfined = this.deployment !== deployment;
    this.agent = agentOf(this.deployment, row.agent);

    this.secrets = this.secretsWith();

    const stop = stopOf(row);
    if (stop) this.stop(stop);
  }

  get signal(): AbortSignal {
    return this.controller.signal;
  }

  stop(stop: Stop): void {
    if (this.stopping) return;
    this.stopping = stop;
    this.controller.abort(new Error(stop.reason));
    this.store.jobs.markStopping(this.row.id, stop);
  }

  /** Fails the job in a way that its script cannot catch. */
  fail(reason: string): never {
    this.stop({ status: "failed", reason });
    throw new Error(reason);
  }

  /** Waits for something that the daemon decides. It is looked at each second, and whenever jobs have changed. */
  async until(holds: () => boolean, signal: AbortSignal | null = this.signal): Promise<void> {
    while (!holds()) await once(this.pokes, "poke", { signal: signal ?? undefined });
  }

  poke(): void {
    this.pokes.emit("poke");
  }

  /** Waits while the home's disk is full, and resolves to whether it was. */
  async untilRoom(canBeStopped: boolean = true): Promise<boolean> {
    const wasFull = this.services.disk.trouble() !== undefined;
    if (wasFull) await this.until(() => !this.services.disk.trouble(), canBeStopped ? this.signal : null);
    return wasFull;
  }

  addSecrets(values: string[]): void {
    if (values.every((value) => this.scriptSecrets.includes(value))) return;
    this.scriptSecrets = [...this.scriptSecrets, ...values];
    this.secrets = this.secretsWith();
  }

  /** Model keys are masked too, since one that is passed through can be printed. */
  secretsWith(more: string[] = []): Secrets {
    const keys = keysIn({
      ...this.store.projects.credentials(this.row.project),
      ...declaredEnvOf(this.deployment, this.row.agent),
    });
    return secretsOf(this.deployment, this.row.agent, [...this.scriptSecrets, ...keys, ...more]);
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
      this.services.events.publish({
        project,
        topic,
        source,
        body: { ...about, ...body },
        parentId: event_id,
        mock: this.row.mock === 1,
      });
    } catch (error) {
      this.log({ type: "scheduler.event.publish.failed", level: "error", message: messageOf(error) });
    }
  }

  noteRun(runId: string, sandboxId: string): void {
    if (this.runCount >= MAX_RUNS) return;
    this.store.db.transaction(() => {
      if (!this.store.jobs.addRun(this.row.id, runId)) return;
      this.runCount++;
      const origin = this.services.sandboxes.workspaces.noteOf(sandboxId)?.now;
      this.store.runCode.setSandbox(runId, {
        job_id: this.row.id,
        sandbox_id: sandboxId,
        origin: origin ? JSON.stringify(origin) : null,
      });
      this.log({ type: "scheduler.workflow.started", message: runId, sandboxId });
    });
  }

  runDirOf(runId: string): string {
    return this.services.home.runDirOf(this.row, runId);
  }

  /** This reads a slice at a time, since the daemon has one thread and a journal can be long. */
  async readRun(runId: string): Promise<RunState> {
    if (this.lastRead?.header?.runId === runId) return this.lastRead;
    const reader = new JournalReader(this.runDirOf(runId), this.agent.scheduler?.allow_failures);
    while (reader.readSlice()) await nextTurn();
    if (hasEnded(reader.run)) this.lastRead = reader.run;
    return reader.run;
  }

  /** Indexes and logs how its runs came out, after a step. Only at the job's end is one with no end taken for lost. */
  async indexRuns(step: number, isOver: boolean): Promise<void> {
    const { jobs } = this.store;
    for (const indexed of jobs.runs(this.row.id).filter(({ status }) => status === "running")) {
      const { run_id: runId } = indexed;
      try {
        const run = await this.readRun(runId);
        if (!isOver && !hasEnded(run)) continue;
        const excess = run.verdict?.reason;
        if (excess) jobs.markExcess(this.row.id, runId, step, this.secrets.mask(excess));
        markInterrupted(run);
        const row = runRowOf(runId, run);
        jobs.updateRun(this.row.id, row);
        this.indexChanges(runId, run);
        if (run.header?.resumedFrom) jobs.markResumed(this.row.id, run.header.resumedFrom, runId);
        const counts = `${row.agent_count} agent calls, ${row.cached_count} reused, ${row.failed_count} failed`;
        const level = run.status !== "completed" && !run.setAside ? "error" : run.failedCount ? "warn" : "info";
        const message = `${runId}: ${counts}${run.error ? `: ${run.error.message}` : ""}`;
        this.log({ type: `scheduler.workflow.${run.status}`, level, message });
      } catch (error) {
        jobs.updateRun(this.row.id, { ...indexed, status: "failed" });
        this.log({ type: "scheduler.workflow.failed", level: "error", message: messageOf(error) });
      }
    }
    this.lastRead = undefined;
  }

  /** Retention spares a change that exists nowhere else. A sticky or mounted workspace has the run's edits anyway. */
  private indexChanges(runId: string, run: RunState): void {
    const { runCode, sandboxes } = this.store;
    const { project, agent, mock } = this.row;
    const worked = runCode.sandboxOf({ project, agent, runId });
    const edits =
      worked?.origin && sandboxes.get(worked.sandbox_id ?? "")?.policy !== "sticky" && run.snapshots.some(isOwnChange);
    if (!mock && (edits || holdsUnpublished(this.runDirOf(runId), run))) runCode.markHolding({ project, agent, runId });
    if (unstoredFoldersOf(run).length > 0) runCode.markUnstored({ project, agent, runId });
    // A change that this run passed over is still only in the earlier one.
    const heads = new Set(run.calls.map(({ saved }) => saved?.changes?.head));
    const hasAll = run.carried.every(({ result }) => !result?.saved?.changes || heads.has(result.saved.changes.head));
    if (run.status !== "completed" || mock || !hasAll) return;
    for (const earlier of new Set([
      run.header?.resumedFrom,
      run.header?.firstRunId,
      ...run.carried.map(({ result }) => result?.origin.runId),
    ]))
      if (earlier && earlier !== runId) runCode.markCollected({ project, agent, runId: earlier });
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

/** The jobs that this daemon is running, by their ids. */
export type ActiveJobs = Map<string, { job: Job; done: Promise<void> }>;
