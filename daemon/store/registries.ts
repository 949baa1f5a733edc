import type { Database } from "./database.js";

/** The hosts from which each agent's package managers fetch, as they were asked at one revision. */
export class RegistryStore {
  constructor(private readonly db: Database) {}

  of(project: string, agent: string): { revision: number; hosts: string[] } | undefined {
    const sql = "SELECT revision, hosts FROM registries WHERE project = ? AND agent = ?";
    const row = this.db.get<{ revision: number; hosts: string }>(sql, project, agent);
    return row && { revision: row.revision, hosts: JSON.parse(row.hosts) };
  }

  save(project: string, agent: string, revision: number, hosts: string[]): void {
    this.db.run(
      "INSERT OR REPLACE INTO registries VALUES (?, ?, ?, ?)",
      project,
      agent,
      revision,
      JSON.stringify(hosts),
    );
  }
}
