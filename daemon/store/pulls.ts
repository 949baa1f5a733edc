import type { Database } from "./database.js";

/** How a pull request stands on its forge. */
export type PullState = "open" | "failing" | "conflicting" | "merged" | "closed";

/** `agent` is the name that the compose file has. */
export interface PullOwner {
  project: string;
  agent: string;
  repository: string;
}

/** A pull request that an agent has opened. While it has no number, the agent only wants to. */
export interface PullRow extends PullOwner {
  id: number;
  branch: string;
  title: string;
  number: number | null;
  url: string | null;
  state: PullState;
  /** The issue for which it was made. */
  subject_id: string | null;
  /** The latest question about it. */
  question_id: number | null;
}

export type ListedPull = Omit<PullRow, "state"> & {
  state: PullState | "waiting for approval";
  rounds: number;
  usd: number;
};

const OF_OWNER = "project = :project AND agent = :agent AND repository = :repository";
const WAITS = "EXISTS (SELECT 1 FROM questions WHERE id = question_id AND closed_at IS NULL)";
/** One whose question was withdrawn, or which was only pushed, is no pull request. */
const LISTED = `project = :project AND (number IS NOT NULL OR state = 'closed' OR ${WAITS})`;
const COST_OF_JOB = "(SELECT total(counted) FROM ledger INDEXED BY ledger_by_job WHERE job = job_id)";

export class PullStore {
  constructor(private readonly db: Database) {}

  /** Notes what a job publishes, or asks to. A wish becomes the pull request that comes of it. */
  note(
    owner: PullOwner,
    jobId: string,
    facts: Pick<PullRow, "branch" | "title"> & Partial<Pick<PullRow, "number" | "url" | "subject_id" | "question_id">>,
  ): number {
    const sql = `SELECT id FROM pulls WHERE ${OF_OWNER} AND (number = :number OR number IS NULL AND branch = :branch) ORDER BY number DESC`;
    const add =
      "INSERT INTO pulls (project, agent, repository, branch, title) VALUES (:project, :agent, :repository, :branch, :title) RETURNING id";
    const values = { number: null, url: null, subject_id: null, question_id: null, ...owner, ...facts };
    const { id } = (this.db.get(sql, values) ?? this.db.get(add, values)) as { id: number };
    this.db.run(
      `UPDATE pulls SET title = :title, number = :number, url = coalesce(:url, url), state = iif(number IS NULL, 'open', state),
        subject_id = coalesce(subject_id, :subject_id), question_id = coalesce(:question_id, question_id) WHERE id = :id`,
      { ...values, id },
    );
    this.db.run("INSERT OR IGNORE INTO pull_jobs VALUES (?, ?)", id, jobId);
    // The jobs that an issue had before, such as one that only asked, were for this too.
    const earlier = `INSERT OR IGNORE INTO pull_jobs SELECT ?, job_id FROM subject_jobs
      WHERE subject_id = ? AND NOT EXISTS (SELECT 1 FROM pull_jobs WHERE pull_jobs.job_id = subject_jobs.job_id)`;
    this.db.run(earlier, id, values.subject_id);
    return id;
  }

  addJob(owner: PullOwner, number: number, jobId: string): void {
    const sql = `INSERT OR IGNORE INTO pull_jobs SELECT id, :jobId FROM pulls WHERE ${OF_OWNER} AND number = :number`;
    this.db.run(sql, { ...owner, number, jobId });
  }

  decline(id: number): void {
    this.db.run("UPDATE pulls SET state = 'closed' WHERE id = ? AND number IS NULL", id);
  }

  setState(owner: PullOwner, number: number, state: PullState): void {
    this.db.run(`UPDATE pulls SET state = :state WHERE ${OF_OWNER} AND number = :number AND state != :state`, {
      ...owner,
      number,
      state,
    });
  }

  find(owner: PullOwner, number: number): PullRow | undefined {
    return this.db.get(`SELECT * FROM pulls WHERE ${OF_OWNER} AND number = :number`, { ...owner, number });
  }

  /** Returns the open ones whose state no trigger's poll keeps up to date. */
  unwatched(): (PullRow & { number: number })[] {
    return this.db.all(`SELECT * FROM pulls AS p INDEXED BY pulls_open WHERE state NOT IN ('merged', 'closed') AND number IS NOT NULL
      AND NOT EXISTS (SELECT 1 FROM subjects AS s JOIN watches USING (project, agent, trigger_id) WHERE NOT is_ended
        AND s.project = p.project AND s.repository = p.repository AND (s.id = p.subject_id AND s.pull = p.number OR s.url = p.url AND s.agent || '@' GLOB p.agent || '@*'))`);
  }

  /** Newest first. A job that made several has its cost shared among them. */
  page(project: string, limit: number, before: number = Number.MAX_SAFE_INTEGER): ListedPull[] {
    const sql = `SELECT *, iif(${WAITS}, 'waiting for approval', state) AS state,
      (SELECT count(*) FROM pull_jobs WHERE pull_id = pulls.id) AS rounds,
      (SELECT total(${COST_OF_JOB} / (SELECT count(*) FROM pull_jobs AS other WHERE other.job_id = own.job_id))
        FROM pull_jobs AS own WHERE pull_id = pulls.id) AS usd
      FROM pulls WHERE ${LISTED} AND id < :before ORDER BY id DESC LIMIT :limit`;
    return this.db.all(sql, { project, limit, before });
  }

  totals(project: string): { count: number; merged: number; usd: number } {
    const sql = `SELECT count(*) AS count, ifnull(sum(state = 'merged'), 0) AS merged,
      (SELECT total(${COST_OF_JOB}) FROM (SELECT DISTINCT job_id FROM pull_jobs JOIN pulls ON id = pull_id WHERE ${LISTED})) AS usd
      FROM pulls WHERE ${LISTED}`;
    return this.db.get(sql, { project }) as { count: number; merged: number; usd: number };
  }
}
