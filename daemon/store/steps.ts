import type { Database } from "./database.js";

/** This is `lasting` for an `.async` call. */
export const BESIDE_OTHERS = 2;

/** One `scheduler.*` step of a job, kept until the job ends so that its script can be replayed. */
export interface StepRow {
  job_id: string;
  /** Counts from 1. */
  seq: number;
  /** A hash of its name and arguments. */
  signature: string;
  /** JSON text: what the script's clock read since the step before. */
  clock: string;
  /** It does its work outside the store, and so takes time. One that a retry has yet to reach again does not count. */
  lasting: number;
  /** JSON text: how far it has come. */
  note: string;
  /** JSON text, or `null` while it is in flight. */
  answer: string | null;
  failed: number;
}

export class StepStore {
  constructor(private readonly db: Database) {}

  get(jobId: string, seq: number): StepRow | undefined {
    return this.db.get("SELECT * FROM job_calls WHERE job_id = ? AND seq = ?", jobId, seq);
  }

  clockOf(jobId: string, seq: number): string | undefined {
    return this.db.get<StepRow>("SELECT clock FROM job_calls WHERE job_id = ? AND seq = ?", jobId, seq)?.clock;
  }

  inFlight(jobId: string): StepRow | undefined {
    return this.db.get("SELECT * FROM job_calls WHERE job_id = ? AND answer IS NULL AND lasting", jobId);
  }

  /** With those that a retry never reached again. */
  lastingFrom(jobId: string, seq: number): StepRow[] {
    return this.db.all(
      "SELECT * FROM job_calls WHERE job_id = ? AND seq >= ? AND (lasting OR answer IS NULL)",
      jobId,
      seq,
    );
  }

  /** Where a retry starts: the last lasting step that failed, or else the last lasting step. */
  toRetry(jobId: string): StepRow | undefined {
    const sql = "SELECT * FROM job_calls WHERE job_id = ? AND lasting ORDER BY failed OR answer IS NULL DESC, seq DESC";
    return this.db.get(sql, jobId);
  }

  begin(call: Pick<StepRow, "job_id" | "seq" | "signature" | "clock" | "lasting">): void {
    this.db.run(
      `INSERT INTO job_calls (job_id, seq, signature, clock, lasting) VALUES (:job_id, :seq, :signature, :clock, :lasting)
       ON CONFLICT DO UPDATE SET clock = :clock, lasting = :lasting`,
      call,
    );
  }

  saveNote(jobId: string, seq: number, note: string): void {
    this.db.run("UPDATE job_calls SET note = ? WHERE job_id = ? AND seq = ?", note, jobId, seq);
  }

  saveAnswer(jobId: string, seq: number, answer: string | null, failed: boolean): void {
    const sql = "UPDATE job_calls SET answer = ?, failed = ? WHERE job_id = ? AND seq = ?";
    this.db.run(sql, answer, Number(failed), jobId, seq);
  }

  /** Of the steps that ran side by side with this one, those that succeeded stand. All that came after them is dropped. */
  rewindTogether(jobId: string, seq: number): void {
    const others = "FROM job_calls WHERE job_id = :jobId AND lasting != :beside";
    const given = { jobId, seq, beside: BESIDE_OTHERS };
    this.db.run(
      `DELETE FROM job_calls WHERE job_id = :jobId AND seq >= (SELECT min(seq) ${others} AND seq > :seq)`,
      given,
    );
    this.db.run(
      `UPDATE job_calls SET answer = NULL, note = '{}', failed = 0 WHERE job_id = :jobId AND (failed OR answer IS NULL)
      AND seq > (SELECT coalesce(max(seq), 0) ${others})`,
      given,
    );
  }

  dropAfter(jobId: string, seq: number): void {
    this.db.run("DELETE FROM job_calls WHERE job_id = ? AND seq > ?", jobId, seq);
  }
}
