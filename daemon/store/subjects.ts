import * as z from "zod";
import type { Database } from "./database.js";
import type { JobRow } from "./jobs.js";

const handled = z.object({
  /** The keys of the news that a job has been given. */
  seen: z.array(z.string()).default([]),
  /** Those of the latest job. They go to the next too, if it fails or is replaced. */
  owed: z.array(z.string()).default([]),
  /** The issue as it was taken, and under which giving of the label. */
  text: z.object({ title: z.string(), body: z.string(), label: z.string() }).optional(),
  edits: z.number().default(0),
  /** How many jobs in a row were for a failed check or a conflict. */
  repairs: z.number().default(0),
  /** The pull request's head when the latest job began. */
  head: z.string().optional(),
});
export type Handled = z.output<typeof handled>;
export const handledIn = (text: string = "{}"): Handled => handled.parse(JSON.parse(text));

/** `head` is the commit of the pull request on which it was made. */
const unpublished = z.object({ base: z.string(), commit: z.string(), head: z.string().optional() });
export type Unpublished = z.output<typeof unpublished>;
export const unpublishedOf = (row: SubjectRow | undefined): Unpublished | undefined =>
  row?.unpublished ? unpublished.parse(JSON.parse(row.unpublished)) : undefined;

const jobSubject = z.object({
  id: z.string(),
  on: z.enum(["issue", "pull"]),
  number: z.number(),
  url: z.string(),
  /** The commit that the job's workspace is made from, if that is not the source's own. */
  checkout: z.string().optional(),
  /** That commit is a change that was never published. */
  isUnpublished: z.boolean().optional(),
  isStrangers: z.boolean().optional(),
  pull: z.object({ number: z.number(), branch: z.string(), head: z.string(), base: z.string() }).optional(),
});
/** What a job knows of its subject. */
export type JobSubject = z.output<typeof jobSubject>;
export const subjectOfJob = ({ subject }: { subject?: string | null }): JobSubject | undefined =>
  subject ? jobSubject.parse(JSON.parse(subject)) : undefined;

/** An issue or a pull request that an agent looks after. */
export interface SubjectRow {
  id: string;
  project: string;
  agent: string;
  trigger_id: string;
  repository: string;
  number: number;
  url: string;
  title: string;
  /** The number of an issue's pull request. */
  pull: number | null;
  /** JSON text. */
  handled: string;
  /** JSON text. */
  unpublished: string | null;
  /** JSON text: a hash of each comment that the daemon has written on it, by its name. */
  told: string;
  /** Where it stands, and why it waits, in words. */
  standing: string;
  is_ended: number;
  is_merged: number;
}

/** One trigger's watch of a forge. */
export interface WatchRow {
  project: string;
  agent: string;
  trigger_id: string;
  since: number;
  failing_since: number | null;
  error: string | null;
}

export type WatchKey = Pick<WatchRow, "project" | "agent" | "trigger_id">;
const OF_WATCH = "project = :project AND agent = :agent AND trigger_id = :trigger_id";

export class SubjectStore {
  constructor(private readonly db: Database) {}

  get(id: string): SubjectRow | undefined {
    return this.db.get("SELECT * FROM subjects WHERE id = ?", id);
  }

  /** Those that have not ended, by their number. */
  of(watch: WatchKey): SubjectRow[] {
    return this.db.all(`SELECT * FROM subjects WHERE ${OF_WATCH} AND NOT is_ended ORDER BY number`, watch);
  }

  add(row: Pick<SubjectRow, keyof WatchKey | "id" | "repository" | "number" | "url" | "title">): SubjectRow {
    const sql = `INSERT INTO subjects (id, project, agent, trigger_id, repository, number, url, title)
      VALUES (:id, :project, :agent, :trigger_id, :repository, :number, :url, :title) RETURNING *`;
    return this.db.get(sql, row) as SubjectRow;
  }

  update(id: string, changes: Partial<SubjectRow>): void {
    const assignments = Object.keys(changes).map((name) => `${name} = :${name}`);
    if (assignments.length > 0) this.db.run(`UPDATE subjects SET ${assignments} WHERE id = :id`, { ...changes, id });
  }

  addJob(id: string, jobId: string): void {
    this.db.run("INSERT INTO subject_jobs VALUES (?, ?)", jobId, id);
  }

  /** Returns its open job, or else its latest. */
  jobOf(id: string): JobRow | undefined {
    const sql = `SELECT jobs.* FROM subject_jobs JOIN jobs ON jobs.id = job_id WHERE subject_id = ?
      ORDER BY completed_at IS NULL DESC, subject_jobs.rowid DESC`;
    return this.db.get(sql, id);
  }

  jobCount(id: string): number {
    return this.db.get<{ n: number }>("SELECT count(*) AS n FROM subject_jobs WHERE subject_id = ?", id)?.n ?? 0;
  }

  /** Counts a trigger's other subjects that have an open job or pull request. */
  busyCount(watch: WatchKey, except: string): number {
    const sql = `SELECT count(*) AS n FROM subjects WHERE ${OF_WATCH} AND NOT is_ended AND id != :except
      AND (pull IS NOT NULL OR EXISTS (
        SELECT 1 FROM subject_jobs JOIN jobs ON jobs.id = job_id WHERE subject_id = subjects.id AND completed_at IS NULL))`;
    return this.db.get<{ n: number }>(sql, { ...watch, except })?.n ?? 0;
  }

  watchOf(key: WatchKey): WatchRow | undefined {
    return this.db.get(`SELECT * FROM watches WHERE ${OF_WATCH}`, key);
  }

  watches(): WatchRow[] {
    return this.db.all("SELECT * FROM watches");
  }

  saveWatch(row: WatchRow): void {
    const sql = "INSERT OR REPLACE INTO watches VALUES (:project, :agent, :trigger_id, :since, :failing_since, :error)";
    this.db.run(sql, row);
  }

  dropWatch(key: WatchKey): void {
    this.db.run(`DELETE FROM watches WHERE ${OF_WATCH}`, key);
  }
}
