import { chmodSync, existsSync, renameSync, rmSync } from "node:fs";
import Sqlite from "better-sqlite3";
import { codeOf, EXIT, messageOf, UserError } from "../../guest/support/index.js";
import { MIGRATIONS } from "./migrations.js";

const copyOf = (path: string, version: number): string => `${path}.v${version}`;

/** Keeps a database as it was before a migration. Projects' keys stay out of it, since `down` must be the end of them. */
export function keepCopy(sqlite: Sqlite.Database, path: string, version: number): void {
  const partial = `${copyOf(path, version)}.partial`;
  rmSync(partial, { force: true });
  try {
    sqlite.prepare("VACUUM INTO ?").run(partial);
    chmodSync(partial, 0o600);
    new Sqlite(partial).exec("PRAGMA secure_delete = ON; UPDATE projects SET credentials = '{}'").close();
    renameSync(partial, copyOf(path, version));
  } finally {
    rmSync(partial, { force: true });
  }
}

/** If SQLite's error means that the file is damaged, one that says so, with the way back. It is one line, as the log's last. */
export function damageTo(path: string, error: unknown): UserError | undefined {
  if (!/^SQLITE_(CORRUPT|NOTADB)/.test(codeOf(error) ?? "")) return undefined;
  const copy = MIGRATIONS.map((_, version) => copyOf(path, version)).findLast(existsSync);
  const restore = copy
    ? `copy ${copy} (from before the last upgrade) or a backup to its place`
    : "put a backup in its place if you have one";
  return new UserError(
    `${path} is damaged (${messageOf(error)}). Run "agent-compose daemon stop", move it away with its -wal and -shm files, ${restore}, and run "agent-compose up" for each project. Runs and workspaces are not in it, and stay`,
    EXIT.failed,
  );
}
