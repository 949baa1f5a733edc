import * as z from "zod";
import type { Database } from "./database.js";
import type { JobPhase, Phase, PhaseEvent } from "./phase.js";
import { nextPhase } from "./phase.js";
import { where } from "./where.js";

export const JOB_STATUSES = ["queued", "running", "succeeded", "failed", "canceled", "skipped"] as const;
export type JobStatus = (typeof JOB_STATUSES)[number];

/** What asked for it: a scheduler, or the command of that name. */
export type JobKind = "scheduler" | "workflow" | "run" | "exec";

export const stopSchema = z.object({
  status: z.enum(["canceled", "failed"]),
  reason: z.string(),
  /** How long its command gets between SIGTERM and SIGKILL, if not the supervisor's usual time. */
  graceMs: z.number().optional(),
  /** Nobody has called its work off. So a subject's next job gets its news, or it goes on itself. */
  cause: z.enum(["replaced", "interrupted"]).optional(),
});
/** How a job that is told to stop will be recorded. */
export type Stop = z.output<typeof stopSchema>;

export const stopOf = ({ stopping }: Pick<JobRow, "stopping">): Stop | undefined =>
  stopping ? stopSchema.parse(JSON.parse(stopping)) : undefined;

/** A job can go on from its last step if it failed, or if the daemon stopped it with its project or with itself. */
export const canGoOn = (row: Pick<JobRow, "status" | "stopping">): boolean =>
  row.status === "failed" || (row.status === "canceled" && stopOf(row)?.cause === "interrupted");

export interface Ending {
  status: "succeeded" | "failed" | "canceled";
  /** JSON text. */
  result?: string;
  error?: string;
  exitCode?: number;
  /** No retry could come out otherwise. */
  isFinal?: boolean;
}

export interface JobRow extends JobPhase {
  id: string;
  project: string;
  agent: string;
  revision: number;
  kind: JobKind;
  /** JSON text: what it is to do, when that is not its scheduler's to say. */
  work: string | null;
  trigger_id: string | null;
  trigger_kind: string | null;
  source: string;
  /** The time that its trigger was due. A trigger has one job for each, fired or skipped. */
  slot: number | null;
  /** The event that fired it. */
  event_id: string | null;
  /** JSON text of a `JobSubject`. */
  subject: string | null;
  /** This is shared by the jobs that one invoke or firing starts for an agent's repositories. */
  batch: string | null;
  mock: number;
  status: JobStatus;
  /** How many times it has been started. Going on after a crash does not count. */
  attempt: number;
  /** JSON text of a `Stop`, so that a crash does not undo one. */
  stopping: string | null;
  /** JSON text. */
  payload: string | null;
  /** JSON text. */
  result: string | null;
  error: string | null;
  exit_code: number | null;
  started_at: number;
  completed_at: number | null;
}

export interface LogEntry {
  type: string;
  level?: "info" | "warn" | "error";
  message?: string;
  /** JSON text. */
  payload?: string;
  sandboxId?: string;
}

export interface LogRow {
  id: number;
  job_id: string;
  agent: string;
  trigger_id: string | null;
  type: string;
  level: string;
  message: string | null;
  payload: string | null;
  sandbox_id: string | null;
  created_at: number;
}

/** The index of a run that a job started. The run's journal is its truth. */
export interface RunRow {
  run_id: string;
  status: string;
  agent_count: number;
  cached_count: number;
  failed_count: number;
  /** The run of the same job that went on from it. */
  resumed_by?: string;
}

export interface JobFilter {
  project: string;
  agent?: string;
  /** An agent with `repositories`, whose jobs are under longer names. */
  agents?: string;
  triggerId?: string;
  jobId?: string;
  status?: string;
  kinds?: JobKind[];
  sandboxId?: string;
  /** Only those that are open, or have a transcript. */
  withOutput?: true;
  /** The id of a job, or for logs of a line: only what is older. */
  before?: string;
  /** The newest so many. */
  limit?: number;
}

