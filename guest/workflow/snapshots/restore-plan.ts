// Decides what a resume does to its workspace. `restore.ts` carries that out.

import { type Difference, namesText } from "../../code/index.js";
import type { ResumeRequest } from "../request.js";

export interface RestoreFacts {
  code: NonNullable<ResumeRequest["code"]>;
  reusesAll: boolean;
  /** The resumed run changed files, and not all the calls that did so are to run again. */
  needsEdits: boolean;
  /** The snapshots hold the files' content. Outside git they do not. */
  canWrite: boolean;
  isDisposable: boolean;
  /** The workspace was made anew since the resumed run. */
  isNew: boolean;
}

export interface RestorePlan {
  /** What comes back from the last snapshot. The extras are ignored files, branches and stashes. */
  first?: "everything" | "extras";
  /** How the run's missing edits are found: by merging them into other code, or by looking for those that were undone. */
  edits?: "merge" | "compare";
}

export interface MissingEdits {
  lost: Difference[];
  conflicts: string[];
}

export function planRestore({ code, reusesAll, needsEdits, canWrite, isDisposable, isNew }: RestoreFacts): RestorePlan {
  if (isDisposable && isNew && canWrite)
    return code === "own" ? { first: "everything" } : { first: "extras", edits: needsEdits ? "merge" : undefined };
  const isLeftAlone = reusesAll && !isDisposable && code !== "restore";
  return needsEdits && !isLeftAlone ? { edits: "compare" } : {};
}

/** Returns the files to write, or why the resume is refused. */
export function planEdits(
  { code, reusesAll, canWrite, isDisposable }: RestoreFacts,
  { lost, conflicts }: MissingEdits,
  folder: string,
): { write: Difference[] } | { why: string; ways?: string } {
  if (conflicts.length > 0 && !reusesAll)
    return { why: `its changes conflict with the code as it is now, in ${namesText(conflicts)}` };
  const write = lost.filter(({ path }) => !conflicts.includes(path));
  if (write.length === 0 || (!canWrite && reusesAll)) return { write: [] };
  const why = `its changes to ${namesText(
    write.map(({ path }) => path),
    20,
  )} are no longer in ${folder}`;
  if (!canWrite) return { why: `${why}, and outside git they were not kept` };
  if (!isDisposable && code !== "restore")
    return { why, ways: "--restore puts them back, --reuse-all goes on without them" };
  return { write };
}
