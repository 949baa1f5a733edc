import {
  existsSync,
  readdirSync,
  readFileSync,
  readlinkSync,
  renameSync,
  rmSync,
  statSync,
  symlinkSync,
  truncateSync,
  writeFileSync,
} from "node:fs";
import { join, resolve } from "node:path";
import Sqlite from "better-sqlite3";
import { removeFolder } from "../../daemon/support/folders.js";
import type { Home } from "../../daemon/support/home.js";
import { onDisk, takeInventory } from "../../guest/code/index.js";
import { EXIT, isInside, messageOf, UserError } from "../../guest/support/index.js";
import { DATABASE, MANIFEST, manifestSchema, OWN_FOLDER, tar } from "./archive.js";

/** These files and columns have paths into the home. */
const NAMES_PATHS = /\/objects\/info\/alternates$|^sandboxes\/[^/]+\/[^/]+\.json$/;
const COLUMNS = { revisions: "definition", job_runs: "origin", job_calls: "note" };

async function movePaths(home: Home, from: string): Promise<void> {
  const moved = (text: string): string => text.replaceAll(`${from}/`, () => `${home.path}/`);
  for (const [path, stamp] of await takeInventory(home.path, () => false)) {
    const file = onDisk(home.path, path);
    if (stamp[0] === "f" && NAMES_PATHS.test(path)) writeFileSync(file, moved(readFileSync(file, "utf8")));
    const target = stamp[0] === "l" ? readlinkSync(file) : "";
    if (!target.startsWith(`${from}/`)) continue;
    rmSync(file);
    symlinkSync(moved(target), file);
  }
  if (!existsSync(home.database)) return;
  const database = new Sqlite(home.database);
  for (const [table, column] of Object.entries(COLUMNS))
    database.prepare(`UPDATE ${table} SET ${column} = replace(${column}, ?, ?)`).run(`${from}/`, `${home.path}/`);
  database.close();
}

/** Fills an empty home, and leaves it empty if that fails. */
export async function restore(home: Home, given: string): Promise<void> {
  home.make();
  if (readdirSync(home.path).length > 0)
    throw new UserError(`${home.path} is not empty: set AGENT_COMPOSE_HOME to a new folder, or move this one away`);
  try {
    await tar(["-xpzf", resolve(given), "--no-same-owner", "-C", home.path]);
    if (!existsSync(join(home.path, MANIFEST))) throw new Error('it was not made by "agent-compose backup"');
    const { data: manifest } = manifestSchema.safeParse(JSON.parse(readFileSync(join(home.path, MANIFEST), "utf8")));
    if (!manifest) throw new Error("it needs a newer agent-compose");
    if (existsSync(join(home.path, DATABASE))) renameSync(join(home.path, DATABASE), home.database);
    await removeFolder(join(home.path, OWN_FOLDER));
    for (const [name, length] of Object.entries(manifest.journals)) {
      const journal = join(home.path, name);
      if (isInside(home.path, journal) && Number(statSync(journal, { throwIfNoEntry: false })?.size) > length)
        truncateSync(journal, length);
    }
    for (const from of new Set(manifest.homes)) if (from !== home.path) await movePaths(home, from);
  } catch (error) {
    for (const name of readdirSync(home.path)) await removeFolder(join(home.path, name));
    throw new UserError(`cannot restore ${given}: ${messageOf(error)}`, EXIT.failed);
  }
}
