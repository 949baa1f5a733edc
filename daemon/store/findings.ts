import { clip } from "../../guest/support/index.js";
import type { ReviewRequest } from "../../guest/workflow/index.js";
import type { Database } from "./database.js";
import type { SubjectRow } from "./subjects.js";

const TEXT_LENGTH = 500;
const MAX_FROM_ELSEWHERE = 50;

export type DismissedFinding = { key: string; number: number; path: string | null; text: string };

export interface ReviewTotals {
  project: string;
  count: number;
  medianCostUsd: number;
  /** These two count the findings on pull requests that were merged. */
  findings: number;
  fixed: number;
}

/** The reviews that jobs have submitted, and what became of their findings. Like the ledger, they outlive their jobs. */
export class FindingStore {
  constructor(private readonly db: Database) {}

  noteReview(
    job: { id: string; project: string },
    subjectId: string | undefined,
    { comments = [], fixed = [] }: ReviewRequest,
    mask: (text: string) => string,
  ): void {
    this.db.run("INSERT OR IGNORE INTO reviews VALUES (?, ?, ?)", job.id, job.project, Date.now());
    if (!subjectId) return;
    for (const key of fixed) this.close(subjectId, key, "fixed");
    const sql = `INSERT INTO findings VALUES (?, ?, ?, ?, 'open', ?)
      ON CONFLICT DO UPDATE SET status = 'open' WHERE status = 'fixed'`;
    for (const { key, path, body } of comments)
      if (key) this.db.run(sql, subjectId, key, path ?? null, clip(mask(body), TEXT_LENGTH), Date.now());
  }

  close(subjectId: string, key: string, status: "fixed" | "dismissed"): void {
    this.db.run(
      "UPDATE findings SET status = ? WHERE subject_id = ? AND key = ? AND status = 'open'",
      status,
      subjectId,
      key,
    );
  }

  /** Returns a subject's dismissed findings, which `keys` add to, and the latest of the rest of its repository. */
  dismissedFor(
    subject: Pick<SubjectRow, "id" | "project" | "agent" | "repository">,
    keys: string[],
  ): DismissedFinding[] {
    const from = "SELECT key, number, path, text FROM findings JOIN subjects ON id = subject_id WHERE";
    const own = `${from} id = :id AND (status = 'dismissed' OR status = 'open' AND key IN (SELECT value FROM json_each(:keys)))`;
    const others = `${from} project = :project AND agent = :agent AND repository = :repository AND id != :id
      AND status = 'dismissed' ORDER BY at DESC LIMIT ${MAX_FROM_ELSEWHERE}`;
    return [own, others].flatMap((sql) =>
      this.db.all<DismissedFinding>(sql, { ...subject, keys: JSON.stringify(keys) }),
    );
  }

  totalsSince(at: number): ReviewTotals[] {
    const sql = `WITH costs AS (
        SELECT project, (SELECT total(counted) FROM ledger INDEXED BY ledger_by_job WHERE job = job_id) AS usd
        FROM reviews WHERE at >= :at
      ), ranked AS (
        SELECT *, row_number() OVER (PARTITION BY project ORDER BY usd) AS rank, count(*) OVER (PARTITION BY project) AS count
        FROM costs
      ), merged AS (
        SELECT project, count(*) AS findings, sum(status = 'fixed') AS fixed
        FROM findings JOIN subjects ON id = subject_id WHERE is_merged AND at >= :at GROUP BY project
      )
      SELECT project, count, avg(usd) AS medianCostUsd, ifnull(findings, 0) AS findings, ifnull(fixed, 0) AS fixed
      FROM ranked LEFT JOIN merged USING (project) WHERE rank IN ((count + 1) / 2, count / 2 + 1) GROUP BY project`;
    return this.db.all(sql, { at });
  }
}
