import { existsSync, mkdirSync, readdirSync, realpathSync, rmSync, symlinkSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { UserError } from "../support/errors.js";
import { sha256 } from "../support/hash.js";
import { homePath } from "../support/home.js";
import { readSandbox } from "../support/index.js";
import { currentPaths } from "../support/paths.js";

export const JOURNAL_FILE = "journal.jsonl";

/** Run ids, call keys and workflow names. They become file names, so they can hold no path. */
export const ID = /^[A-Za-z0-9][A-Za-z0-9._-]{0,127}$/;
export const ID_RULE = "up to 128 letters, digits, dots, dashes and underscores, starting with a letter or digit";

export function checkRunId(runId: unknown): void {
  if (typeof runId === "string" && ID.test(runId)) return;
  throw new UserError(`${JSON.stringify(runId)} is not a run id: use ${ID_RULE}`);
}

export function runsDirOf(stateRoot: string): string {
  const shared = stateRoot === currentPaths().stateRoot ? readSandbox().runsDir : undefined;
  return shared ?? join(stateRoot, "workflows", "runs");
}

/** In a sandbox the daemon must be able to read runs, whichever user it is. There the daemon's home keeps others out. */
export function runModes(): { folder: number; file: number } {
  return readSandbox().id ? { folder: 0o755, file: 0o644 } : { folder: 0o700, file: 0o600 };
}

export function callDirOf(runDir: string, index: number): string {
  return join(runDir, "calls", String(index));
}

/** Where a run's engine listens while it lives. */
export function engineSocketOf(runDir: string): string {
  const shared = readSandbox().socketsDir;
  return shared ? join(shared, `${sha256(runDir).slice(0, 24)}.sock`) : join(runDir, "engine.sock");
}

const linksDir = (): string => join(homePath(), "workflows", "elsewhere");

/** Leaves a link in the home to a run that is stored outside it, so that its id is enough to find it. */
export function linkFromHome(runDir: string): void {
  if (readSandbox().runsDir || dirname(runDir) === runsDirOf(homePath())) return;
  const link = join(linksDir(), basename(runDir));
  mkdirSync(linksDir(), { recursive: true, mode: 0o700 });
  rmSync(link, { force: true });
  symlinkSync(runDir, link);
}

export function unlinkFromHome(runId: string): void {
  rmSync(join(linksDir(), runId), { force: true });
}

/** The folder of a run in `runsDir`, or of one that the home has a link to. */
export function findRunDir(runId: string, runsDir: string = runsDirOf(homePath())): string | undefined {
  checkRunId(runId);
  if (existsSync(join(runsDir, runId, JOURNAL_FILE))) return join(runsDir, runId);
  const link = join(linksDir(), runId);
  return existsSync(join(link, JOURNAL_FILE)) ? realpathSync(link) : undefined;
}

/** The folders of all runs that were started on the host. */
export function hostRunDirs(): string[] {
  const names = [runsDirOf(homePath()), linksDir()].filter(existsSync).flatMap((dir) => readdirSync(dir));
  return [...new Set(names)].flatMap((name) => (ID.test(name) && findRunDir(name)) || []);
}
