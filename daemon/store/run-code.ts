import type { Database } from "./database.js";

/** Where a run worked. Its journal is a guest's word, and this is the daemon's. */
export interface RunSandbox {
  job_id: string;
  sandbox_id: string | null;
  /** JSON text: what its workspace was made from. */
  origin: string | null;
}

const OF_AGENT =
  "run_id = :runId AND job_id IN (SELECT id FROM jobs WHERE id = job_id AND project = :project AND agent = :agent)";

interface RunKey {
  project: string;
  agent: string;
  runId: string;
}

/** What the daemon knows of runs' code and changes. */
export class RunCodeStore {
  constructor(private readonly db: Database) {}

  setSandbox(runId: string, sandbox: RunSandbox): void {
    this.db.run(
      "UPDATE job_runs SET sandbox_id = :sandbox_id, origin = :origin WHERE job_id = :job_id AND run_id = :runId",
      { ...sandbox, runId },
    );
  }

  sandboxOf(key: RunKey): RunSandbox | undefined {
    return this.db.get(`SELECT job_id, origin, sandbox_id FROM job_runs WHERE ${OF_AGENT}`, key);
  }

  /** It has a change that exists nowhere else. */
  markHolding(key: RunKey): void {
    this.db.run(`UPDATE job_runs SET holds_change = 1 WHERE ${OF_AGENT}`, key);
  }

  /** Its sandbox holds work that is in none of its snapshots. */
  markUnstored(key: RunKey): void {
    this.db.run(`UPDATE job_runs SET is_unstored = 1 WHERE ${OF_AGENT}`, key);
  }

  holdsUnstored(sandboxId: string): boolean {
    return this.db.get("SELECT 1 FROM job_runs WHERE sandbox_id = ? AND is_unstored", sandboxId) !== undefined;
  }

  /** Its changes have been fetched, or a resume that completed has them. */
  markCollected(key: RunKey): void {
    this.db.run(`UPDATE job_runs SET collected = 1 WHERE ${OF_AGENT}`, key);
  }

  /** Returns the jobs with a change that was neither published nor fetched, or whose sandbox holds unstored work. */
  holders(project: string): Set<string> {
    const sql = `SELECT job_id FROM job_runs JOIN jobs ON id = job_id WHERE project = ?
      AND (holds_change AND NOT collected OR is_unstored AND sandbox_id IN (SELECT id FROM sandboxes))`;
    return new Set(this.db.all<{ job_id: string }>(sql, project).map(({ job_id }) => job_id));
  }

  mirrorsInUse(project: string): string[] {
    const sql =
      "SELECT DISTINCT origin ->> 'mirror' AS name FROM job_runs JOIN jobs ON id = job_id WHERE project = ? AND origin IS NOT NULL";
    return this.db.all<{ name: string }>(sql, project).map(({ name }) => name);
  }

  /** Notes what the publisher is about to write to a branch or to its pull request. */
  notePublished(remote: string, branch: string, facts: string[]): void {
    this.db.durably(() => {
      for (const fact of facts) this.db.run("INSERT OR IGNORE INTO pushes VALUES (?, ?, ?)", remote, branch, fact);
    });
  }

  wasPublished(remote: string, branch: string, fact: string): boolean {
    const sql = "SELECT 1 FROM pushes WHERE remote = ? AND branch = ? AND fact = ?";
    return this.db.get(sql, remote, branch, fact) !== undefined;
  }

  /** Counts one of a job's branches or comments, unless it has `most` others. */
  countPublication(jobId: string, what: string, most: number): boolean {
    const others = this.db.get<{ count: number }>(
      "SELECT count(*) AS count FROM job_publications WHERE job_id = ? AND what != ?",
      jobId,
      what,
    );
    if ((others?.count ?? 0) >= most) return false;
    this.db.run("INSERT OR IGNORE INTO job_publications VALUES (?, ?)", jobId, what);
    return true;
  }
}
