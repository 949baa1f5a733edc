import { spawnSync } from "node:child_process";
import {
  chmodSync,
  chownSync,
  existsSync,
  mkdirSync,
  mkdtempSync,
  renameSync,
  rmSync,
  statSync,
  symlinkSync,
} from "node:fs";
import { homedir } from "node:os";
import { dirname, join } from "node:path";
import type { Environment } from "../meter/protocols.js";

/** `nobody`. */
const READER = 65_534;
const READER_HOME = "/run/agent-compose-reader";
/** What it sees of root's home. */
const SHARED = [".agents", ".codex/config.toml", ".codex/AGENTS.md", ".gitconfig"];

export interface Reader {
  uid: number;
  env: Environment & { HOME: string };
}

/** In a container, a user who can read `cwd` and not write it. There is none where the folder's modes allow otherwise. */
export function readerOf(cwd: string): Reader | undefined {
  if (process.getuid?.() !== 0) return undefined;
  const asReader = { uid: READER, gid: READER };
  if (spawnSync("/bin/sh", ["-c", 'test -r "$0" && ! test -w "$0"', cwd], asReader).status !== 0) return undefined;
  if (!existsSync(READER_HOME)) makeHome();
  // Git would take a repository of another user's for a trap.
  const git = { GIT_CONFIG_COUNT: "1", GIT_CONFIG_KEY_0: "safe.directory", GIT_CONFIG_VALUE_0: "*" };
  return { uid: READER, env: { HOME: READER_HOME, USER: "nobody", CODEX_HOME: undefined, ...git } };
}

/** Made aside and moved into place, since two engines may get here at once. */
function makeHome(): void {
  // Programs are often installed below it.
  chmodSync(homedir(), statSync(homedir()).mode | 0o001);
  const partial = mkdtempSync(`${READER_HOME}-`);
  for (const name of SHARED.filter((one) => existsSync(join(homedir(), one)))) {
    mkdirSync(dirname(join(partial, name)), { recursive: true });
    symlinkSync(join(homedir(), name), join(partial, name));
    chownSync(dirname(join(partial, name)), READER, READER);
  }
  chownSync(partial, READER, READER);
  try {
    renameSync(partial, READER_HOME);
  } catch {
    rmSync(partial, { recursive: true });
  }
}
