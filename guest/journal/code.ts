// What a journal says of code.

import { oneLine, plural } from "../support/index.js";
import type { Made, Snapshot } from "./events.js";
import type { CallState, RunState } from "./fold.js";

/** Such as `main@1a2b3c4 +3 uncommitted files`. Outside git there is nothing to name. */
export function codeText({ header }: Pick<RunState, "header">): string | undefined {
  const { commit, branch, uncommitted = 0 } = header?.code ?? {};
  if (!commit) return undefined;
  return `${branch ? `${oneLine(branch)}@` : ""}${commit.slice(0, 7)}${uncommitted ? ` +${plural(uncommitted, "uncommitted file")}` : ""}`;
}

export const isOwnChange = ({ by, paths }: Snapshot): boolean => by === "run" && paths?.length !== 0;

/** What each of a run's worktrees came to, with the last call that worked in it. */
export function worktreesOf({ calls }: RunState): (Made & { call: CallState })[] {
  const latest = new Map<string | number, Made & { call: CallState }>();
  for (const call of calls) {
    const { worktree, base, changes, kept } = call.result ?? call.made ?? {};
    if (changes || kept) latest.set(worktree ?? call.index, { worktree, base, changes, kept, call });
  }
  return [...latest.values()];
}