const BY_OWNER = {
  agent: "agent = :agent",
  agents: "+agent || '@' GLOB :agents || '@*'",
  triggerId: "trigger_id = :triggerId",
};
const USUAL_KINDS: JobKind[] = ["scheduler", "workflow"];

function bound({ kinds = USUAL_KINDS, limit = -1, ...filter }: JobFilter): object {
  return { ...filter, kinds: kinds.join(), limit, withOutput: undefined };
}

/** A job that has not ended, without its payload. */
export type OpenJob = Pick<
  JobRow,
  "id" | "project" | "agent" | "kind" | "mock" | "status" | "subject" | keyof JobPhase
>;

export class JobStore {
  constructor(private readonly db: Database) {}

  /** Returns false if its slot has a job already. */
  add(job: JobRow): boolean {
    const names = Object.keys(job);
    return this.db.run(`INSERT OR IGNORE INTO jobs (${names}) VALUES (${names.map((name) => `:${name}`)})`, job) > 0;
  }

  markStopping(id: string, stop: Stop): void {
    this.write(id, { stopping: JSON.stringify(stop) });
  }

  private write(id: string, changes: Partial<JobRow>): void {
    const assignments = Object.keys(changes).map((name) => `${name} = :${name}`);
    this.db.run(`UPDATE jobs SET ${assignments} WHERE id = :id`, { ...changes, id });
  }

  get(id: string): JobRow | undefined {
    return this.db.get("SELECT * FROM jobs WHERE id = ?", id);
  }

  idsStartingWith(project: string, prefix: string): string[] {
    const sql = "SELECT id FROM jobs WHERE project = :project AND id >= :prefix AND id < :prefix || 'g' LIMIT 2";
    return this.db.all<{ id: string }>(sql, { project, prefix }).map(({ id }) => id);
  }

  /** Newest first. */
  list(filter: JobFilter): JobRow[] {
    const matches = where(filter, {
      ...BY_OWNER,
      status: "status = :status",
      sandboxId: "id IN (SELECT job_id FROM job_sandboxes WHERE sandbox_id = :sandboxId)",
      withOutput: "(completed_at IS NULL OR EXISTS (SELECT 1 FROM job_output WHERE job_id = jobs.id))",
      before: "(started_at, rowid) < (SELECT started_at, rowid FROM jobs WHERE id = :before)",
    });
    const scope = filter.jobId ? "id = :jobId AND +project = :project" : "project = :project AND instr(:kinds, kind)";
    const sql = `SELECT * FROM jobs WHERE ${scope} AND ${matches} ORDER BY started_at DESC, rowid DESC LIMIT :limit`;
    return this.db.all(sql, bound(filter));
  }

  ofBatch(batch: string): JobRow[] {
    return this.db.all("SELECT * FROM jobs WHERE batch = ? ORDER BY rowid", batch);
  }

  /** Returns an open job that a person has asked for with this very payload. */
  openWith({ project, agent, payload, trigger_id, mock }: JobRow): string | undefined {
    const sql = `SELECT id FROM jobs INDEXED BY jobs_open WHERE project = ? AND agent = ? AND completed_at IS NULL
      AND source = 'manual' AND kind = 'scheduler' AND payload IS ? AND trigger_id IS ? AND mock = ?`;
    return this.db.get<{ id: string }>(sql, project, agent, payload, trigger_id, mock)?.id;
  }

  /** A trigger's latest job. */
  lastOf(project: string, agent: string, triggerId: string): JobRow | undefined {
    const sql =
      "SELECT * FROM jobs WHERE project = ? AND agent = ? AND trigger_id = ? ORDER BY started_at DESC, rowid DESC";
    return this.db.get(sql, project, agent, triggerId);
  }

  /** Those that are queued or running, oldest first. */
  open(): OpenJob[] {
    return this.db.all(
      `SELECT id, project, agent, kind, mock, status, subject, phase, due_at, waiting_since
       FROM jobs INDEXED BY jobs_open WHERE completed_at IS NULL ORDER BY rowid`,
    );
  }

