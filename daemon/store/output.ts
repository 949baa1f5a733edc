import type { Database } from "./database.js";

/** A piece of a job's transcript: what a command or an agent was asked, or what it printed. */
export interface OutputPiece {
  stream: "prompt" | "stdout" | "stderr";
  text: string;
  sandbox_id: string;
}

const PAGE = 200;

export class OutputStore {
  constructor(private readonly db: Database) {}

  /** A piece is kept once under its `key`, however often a command is followed from its start. */
  add(jobId: string, key: string, { stream, text, sandbox_id }: OutputPiece): void {
    this.db.run("INSERT OR IGNORE INTO job_output VALUES (NULL, ?, ?, ?, ?, ?)", jobId, key, sandbox_id, stream, text);
  }

  /** A page at a time, so that a long transcript is never in memory at once. */
  *after(jobId: string, afterId: number = 0): Generator<OutputPiece & { id: number }> {
    const sql = `SELECT id, stream, text, sandbox_id FROM job_output WHERE job_id = ? AND id > ? ORDER BY id LIMIT ${PAGE}`;
    for (let last: number | undefined = afterId; last !== undefined; ) {
      const page: (OutputPiece & { id: number })[] = this.db.all(sql, jobId, last);
      yield* page;
      last = page[PAGE - 1]?.id;
    }
  }
}
