import type { Database } from "./database.js";

export interface StateKey {
  project: string;
  agent: string;
  key: string;
}

const MATCHES = "project = :project AND agent = :agent AND key = :key";

/** What scheduler scripts keep in `scheduler.state`. Values are JSON text. */
export class StateStore {
  constructor(private readonly db: Database) {}

  get(key: StateKey): string | undefined {
    return this.db.get<{ value: string }>(`SELECT value FROM script_state WHERE ${MATCHES}`, key)?.value;
  }

  /** No value deletes the key. */
  set(key: StateKey, value: string | undefined): void {
    if (value === undefined) this.db.run(`DELETE FROM script_state WHERE ${MATCHES}`, key);
    else this.db.run("INSERT OR REPLACE INTO script_state VALUES (:project, :agent, :key, :value)", { ...key, value });
  }
}
