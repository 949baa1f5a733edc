import type { Database } from "./database.js";

export const JOB_STATUSES = ["running", "succeeded", "failed", "canceled", "skipped"] as const;
export type JobStatus = (typeof JOB_STATUSES)[number];

export interface JobRow {
  id: string;
  project: string;
  agent: string;
  revision: number;
  trigger_id: string | null;
  trigger_kind: string | null;
  source: string;
  /** The time that its trigger was due. A trigger has one job for each, fired or skipped. */
  slot: number | null;
  mock: number;
  status: JobStatus;
  /** JSON text. */
  payload: string | null;
  /** A `RunOrder` as JSON text, for a job that was not its scheduler's. */
  run_order: string | null;
  /** JSON text. */
  result: string | null;
  error: string | null;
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
}

export interface JobFilter {
  project: string;
  agent?: string;
  triggerId?: string;
  jobId?: string;
  status?: string;
  /** The newest so many. */
  limit?: number;
}

const MATCHES = `project = :project AND (:agent IS NULL OR agent = :agent) AND (:triggerId IS NULL OR trigger_id = :triggerId)
  AND (:jobId IS NULL OR jobs.id = :jobId) AND (:status IS NULL OR status = :status)`;

function bound({ project, agent, triggerId, jobId, status, limit }: JobFilter): object {
  return { project, agent, triggerId, jobId, status, limit: limit ?? -1 };
}

export class JobStore {
  constructor(private readonly db: Database) {}

  /** Returns false if its slot has a job already. */
  add(job: JobRow): boolean {
    const sql = `INSERT OR IGNORE INTO jobs VALUES (:id, :project, :agent, :revision, :trigger_id, :trigger_kind, :source, :slot,
      :mock, :status, :payload, :run_order, :result, :error, :started_at, :completed_at)`;
    return this.db.run(sql, job) > 0;
  }

  finish(id: string, status: JobStatus, result: string | undefined, error: string | undefined): void {
    this.db.run(
      "UPDATE jobs SET status = ?, result = ?, error = ?, completed_at = ? WHERE id = ?",
      status,
      result,
      error,
      Date.now(),
      id,
    );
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
    return this.db.all(
      `SELECT * FROM jobs WHERE ${MATCHES} ORDER BY started_at DESC, rowid DESC LIMIT :limit`,
      bound(filter),
    );
  }

  running(): JobRow[] {
    return this.db.all("SELECT * FROM jobs WHERE status = 'running'");
  }

  log(jobId: string, { type, level = "info", message, payload, sandboxId }: LogEntry): void {
    this.db.run(
      "INSERT INTO job_logs VALUES (NULL, ?, ?, ?, ?, ?, ?, ?)",
      jobId,
      type,
      level,
      message,
      payload,
      sandboxId,
      Date.now(),
    );
  }

  /** Oldest first. */
  logs(filter: JobFilter): LogRow[] {
    const sql = `SELECT job_logs.*, agent, trigger_id FROM job_logs JOIN jobs ON jobs.id = job_id
      WHERE ${MATCHES} ORDER BY job_logs.id DESC LIMIT :limit`;
    return this.db.all<LogRow>(sql, bound(filter)).reverse();
  }

  logsAfter(jobId: string, afterId: number): Omit<LogRow, "agent" | "trigger_id">[] {
    return this.db.all("SELECT * FROM job_logs WHERE job_id = ? AND id > ? ORDER BY id", jobId, afterId);
  }

  addSandbox(jobId: string, sandboxId: string): void {
    this.db.run("INSERT OR IGNORE INTO job_sandboxes VALUES (?, ?)", jobId, sandboxId);
  }

  sandboxIds(jobId: string): string[] {
    const sql = "SELECT sandbox_id FROM job_sandboxes WHERE job_id = ? ORDER BY rowid";
    return this.db.all<{ sandbox_id: string }>(sql, jobId).map((row) => row.sandbox_id);
  }

  /** The job that started a run. */
  startedRun(project: string, agent: string, runId: string): JobRow | undefined {
    const sql = "SELECT jobs.* FROM jobs JOIN job_runs ON job_id = id WHERE project = ? AND agent = ? AND run_id = ?";
    return this.db.get(sql, project, agent, runId);
  }

  addRun(jobId: string, runId: string): void {
    this.db.run("INSERT OR IGNORE INTO job_runs (job_id, run_id) VALUES (?, ?)", jobId, runId);
  }

  updateRun(jobId: string, run: RunRow): void {
    this.db.run(
      `UPDATE job_runs SET status = :status, agent_count = :agent_count, cached_count = :cached_count, failed_count = :failed_count
       WHERE job_id = :jobId AND run_id = :run_id`,
      { jobId, ...run },
    );
  }

  runs(jobId: string): RunRow[] {
    return this.db.all(
      "SELECT run_id, status, agent_count, cached_count, failed_count FROM job_runs WHERE job_id = ? ORDER BY rowid",
      jobId,
    );
  }
}
