import { mkdtempSync, readFileSync, rmSync, statSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import Sqlite from "better-sqlite3";
import { expect, onTestFinished, test } from "vitest";
import { MIGRATIONS } from "./migrations.js";
import { Store } from "./store.js";

/** A database of version 1, with one project. */
function older() {
  const dir = mkdtempSync(join(tmpdir(), "ac-db-"));
  onTestFinished(() => rmSync(dir, { recursive: true }));
  const path = join(dir, "state.db");
  new Sqlite(path)
    .exec(
      `${MIGRATIONS[0]}; INSERT INTO projects VALUES ('p', 1, '{"KEY": "made-up-key"}', 0, 0, NULL); PRAGMA user_version = 1`,
    )
    .close();
  return path;
}

test("a copy from before a migration is kept, with no keys in it", () => {
  const path = older();
  const store = new Store(path);
  expect(store.projects.credentials("p")).toEqual({ KEY: "made-up-key" });
  store.db.close();
  const copy = new Sqlite(`${path}.v1`);
  expect([
    copy.pragma("user_version", { simple: true }),
    copy.prepare("SELECT name FROM projects").pluck().all(),
  ]).toEqual([1, ["p"]]);
  copy.close();
  expect([readFileSync(`${path}.v1`).includes("made-up-key"), statSync(`${path}.v1`).mode & 0o777]).toEqual([
    false,
    0o600,
  ]);
});

test.each([
  ["at its start", (bytes) => bytes.fill(7, 0, 100)],
  ["in a table", (bytes) => bytes.fill(7, 4096, 3 * 4096)],
  ["by being cut short", (bytes) => bytes.subarray(0, 10_000)],
])("a database that is damaged %s is named, with the way back", (_where, damage) => {
  const path = older();
  new Store(path).db.close();
  writeFileSync(path, damage(readFileSync(path)));
  expect(() => new Store(path).projects.names()).toThrow(new RegExp(`^${path} is damaged .* copy ${path}.v1`));
});

test("a job of version 2 keeps its wait, and its order's flags become words", () => {
  const path = older();
  const order = {
    runId: "r",
    args: { a: null },
    options: {},
    resume: { runId: "q", reuseAll: true, latest: true, dryRun: true },
  };
  const sqlite = new Sqlite(path).exec(`${MIGRATIONS[1]}; PRAGMA user_version = 2`);
  const columns =
    "id, project, agent, revision, kind, source, mock, status, attempt, started_at, waiting_for, set_aside, run_order";
  sqlite
    .prepare(
      `INSERT INTO jobs (${columns}) VALUES ('j', 'p', 'a', 1, 'workflow', '', 0, 'running', 1, 0, 'turn', 1, ?)`,
    )
    .run(JSON.stringify(order));
  sqlite.close();
  const { phase, work } = new Store(path).jobs.get("j");
  expect([phase, JSON.parse(work).order]).toEqual([
    "aside-needs-turn",
    { ...order, dryRun: true, resume: { runId: "q", reuse: "all", code: "latest" } },
  ]);
});
