import { randomUUID } from "node:crypto";
import {
  existsSync,
  linkSync,
  lstatSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  readlinkSync,
  realpathSync,
  renameSync,
  rmSync,
  statSync,
  symlinkSync,
  utimesSync,
  writeFileSync,
} from "node:fs";
import { uptime } from "node:os";
import { dirname, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import type { Repository } from "../../code/index.js";
import { syncPath } from "../../journal/index.js";
import { codeOf, filesBelow, folderName, parseJson, sha256 } from "../../support/index.js";
import { commitOf, type MemoryStore, type StateEntry, valueFor, withAnswer } from "./entries.js";

/** More than can be written while one commit is under way. */
const KEPT_VERSIONS = 8;
const CLAIM_POLL_MS = 100;

const memoryDir = (stateRoot: string): string => join(stateRoot, "workflows", "memory");

/** Returns the host's memory for one repository and one workflow's name, which is kept in files. */
export function fileMemory(stateRoot: string, repository: string, workflow: string): MemoryStore {
  const dir = join(memoryDir(stateRoot), sha256(repository).slice(0, 16));
  const stateDir = join(dir, "state", folderName(workflow));
  const read = <T>(file: string, otherwise: T): T =>
    existsSync(file) ? (parseJson(readFileSync(file, "utf8"), file) as T) : otherwise;
  const draftOf = (file: string, value: unknown): string => {
    const draft = `${file}.${randomUUID()}.partial`;
    mkdirSync(dirname(file), { recursive: true, mode: 0o700 });
    writeFileSync(draft, JSON.stringify(value));
    syncPath(draft);
    return draft;
  };
  const versionFile = (version: number): string => join(stateDir, `${version}.json`);
  const latest = (): { version: number; entries: Map<string, StateEntry> } => {
    const names = existsSync(stateDir) ? readdirSync(stateDir).filter((name) => /^\d+\.json$/.test(name)) : [];
    const version = Math.max(0, ...names.map((name) => Number.parseInt(name, 10)));
    return { version, entries: new Map(read(versionFile(version), [])) };
  };
  const answersFile = (call: string): string => join(dir, "answers", `${call}.json`);

  return {
    read: async (chain, key) => valueFor(chain, latest().entries.get(key)),
    // Each version is a file of its own, and a link cannot replace one, so of two commits at once one starts again.
    async commit(commit) {
      for (;;) {
        const { version, entries } = latest();
        const { changed, entries: written } = commitOf(commit, (key) => entries.get(key));
        if (changed.length > 0) return changed;
        const draft = draftOf(versionFile(version + 1), [...new Map([...entries, ...written])]);
        try {
          linkSync(draft, versionFile(version + 1));
          rmSync(versionFile(version - KEPT_VERSIONS), { force: true });
          return [];
        } catch (error) {
          if (codeOf(error) !== "EEXIST") throw error;
        } finally {
          rmSync(draft);
        }
      }
    },
    answers: async (call) => read(answersFile(call), []),
    async keepAnswer(call, answer) {
      const draft = draftOf(answersFile(call), withAnswer(read(answersFile(call), []), answer));
      utimesSync(draft, new Date(), new Date(answer.expires)); // For `pruneAnswers`.
      renameSync(draft, answersFile(call));
    },
    claim: (call, signal) => claimLink(join(dir, "claims", call), signal),
  };
}

/** The link leads to its holder's process id. If two clear a dead holder's link at once, the worst is that both pay. */
async function claimLink(link: string, signal: AbortSignal): Promise<() => void> {
  const release = (): void => rmSync(link, { force: true });
  mkdirSync(dirname(link), { recursive: true, mode: 0o700 });
  for (;;) {
    try {
      symlinkSync(String(process.pid), link);
      return release;
    } catch (error) {
      if (codeOf(error) !== "EEXIST") throw error;
    }
    if (isHeld(link)) await sleep(CLAIM_POLL_MS, undefined, { signal });
    else release();
  }
}

function isHeld(link: string): boolean {
  try {
    // After a restart, or in a home that CI has restored, the id may be another process's.
    return Date.now() - lstatSync(link).mtimeMs < uptime() * 1000 && process.kill(Number(readlinkSync(link)), 0);
  } catch {
    return false;
  }
}

/** Deletes the host's cached answers that have expired. */
export function pruneAnswers(stateRoot: string): void {
  for (const file of filesBelow(memoryDir(stateRoot), /\/answers\/\w+\.json$/))
    if (statSync(file).mtimeMs < Date.now()) rmSync(file, { force: true });
}

/** What a run's memory is filed under on the host. The linked worktrees of a repository share it. */
export const memoryKeyOf = (workspace: string, repository: Repository | undefined): string =>
  realpathSync(repository?.commonDir ?? workspace);
