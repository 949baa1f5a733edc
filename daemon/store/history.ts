import type { Database } from "./database.js";

/** A job that has ended. */
export interface PastJob {
  id: string;
  project: string;
  agent: string;
}

// Time for the client of an `exec` to read its last output.
const EXEC_KEPT_MS = 10 * 60_000;

/** The queries by which history is kept within bounds. */
export class HistoryStore {
  constructor(private readonly db: Database) {}

  /**
   * A project's jobs that have ended, oldest first. One is `surplus` if it ended before a time, or is past its trigger's
   * newest so many. Skipped slots and rehearsals are counted apart, and each trigger's latest job is never surplus.
   */
  past(project: string, endedBefore: number, keep: number): (PastJob & { latest: number; surplus: number })[] {
    const sql = `SELECT id, project, agent, latest, NOT latest AND (completed_at < ? OR place > ? OR (kind = 'exec' AND completed_at < ?)) AS surplus
      FROM (SELECT *, place = 1 AND kind = 'scheduler' AND status != 'skipped' AND NOT mock AS latest FROM (
        SELECT id, project, agent, kind, status, mock, completed_at, rowid AS number, row_number() OVER (
          PARTITION BY agent, trigger_id, kind, mock, status = 'skipped' ORDER BY completed_at DESC, rowid DESC) AS place
        FROM jobs WHERE project = ? AND completed_at IS NOT NULL))
      ORDER BY completed_at, number`;
    return this.db.all(sql, endedBefore, keep, Date.now() - EXEC_KEPT_MS, project);
  }

  deleteJob(id: string): void {
    this.db.run("DELETE FROM jobs WHERE id = ?", id);
  }

  hasJobIn(sandboxId: string): boolean {
    return this.db.get("SELECT 1 FROM job_sandboxes WHERE sandbox_id = ?", sandboxId) !== undefined;
  }

  /** Deletes the events past an age or the newest so many, and the revisions, that no job needs. */
  trim(project: string, before: number, keep: number): void {
    this.db.run(
      `DELETE FROM events WHERE project = :project AND NOT EXISTS (SELECT 1 FROM jobs WHERE event_id = events.id)
       AND (created_at < :before OR sequence <= (
         SELECT sequence FROM events WHERE project = :project ORDER BY sequence DESC LIMIT 1 OFFSET :keep))`,
      { project, before, keep },
    );
    this.db.run(
      `DELETE FROM revisions WHERE project = :project AND revision NOT IN (
         SELECT revision FROM projects WHERE name = :project
         UNION SELECT revision FROM jobs WHERE project = :project AND completed_at IS NULL)`,
      { project },
    );
  }

  /** The skill folders that a revision names. */
  skillsInUse(): string[] {
    const sql = "SELECT DISTINCT value FROM revisions, json_each(definition, '$.skills')";
    return this.db.all<{ value: string }>(sql).map(({ value }) => value);
  }

  hasLiveSandboxes(): boolean {
    return this.db.get("SELECT 1 FROM sandboxes WHERE status IN ('pending', 'running')") !== undefined;
  }
}
