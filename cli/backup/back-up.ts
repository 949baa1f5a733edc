// Jobs go on meanwhile. So what names other data is taken before that data: the database, then the journals' lengths, then
// the files, with a mirror's objects after its refs. The result is a home as a crash could have left it.

import {
  existsSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readlinkSync,
  realpathSync,
  renameSync,
  rmSync,
  statSync,
  writeFileSync,
} from "node:fs";
import { dirname, join, relative, resolve } from "node:path";
import Sqlite from "better-sqlite3";
import type { Home } from "../../daemon/support/home.js";
import { JOURNAL_FILE } from "../../guest/journal/index.js";
import { EXIT, isInside, messageOf, UserError } from "../../guest/support/index.js";
import { allRunLocations } from "../runs/locations.js";
import { DATABASE, MANIFEST, type Manifest, OWN_FOLDER, tar } from "./archive.js";

/** These are made again when they are needed, or are the database, which is copied by SQLite. */
const LEFT_OUT =
  /^(guest|pools|runtime|workers|back-off|probe-.*|state\.db.*|daemon\.(sock|lock|log).*|workflows\/(pools|worktrees))$/;
const CHANGING =
  /file changed as we read it|socket ignored|cannot archive sockets|File shrank|removed before we read|No such file or directory|previous errors/;

function membersOf({ path, sandboxes }: Home): string[] {
  const below = (dir: string): string[] =>
    existsSync(join(path, dir)) ? readdirSync(join(path, dir)).map((name) => join(dir, name)) : [];
  const own = [...below("").filter((name) => !["workflows", "sources"].includes(name)), ...below("workflows")];
  const mirrors = below("sources").flatMap(below).flatMap(below);
  const isObjects = (name: string): number => Number(name.endsWith("/objects"));
  // A sandbox that runs has its workspace in a pool.
  const links = below(relative(path, sandboxes)).map((dir) => join(path, dir, "pooled"));
  const pooled = links.filter(existsSync).map((link) => relative(path, readlinkSync(link)));
  return [
    ...own.filter((name) => !LEFT_OUT.test(name)),
    ...pooled,
    ...mirrors.sort((a, b) => isObjects(a) - isObjects(b)),
  ];
}

/** Resolves to the file's whole path. It is there whole or not at all. */
export async function backUp(home: Home, given: string): Promise<string> {
  const file = resolve(given);
  if (!existsSync(home.path)) throw new UserError(`there is no home at ${home.path}`);
  if (isInside(home.path, file)) throw new UserError("a backup cannot lie in the home that it holds");
  let dir: string | undefined;
  try {
    dir = mkdtempSync(join(dirname(file), ".agent-compose-backup-"));
    mkdirSync(join(dir, OWN_FOLDER));
    if (existsSync(home.database)) {
      const database = new Sqlite(home.database, { fileMustExist: true });
      database.prepare("VACUUM INTO ?").run(join(dir, DATABASE));
      database.close();
    }
    const journals = allRunLocations()
      .map((run) => join(run.dir, JOURNAL_FILE))
      .filter((path) => isInside(home.path, path));
    const lengths = journals.map((path) => [
      relative(home.path, path),
      statSync(path, { throwIfNoEntry: false })?.size ?? 0,
    ]);
    const manifest: Manifest = {
      version: 1,
      homes: [home.path, realpathSync(home.path)],
      journals: Object.fromEntries(lengths),
    };
    writeFileSync(join(dir, MANIFEST), JSON.stringify(manifest));
    const partial = join(dir, "partial");
    writeFileSync(partial, "", { mode: 0o600 });
    const members = membersOf(home)
      .map((name) => `./${name}\0`)
      .join("");
    // A mirror that is being packed anew loses files that the backup needs.
    const isHarmless = (line: string): boolean =>
      CHANGING.test(line) && !/\.\/sources\/.*\/objects\/.*(removed|No such)/.test(line);
    await tar(["-czf", partial, "-C", dir, OWN_FOLDER, "-C", home.path, "--null", "-T", "-"], members, isHarmless);
    renameSync(partial, file);
    return file;
  } catch (error) {
    throw new UserError(`no backup was made: ${messageOf(error)}`, EXIT.failed);
  } finally {
    if (dir) rmSync(dir, { recursive: true, force: true });
  }
}
