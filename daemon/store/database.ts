import Sqlite from "better-sqlite3";
import { codeOf, EXIT, messageOf, UserError } from "../../guest/support/index.js";
import { MIGRATIONS } from "./migrations.js";
import { damageTo, keepCopy } from "./recovery.js";

type Parameters = unknown[];

/** SQLite, migrated to this release's schema, with each statement prepared once. */
export class Database {
  private readonly sqlite: Sqlite.Database;
  private readonly statements = new Map<string, Sqlite.Statement>();

  constructor(private readonly path: string) {
    try {
      this.sqlite = new Sqlite(path);
      const version = this.sqlite.pragma("user_version", { simple: true }) as number;
      if (version > MIGRATIONS.length)
        throw new Error(`it has format version ${version}, which needs a newer agent-compose`);
      this.sqlite.exec(
        "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; PRAGMA foreign_keys = ON; PRAGMA secure_delete = ON",
      );
      if (version > 0 && version < MIGRATIONS.length) keepCopy(this.sqlite, path, version);
      this.transaction(() => {
        for (const migration of MIGRATIONS.slice(version)) this.sqlite.exec(migration);
        this.sqlite.pragma(`user_version = ${MIGRATIONS.length}`);
      });
    } catch (error) {
      throw damageTo(path, error) ?? new UserError(`cannot open ${path}: ${messageOf(error)}`, EXIT.failed);
    }
  }

  /** Returns how many rows changed. */
  run(sql: string, ...parameters: Parameters): number {
    return this.using(sql, (statement) => statement.run(...parameters).changes);
  }

  get<Row>(sql: string, ...parameters: Parameters): Row | undefined {
    return this.using(sql, (statement) => statement.get(...parameters)) as Row | undefined;
  }

  all<Row>(sql: string, ...parameters: Parameters): Row[] {
    return this.using(sql, (statement) => statement.all(...parameters)) as Row[];
  }

  transaction<T>(work: () => T): T {
    return this.sqlite.transaction(work)();
  }

  /** A transaction that outlives a power cut too. Others outlive a crash of the daemon, and cost no sync. */
  durably<T>(work: () => T): T {
    this.sqlite.pragma("synchronous = FULL");
    try {
      return this.transaction(work);
    } finally {
      this.sqlite.pragma("synchronous = NORMAL");
    }
  }

  close(): void {
    this.sqlite.close();
  }

  private using<T>(sql: string, use: (statement: Sqlite.Statement) => T): T {
    try {
      const statement = this.statements.get(sql) ?? this.sqlite.prepare(sql);
      this.statements.set(sql, statement);
      return use(statement);
    } catch (error) {
      throw damageTo(this.path, error) ?? error;
    }
  }
}

/** Takes a lock that the system lets go of when this process ends, however it ends. Returns nothing if it is held. */
export function takeLock(path: string): { close(): void } | undefined {
  const lock = new Sqlite(path, { timeout: 0 });
  try {
    return lock.exec("PRAGMA journal_mode = OFF; BEGIN EXCLUSIVE");
  } catch (error) {
    lock.close();
    if (codeOf(error) === "SQLITE_BUSY") return undefined;
    throw error;
  }
}
