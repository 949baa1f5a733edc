import type { Database } from "./database.js";

/** A message on its way to one channel. */
export interface OutboxRow {
  id: number;
  message_id: string;
  project: string;
  /** A hash of the channel's address, which is itself a secret. */
  channel: string;
  /** Where that channel stood in the project's list. */
  place: number;
  /** JSON text. */
  message: string;
  created_at: number;
  due_at: number;
  attempts: number;
  /** The service objected to this message, which need not hold up the next. */
  refused: number;
  error: string | null;
  /** When it was sent, or given up. */
  done_at: number | null;
}

/** Something that keeps going wrong, and that people have been told of. */
export interface TroubleRow {
  project: string;
  subject: string;
  cause: string;
  message_id: string;
  count: number;
  first_at: number;
  last_at: number;
  told_at: number;
}

export class OutboxStore {
  constructor(private readonly db: Database) {}

  /** A message is kept once for each channel. */
  add(row: Pick<OutboxRow, "message_id" | "project" | "channel" | "place" | "message">): void {
    this.db.run(
      `INSERT OR IGNORE INTO outbox (message_id, project, channel, place, message, created_at, due_at)
       VALUES (:message_id, :project, :channel, :place, :message, :now, :now)`,
      { ...row, now: Date.now() },
    );
  }

  /** Changes a message where it has not been sent yet. */
  rewrite(messageId: string, message: string): void {
    this.db.run("UPDATE outbox SET message = ? WHERE message_id = ? AND done_at IS NULL", message, messageId);
  }

  /** Returns false if the row would then repeat another. */
  update(id: number, changes: Partial<OutboxRow>): boolean {
    const assignments = Object.keys(changes).map((name) => `${name} = :${name}`);
    return this.db.run(`UPDATE OR IGNORE outbox SET ${assignments} WHERE id = :id`, { ...changes, id }) > 0;
  }

  /** The next message of each channel, due or not. */
  heads(now: number): OutboxRow[] {
    const sql = `SELECT * FROM outbox WHERE id IN (SELECT min(id) FROM outbox INDEXED BY outbox_pending
      WHERE done_at IS NULL AND (NOT refused OR due_at <= ?) GROUP BY project, channel)`;
    return this.db.all(sql, now);
  }

  /** For each of a project's channels that has some: how many messages wait, and the last error. */
  backlog(project: string): { channel: string; count: number; error: string | null }[] {
    const sql = `SELECT channel, count(*) AS count, max(error) AS error FROM outbox INDEXED BY outbox_pending
      WHERE project = ? AND done_at IS NULL GROUP BY channel`;
    return this.db.all(sql, project);
  }

  forget(before: number): void {
    this.db.run("DELETE FROM outbox WHERE done_at < ?", before);
    this.db.run("DELETE FROM troubles WHERE last_at < ?", before);
  }

  trouble(key: Pick<TroubleRow, "project" | "subject" | "cause">): TroubleRow | undefined {
    return this.db.get(
      "SELECT * FROM troubles WHERE project = :project AND subject = :subject AND cause = :cause",
      key,
    );
  }

  saveTrouble(row: TroubleRow): void {
    this.db.run(
      "INSERT OR REPLACE INTO troubles VALUES (:project, :subject, :cause, :message_id, :count, :first_at, :last_at, :told_at)",
      row,
    );
  }

  /** Returns those that there were. */
  clearTroubles(project: string, subject: string): TroubleRow[] {
    return this.db.all("DELETE FROM troubles WHERE project = ? AND subject = ? RETURNING *", project, subject);
  }
}
