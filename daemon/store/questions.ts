import type { Database } from "./database.js";

export interface QuestionRow {
  id: number;
  job_id: string;
  /** What it is about: a call's identity, or a commit. */
  key: string;
  /** A hash of all that the person is shown, before masking. */
  digest: string;
  text: string;
  detail: string | null;
  /** JSON text. */
  choices: string;
  /** The answer when its time is up. */
  fallback: string | null;
  /** The secret in the link that answers it. */
  link: string;
  asked_at: number;
  expires_at: number | null;
  closed_at: number | null;
  outcome: "answered" | "expired" | "withdrawn" | null;
  answer: string | null;
  answered_by: string | null;
  /** What they said beside their choice. */
  words: string | null;
}

export interface Answered {
  id: number;
  choice: string | null;
  by: string;
  words: string;
}

const ANSWERED = `SELECT id, answer AS choice, coalesce(answered_by, 'a person') AS "by", coalesce(words, '') AS words FROM questions`;

/** A question, with one of the calls that asked it. A resume asks the same one again, as another call. */
export type AskedQuestion = QuestionRow & {
  run_id: string;
  call: number;
  project: string;
  agent: string;
  batch: string | null;
};

const ASKED = `SELECT questions.*, run_id, call, project, agent, batch FROM questions
  JOIN question_askers ON question_id = questions.id JOIN jobs ON jobs.id = job_id`;

export class QuestionStore {
  constructor(private readonly db: Database) {}

  add(row: Omit<QuestionRow, "id" | "closed_at" | "outcome" | "answer" | "answered_by" | "words">): QuestionRow {
    const sql = `INSERT INTO questions VALUES (NULL, :job_id, :key, :digest, :text, :detail, :choices, :fallback, :link,
      :asked_at, :expires_at, NULL, NULL, NULL, NULL, NULL) RETURNING *`;
    return this.db.get(sql, row) as QuestionRow;
  }

  addAsker(id: number, runId: string, call: number): void {
    this.db.run("INSERT OR IGNORE INTO question_askers VALUES (?, ?, ?)", id, runId, call);
  }

  close(id: number, outcome: QuestionRow["outcome"], answer: string | null): void {
    const sql = "UPDATE questions SET closed_at = ?, outcome = ?, answer = ? WHERE id = ? AND closed_at IS NULL";
    this.db.run(sql, Date.now(), outcome, answer, id);
  }

  /** Call this before it is closed. */
  noteRemarks(id: number, by: string, words: string | undefined): void {
    this.db.run("UPDATE questions SET answered_by = ?, words = ? WHERE id = ? AND closed_at IS NULL", by, words, id);
  }

  answerTo(id: number): Answered {
    return this.db.get(`${ANSWERED} WHERE id = ?`, id) as Answered;
  }

  noteDeclined(jobId: string, commit: string, id: number): void {
    this.db.durably(() => this.db.run("INSERT OR IGNORE INTO declines VALUES (?, ?, ?)", jobId, commit, id));
  }

  /** Returns the answer by which a job's change was declined: this one, or else any. */
  declined(jobId: string, commit?: string): Answered | undefined {
    const sql = `${ANSWERED} JOIN declines ON question_id = id WHERE declines.job_id = ? AND commit_id = coalesce(?, commit_id)`;
    return this.db.get(`${sql} ORDER BY id DESC`, jobId, commit);
  }

  withdrawAll(jobId: string): void {
    this.db.run(
      "UPDATE questions SET closed_at = ?, outcome = 'withdrawn' WHERE job_id = ? AND closed_at IS NULL",
      Date.now(),
      jobId,
    );
  }

  outcomeOf(id: number): Pick<QuestionRow, "outcome" | "answer"> | undefined {
    return this.db.get("SELECT outcome, answer FROM questions WHERE id = ?", id);
  }

  /** Finds one by its id, or by its own secret. */
  find(key: number | string): AskedQuestion | undefined {
    const column = typeof key === "number" ? "questions.id" : "link";
    return this.db.get(`${ASKED} WHERE ${column} = ? ORDER BY question_askers.rowid DESC`, key);
  }

  /** Newest first. */
  ofCall(project: string, runId: string, call: number): AskedQuestion[] {
    return this.db.all(
      `${ASKED} WHERE run_id = ? AND call = ? AND +project = ? ORDER BY questions.id DESC`,
      runId,
      call,
      project,
    );
  }

  /** Newest first. */
  alike(project: string, agent: string, digest: string): AskedQuestion[] {
    const sql = `${ASKED} WHERE digest = ? AND +project = ? AND +agent = ? ORDER BY questions.id DESC`;
    return this.db.all(sql, digest, project, agent);
  }

  /** Those that a run asked, or else all, each as its latest call asked it. Newest first. */
  open(runId?: string): AskedQuestion[] {
    const sql = `SELECT questions.*, run_id, call, project, agent, batch, max(question_askers.rowid)
      FROM questions INDEXED BY questions_open CROSS JOIN question_askers ON question_id = questions.id CROSS JOIN jobs ON jobs.id = job_id
      WHERE closed_at IS NULL AND (:runId IS NULL OR run_id = :runId) GROUP BY questions.id ORDER BY questions.id DESC`;
    return this.db.all(sql, { runId });
  }

  openCount(jobId: string): number {
    const sql = "SELECT count(*) AS count FROM questions WHERE job_id = ? AND closed_at IS NULL";
    return this.db.get<{ count: number }>(sql, jobId)?.count ?? 0;
  }

  overdue(now: number): QuestionRow[] {
    return this.db.all("SELECT * FROM questions WHERE closed_at IS NULL AND expires_at <= ?", now);
  }
}
