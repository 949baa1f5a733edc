import type { Database } from "./database.js";

/** Jobs that went wrong in the same way. `id` is the latest's. */
export interface Trouble {
  id: string;
  count: number;
}

/**
 * Each job of a project since a time that a person should look at, with the group that it is in. A later success of a
 * schedule has done its work again. An event's job, or an invoke, is its own work.
 */
const TROUBLED = `WITH recent AS MATERIALIZED (
    SELECT rowid AS position, id, agent, trigger_id, event_id, status, started_at, completed_at,
      stopping ->> 'cause' AS cause, subject ->> 'id' AS subject_id, iif(trigger_id IS NULL, error, NULL) AS error
    FROM jobs INDEXED BY jobs_by_project
    WHERE project = :project AND started_at >= :since AND NOT mock AND kind IN ('scheduler', 'workflow')),
  mended AS MATERIALIZED (SELECT agent, trigger_id, max(started_at) AS at FROM recent WHERE status = 'succeeded' GROUP BY 1, 2),
  troubled AS (
    SELECT id, position, completed_at, json_array(agent, trigger_id, status, subject_id, error) AS alike
    FROM recent LEFT JOIN mended USING (agent, trigger_id)
    WHERE (status IN ('failed', 'skipped') OR (status = 'canceled' AND cause = 'interrupted')
        OR (status = 'succeeded' AND (SELECT failed_count FROM job_runs WHERE job_id = id ORDER BY rowid DESC)))
      AND iif(status = 'skipped', (SELECT source FROM events WHERE events.id = event_id) IS NOT 'webhook',
        event_id IS NOT NULL OR subject_id IS NOT NULL OR started_at >= coalesce(mended.at, 0))
      AND NOT EXISTS (SELECT 1 FROM cleared_jobs WHERE job_id = id AND cleared_jobs.completed_at = recent.completed_at))`;

export class TroubleStore {
  constructor(private readonly db: Database) {}

  /** Newest first. */
  of(project: string, since: number): Trouble[] {
    const sql = `${TROUBLED} SELECT id, count(*) AS count, max(position) FROM troubled GROUP BY alike ORDER BY 3 DESC`;
    return this.db.all(sql, { project, since });
  }

  /** Clears a job and the earlier ones of its group. One that goes wrong again after a retry comes back. */
  clear(project: string, since: number, id: string): void {
    this.db.run(
      `${TROUBLED} INSERT OR REPLACE INTO cleared_jobs SELECT older.id, older.completed_at
      FROM troubled AS older JOIN troubled AS seen USING (alike) WHERE seen.id = :id AND older.position <= seen.position`,
      { project, since, id },
    );
  }
}