  /** Moves a job to the phase that follows `event`. `changes` are written with it. */
  advance(id: string, event: PhaseEvent, changes: Partial<Omit<JobRow, "phase">> = {}): void {
    const before = this.db.get<JobPhase>("SELECT phase, waiting_since, due_at FROM jobs WHERE id = ?", id);
    const after = before && nextPhase(before, event, Date.now());
    if (after?.phase !== before?.phase || Object.keys(changes).length > 0) this.write(id, { ...after, ...changes });
  }

  phaseOf(id: string): Phase {
    return this.db.get<JobPhase>("SELECT phase FROM jobs WHERE id = ?", id)?.phase ?? "ended";
  }

  /** The ids of those that hold a place in one scheduler's queue, oldest first. Rehearsals have a queue of their own. */
  openOf(project: string, agent: string, mock: boolean): string[] {
    const sql = `SELECT id FROM jobs INDEXED BY jobs_open WHERE project = ? AND agent = ? AND completed_at IS NULL
      AND kind = 'scheduler' AND subject IS NULL AND mock = ? AND phase NOT LIKE '%needs-answer' ORDER BY rowid`;
    return this.db.all<{ id: string }>(sql, project, agent, Number(mock)).map(({ id }) => id);
  }

  /** The running jobs that have worked in a sandbox. */
  usersOf(sandboxId: string): string[] {
    const sql = `SELECT id FROM jobs INDEXED BY jobs_open CROSS JOIN job_sandboxes ON job_id = id
      WHERE completed_at IS NULL AND status = 'running' AND phase NOT LIKE 'aside-%' AND sandbox_id = ?`;
    return this.db.all<{ id: string }>(sql, sandboxId).map(({ id }) => id);
  }

  /** The job that started a workflow run. */
  ownerOf(project: string, runId: string): JobRow | undefined {
    const sql = "SELECT jobs.* FROM job_runs JOIN jobs ON id = job_id WHERE run_id = ? AND project = ?";
    return this.db.get(sql, runId, project);
  }

  log(jobId: string, { type, level = "info", message, payload, sandboxId }: LogEntry): void {
    this.db.run(
      "INSERT INTO job_logs SELECT NULL, id, ?, ?, ?, ?, ?, ?, project, agent, trigger_id FROM jobs WHERE id = ?",
      type,
      level,
      message,
      payload,
      sandboxId,
      Date.now(),
      jobId,
    );
  }

  /** Records what a person has done to a job or to one of its runs. */
  noteDeed(jobId: string, what: string, by: string): void {
    this.log(jobId, { type: "scheduler.person.acted", message: `${what} by ${by}`, payload: JSON.stringify({ by }) });
  }

  /** Newest first. */
  logs(filter: JobFilter): LogRow[] {
    const ofKind = "instr(:kinds, (SELECT kind FROM jobs WHERE id = job_id))";
    const scope = filter.jobId ? "job_id = :jobId AND +project = :project" : `project = :project AND ${ofKind}`;
    const matches = where(filter, {
      ...BY_OWNER,
      status: "(SELECT status FROM jobs WHERE id = job_id) = :status",
      before: "id < CAST(:before AS INTEGER)",
    });
    return this.db.all(
      `SELECT * FROM job_logs WHERE ${scope} AND ${matches} ORDER BY id DESC LIMIT :limit`,
      bound(filter),
    );
  }

  /** When the job had made this sandbox ready, if it had to. */
  madeSandboxAt(jobId: string, sandboxId: string): number | undefined {
    const sql =
      "SELECT created_at FROM job_logs WHERE job_id = ? AND sandbox_id = ? AND type IN ('scheduler.sandbox.created', 'scheduler.sandbox.resumed', 'scheduler.sandbox.refreshed') ORDER BY type = 'scheduler.sandbox.refreshed' DESC, id";
    return this.db.get<{ created_at: number }>(sql, jobId, sandboxId)?.created_at;
  }

