import { rmSync } from "node:fs";
import { findRunDir, ID, newestOfChain, readRun, worktreesOf } from "../../guest/journal/index.js";
import { isSetUpFault } from "../../guest/meter/index.js";

/** Deletes a run that failed for want of a program or a key before it had made anything, so that a second try can have its id. */
export function freeUnusedId(runId: string): void {
  const dir = ID.test(runId) ? findRunDir(runId) : undefined;
  if (!dir || newestOfChain(dir) !== dir) return;
  const run = readRun(dir);
  const hasAnswers = run.calls.some(({ description, result }) => description.provider && result?.value);
  const hasWork = run.edited.size > 0 || worktreesOf(run).some(({ changes, kept }) => changes || kept);
  if (isSetUpFault(run.error?.code) && !run.header?.resumedFrom && !hasAnswers && !hasWork)
    rmSync(dir, { recursive: true });
}
