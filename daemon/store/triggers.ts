import type { Database } from "./database.js";

export interface TriggerKey {
  project: string;
  agent: string;
  id: string;
}

export interface TriggerRow extends TriggerKey {
  /** What `next_due` was worked out from. */
  schedule: string;
  /** `null` when it is not armed. */
  next_due: number | null;
  last_fired_at: number | null;
}

export class TriggerStore {
  constructor(private readonly db: Database) {}

  of(project: string): TriggerRow[] {
    return this.db.all("SELECT * FROM triggers WHERE project = ?", project);
  }

  due(now: number): (TriggerRow & { next_due: number })[] {
    return this.db.all("SELECT * FROM triggers WHERE next_due <= ? ORDER BY next_due", now);
  }

  armed(): (TriggerRow & { next_due: number })[] {
    return this.due(Number.MAX_SAFE_INTEGER);
  }

  replace(project: string, rows: TriggerRow[]): void {
    this.db.run("DELETE FROM triggers WHERE project = ?", project);
    for (const row of rows) this.save(row);
  }

  save(row: TriggerRow): void {
    this.db.run(
      "INSERT OR REPLACE INTO triggers VALUES (:project, :agent, :id, :schedule, :next_due, :last_fired_at)",
      row,
    );
  }

  disarm(project: string): void {
    this.db.run("UPDATE triggers SET next_due = NULL WHERE project = ?", project);
  }
}
