import type { StateEntry } from "../../guest/workflow/index.js";
import type { Database } from "./database.js";

export interface StateKey {
  project: string;
  agent: string;
  key: string;
  /** The id of a job under `--mock`. It reads what real jobs wrote, and what it writes only it can read. */
  rehearsal?: string;
}

const MATCHES = "project = :project AND agent = :agent AND key = :key";

/** What scheduler scripts keep in `scheduler.state`. Values are JSON text. */
export class StateStore {
  constructor(private readonly db: Database) {}

  get(key: StateKey): string | undefined {
    const sql = "SELECT value FROM rehearsal_state WHERE job_id = :rehearsal AND key = :key";
    const own = key.rehearsal && this.db.get<{ value: string | null }>(sql, key);
    if (own) return own.value ?? undefined;
    return this.db.get<{ value: string }>(`SELECT value FROM script_state WHERE ${MATCHES}`, key)?.value;
  }

  /** With the run that wrote it, if one did. */
  entry(key: StateKey): StateEntry {
    const row = this.db.get<{ writer: string; before: string | null }>(
      `SELECT writer, before FROM run_state WHERE ${MATCHES}`,
      key,
    );
    return { value: this.get(key), writer: row?.writer, before: row?.before ?? undefined };
  }

  setEntry(key: StateKey, { value, writer, before }: StateEntry): void {
    this.set(key, value);
    this.db.run("INSERT INTO run_state VALUES (:project, :agent, :key, :writer, :before)", { ...key, writer, before });
  }

  /** No value deletes the key. */
  set(key: StateKey, value: string | undefined): void {
    if (!key.rehearsal) this.db.run(`DELETE FROM run_state WHERE ${MATCHES}`, key);
    if (key.rehearsal)
      this.db.run("INSERT OR REPLACE INTO rehearsal_state VALUES (:rehearsal, :key, :value)", { ...key, value });
    else if (value === undefined) this.db.run(`DELETE FROM script_state WHERE ${MATCHES}`, key);
    else this.db.run("INSERT OR REPLACE INTO script_state VALUES (:project, :agent, :key, :value)", { ...key, value });
  }
}
