import { addUsage, countedUsd, type Usage } from "../../guest/journal/index.js";
import { dayOf, type LedgerEntry } from "../../guest/meter/index.js";
import { addUsd } from "../../guest/support/money/index.js";
import { covers, type DayCap } from "../compose/budget.js";
import type { Database } from "./database.js";

const HOUR = 3_600_000;

/** Whom a model request is charged to. What is not known is empty. */
export interface Payer {
  project: string;
  agent: string;
  job: string;
  /** The first run of a chain of resumes. Like `workflow`, it is the sandbox's own word. */
  run: string;
  workflow: string;
}

type Row = Omit<LedgerEntry, "usage"> & { usage: string };

/** What models were paid, added up by the hour. It refers to no other table, and so outlives retention and `down`. */
export class LedgerStore {
  /** Hears of each addition. */
  onAdd?: (payer: Payer, model: string, usage: Usage) => void;

  constructor(private readonly db: Database) {}

  add(payer: Payer, model: string, usage: Usage, at: number = Date.now()): void {
    const key = { ...payer, model, day: dayOf(at), hour: Math.floor(at / HOUR) };
    const before = this.db.get<{ usage: string }>(
      `SELECT usage FROM ledger WHERE project = :project AND day = :day AND agent = :agent AND hour = :hour
        AND job = :job AND run = :run AND workflow = :workflow AND model = :model`,
      key,
    );
    const sum = addUsage(before && JSON.parse(before.usage), usage);
    this.db.run(
      "INSERT OR REPLACE INTO ledger VALUES (:project, :day, :agent, :hour, :job, :run, :workflow, :model, :counted, :usage)",
      { ...key, counted: countedUsd(sum), usage: JSON.stringify(sum) },
    );
    this.onAdd?.(payer, model, usage);
  }

  /** From the start of the hour that `at` is in. */
  since(at: number): LedgerEntry[] {
    const sql = "SELECT project, agent, workflow, model, day, usage FROM ledger WHERE hour >= ?";
    return this.db.all<Row>(sql, Math.floor(at / HOUR)).map((row) => ({ ...row, usage: JSON.parse(row.usage) }));
  }

  /** What a day counts as against a cap. */
  countedOn(project: string, day: string, cap: DayCap): number {
    const sql = "SELECT agent, total(counted) AS usd FROM ledger WHERE project = ? AND day = ? GROUP BY agent";
    const rows = this.db.all<{ agent: string; usd: number }>(sql, project, day);
    return rows.reduce((sum, { agent, usd }) => (covers(cap, agent) ? addUsd(sum, usd) : sum), 0);
  }

  /** A job's own spending, and that of the runs which its run resumes. Naming another run can only add to it. */
  countedFor(payer: Payer): number {
    const sql = `SELECT
      (SELECT total(counted) FROM ledger INDEXED BY ledger_by_job WHERE job = :job AND job != '') +
      (SELECT total(counted) FROM ledger INDEXED BY ledger_by_run WHERE run = :run AND run != ''
        AND project = :project AND agent = :agent AND (job != :job OR job = '')) AS usd`;
    return addUsd(this.db.get<{ usd: number }>(sql, payer)?.usd);
  }

  /** What all of a subject's jobs have spent. */
  countedForSubject(subjectId: string): number {
    const sql = `SELECT total(counted) AS usd FROM subject_jobs CROSS JOIN ledger INDEXED BY ledger_by_job ON job = job_id
      WHERE subject_id = ?`;
    return addUsd(this.db.get<{ usd: number }>(sql, subjectId)?.usd);
  }

  /** What the jobs of one invoke or firing have spent, in all of an agent's repositories. */
  countedForBatch(batch: string): number {
    const sql =
      "SELECT total(counted) AS usd FROM jobs CROSS JOIN ledger INDEXED BY ledger_by_job ON job = id WHERE batch = ?";
    return addUsd(this.db.get<{ usd: number }>(sql, batch)?.usd);
  }

  usageOf(job: string): Usage | undefined {
    const rows = this.db.all<{ usage: string }>("SELECT usage FROM ledger WHERE job = ?", job);
    return rows.reduce<Usage | undefined>((sum, { usage }) => addUsage(sum, JSON.parse(usage)), undefined);
  }

  /** The cap that a person gave in the place of `per_run`. `holder` is a job or, on a worker, a run. */
  givenCap(holder: string): number | undefined {
    return this.db.get<{ usd: number }>("SELECT usd FROM given_caps WHERE holder = ?", holder)?.usd;
  }

  giveCap(holder: string, usd: number | undefined): void {
    if (usd !== undefined) this.db.run("INSERT OR REPLACE INTO given_caps VALUES (?, ?)", holder, usd);
  }
}
