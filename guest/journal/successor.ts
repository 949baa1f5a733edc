// A run has one successor, which names itself in the run's folder before its own journal begins.

import { closeSync, existsSync, readSync, rmSync, writeFileSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { codeOf, UserError } from "../support/index.js";
import { isLive } from "./control.js";
import { findRunDir, ID, JOURNAL_FILE } from "./location.js";
import { openRunFile } from "./run-file.js";

const SUCCESSOR_FILE = "successor";

/** The run that has claimed to go on from this one. It may never have started, or have been deleted. */
export function claimantOf(runDir: string): string | undefined {
  if (!existsSync(join(runDir, SUCCESSOR_FILE))) return undefined;
  const fd = openRunFile(runDir, SUCCESSOR_FILE);
  const bytes = Buffer.alloc(128);
  const runId = bytes.toString("utf8", 0, readSync(fd, bytes));
  closeSync(fd);
  return ID.test(runId) ? runId : undefined;
}

/** The folder of the newest run in a run's chain. */
export function newestOfChain(runDir: string): string {
  const seen = new Set([runDir]);
  for (let dir = runDir; ; seen.add(dir)) {
    const runId = claimantOf(dir);
    const next = runId && findRunDir(runId, dirname(dir));
    if (!next || seen.has(next)) return dir;
    dir = next;
  }
}

/** The successor's engine must be listening already, since that is how a second one sees that the claim is alive. */
export async function claimSuccession(runDir: string, successorDir: string): Promise<void> {
  const file = join(runDir, SUCCESSOR_FILE);
  const rival = claimantOf(runDir);
  const rivalDir = rival && rival !== basename(successorDir) && join(dirname(successorDir), rival);
  const taken = new UserError(`cannot resume ${basename(runDir)}: another resume of it has just started`);
  if (rivalDir && (existsSync(join(rivalDir, JOURNAL_FILE)) || (await isLive(rivalDir)))) throw taken;
  if (rival) rmSync(file, { force: true });
  try {
    writeFileSync(file, basename(successorDir), { flag: "wx" });
  } catch (error) {
    throw codeOf(error) === "EEXIST" ? taken : error;
  }
}