  logsAfter(jobId: string, afterId: number): Omit<LogRow, "agent" | "trigger_id">[] {
    return this.db.all("SELECT * FROM job_logs WHERE job_id = ? AND id > ? ORDER BY id", jobId, afterId);
  }

  addSandbox(jobId: string, sandboxId: string): void {
    this.db.run("INSERT OR IGNORE INTO job_sandboxes VALUES (?, ?)", jobId, sandboxId);
  }

  forgetSandbox(sandboxId: string): void {
    this.db.run("DELETE FROM job_sandboxes WHERE sandbox_id = ?", sandboxId);
  }

  /** Those of its runs' worktrees are left out, unless `withWorktrees` asks for them. */
  sandboxIds(jobId: string, withWorktrees: boolean = false): string[] {
    const sql = `SELECT sandbox_id FROM job_sandboxes LEFT JOIN sandboxes ON id = sandbox_id
      WHERE job_sandboxes.job_id = ? AND (? OR parent_id IS NULL) ORDER BY job_sandboxes.rowid`;
    return this.db.all<{ sandbox_id: string }>(sql, jobId, Number(withWorktrees)).map((row) => row.sandbox_id);
  }

  /** The job that started a run. */
  startedRun(project: string, agent: string, runId: string): JobRow | undefined {
    const sql = "SELECT jobs.* FROM jobs JOIN job_runs ON job_id = id WHERE project = ? AND agent = ? AND run_id = ?";
    return this.db.get(sql, project, agent, runId);
  }

  /** Returns whether it is new. */
  addRun(jobId: string, runId: string): boolean {
    return this.db.run("INSERT OR IGNORE INTO job_runs (job_id, run_id) VALUES (?, ?)", jobId, runId) > 0;
  }

  updateRun(jobId: string, run: RunRow): void {
    this.db.run(
      `UPDATE job_runs SET status = :status, agent_count = :agent_count, cached_count = :cached_count, failed_count = :failed_count
       WHERE job_id = :jobId AND run_id = :run_id`,
      { jobId, ...run },
    );
  }

  /** Notes why a run is parked, or with no `reason` that it goes on. */
  notePark(jobId: string, runId: string, reason: string | undefined): void {
    this.db.run("UPDATE job_runs SET park = ? WHERE job_id = ? AND run_id = ?", reason, jobId, runId);
  }

  /** Returns why a job's latest run is parked. */
  parkOf(jobId: string): string | undefined {
    const sql = "SELECT park FROM job_runs WHERE job_id = ? ORDER BY rowid DESC";
    return this.db.get<{ park: string | null }>(sql, jobId)?.park ?? undefined;
  }

  /** Notes why a run that completed counts as failed, and which step of the job made it. */
  markExcess(jobId: string, runId: string, step: number, excess: string): void {
    this.db.run("UPDATE job_runs SET step = ?, excess = ? WHERE job_id = ? AND run_id = ?", step, excess, jobId, runId);
  }

  /** Of the first such run that no other has resumed. */
  firstExcess(jobId: string): { step: number; excess: string } | undefined {
    const sql =
      "SELECT step, excess FROM job_runs WHERE job_id = ? AND excess IS NOT NULL AND resumed_by IS NULL ORDER BY step";
    return this.db.get(sql, jobId);
  }

  clearExcess(jobId: string): void {
    this.db.run("UPDATE job_runs SET excess = NULL WHERE job_id = ?", jobId);
  }

  markResumed(jobId: string, runId: string, by: string): void {
    this.db.run("UPDATE job_runs SET resumed_by = ? WHERE job_id = ? AND run_id = ?", by, jobId, runId);
  }

  runs(jobId: string): RunRow[] {
    const sql = `SELECT run_id, status, agent_count, cached_count, failed_count, resumed_by
      FROM job_runs WHERE job_id = ? ORDER BY rowid`;
    return this.db.all<RunRow>(sql, jobId).map((run) => ({ ...run, resumed_by: run.resumed_by ?? undefined }));
  }
}
