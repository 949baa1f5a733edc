import { canonicalJson, didYouMean, sha256, UserError } from "../../guest/support/index.js";
import type { Credentials } from "../compose/credentials.js";
import type { Definition, Deployment } from "../compose/deployment.js";
import { notAProvider } from "../compose/find.js";
import { idOf } from "../support/ids.js";
import type { Database } from "./database.js";

const MIN_ID_PREFIX = 12;

export function hashOf(definition: Definition): string {
  return sha256(canonicalJson(definition));
}

export class ProjectStore {
  private readonly cache = new Map<string, Deployment>();

  constructor(private readonly db: Database) {}

  /** The latest revision, of a project that is down too. */
  find(name: string): Deployment | undefined {
    const cached = this.cache.get(name);
    if (cached) return cached;
    const deployment = this.at(name);
    if (deployment) this.cache.set(name, deployment);
    return deployment;
  }

  /** A revision, by default the latest. */
  at(name: string, revision?: number): Deployment | undefined {
    const row = this.db.get<{ revision: number; hash: string; definition: string; removed_at: number | null }>(
      `SELECT r.revision, hash, definition, removed_at FROM projects p
       JOIN revisions r ON r.project = p.name AND r.revision = coalesce(?, p.revision) WHERE name = ?`,
      revision,
      name,
    );
    if (!row) return undefined;
    return {
      ...JSON.parse(row.definition),
      name,
      revision: row.revision,
      hash: row.hash,
      removed: row.removed_at !== null,
    };
  }

  /** Those that are up. */
  allActive(): Deployment[] {
    return this.names()
      .map((name) => this.known(name))
      .filter(({ removed }) => !removed);
  }

  times(name: string): { created_at: number; updated_at: number; removed_at: number | null } | undefined {
    return this.db.get("SELECT created_at, updated_at, removed_at FROM projects WHERE name = ?", name);
  }

  /** A project that has been up at some time, by its name or its id. */
  known(name: string): Deployment {
    const hasId = (one: string): boolean => name.length >= MIN_ID_PREFIX && idOf("project", one).startsWith(name);
    const deployment = this.find(name) ?? this.find(this.names().find(hasId) ?? "");
    if (deployment) return deployment;
    throw new UserError(
      `the project ${name} is not deployed: run "agent-compose up".${didYouMean(name, this.names())}${notAProvider(name)}`,
    );
  }

  active(name: string): Deployment {
    const deployment = this.known(name);
    if (deployment.removed) throw new UserError(`the project ${name} is down: run "agent-compose up"`);
    return deployment;
  }

  names(): string[] {
    return this.db.all<{ name: string }>("SELECT name FROM projects ORDER BY name").map(({ name }) => name);
  }

  credentials(name: string): Credentials {
    return JSON.parse(
      this.db.get<{ credentials: string }>("SELECT credentials FROM projects WHERE name = ?", name)?.credentials ??
        "{}",
    );
  }

  /** An unchanged definition keeps its revision. */
  save(definition: Definition, credentials: Credentials): void {
    const { name } = definition.spec;
    const before = this.find(name);
    const hash = hashOf(definition);
    const revision = (before?.revision ?? 0) + Number(before?.hash !== hash);
    this.cache.delete(name);
    this.db.run(
      `INSERT INTO projects VALUES (:name, :revision, :credentials, :now, :now, NULL)
       ON CONFLICT DO UPDATE SET revision = :revision, credentials = :credentials, updated_at = :now, removed_at = NULL`,
      { name, revision, credentials: JSON.stringify(credentials), now: Date.now() },
    );
    this.db.run(
      "INSERT OR IGNORE INTO revisions VALUES (?, ?, ?, ?)",
      name,
      revision,
      hash,
      JSON.stringify(definition),
    );
  }

  /** Its history stays, and its keys go. */
  markRemoved(name: string): void {
    this.cache.delete(name);
    this.db.run(
      "UPDATE projects SET removed_at = coalesce(removed_at, ?), credentials = '{}' WHERE name = ?",
      Date.now(),
      name,
    );
  }
}
