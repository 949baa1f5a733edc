// What a journal says of code.

import { oneLine, plural } from "../support/index.js";
import type { Effect, SavedWork, Snapshot } from "./events.js";
import type { CallState, RunState } from "./fold.js";

/** Such as `main@1a2b3c4 +3 uncommitted files`. Outside git there is nothing to name. */
export function codeText({ header }: Pick<RunState, "header">): string | undefined {
  const { commit, branch, uncommitted = 0 } = header?.code ?? {};
  if (!commit) return undefined;
  return `${branch ? `${oneLine(branch)}@` : ""}${commit.slice(0, 7)}${uncommitted ? ` +${plural(uncommitted, "uncommitted file")}` : ""}`;
}

export const isOwnChange = ({ by, paths }: Snapshot): boolean => by === "run" && paths?.length !== 0;

/** Narrows an effect to one on the workspace's own files. */
export const isInWorkspace = (effect: Effect): effect is Extract<Effect, { kind: "read" | "wrote" }> =>
  effect.kind === "read" || effect.kind === "wrote";

export const changedWorkspace = (
  effect: Effect | undefined,
): effect is Extract<Effect, { kind: "wrote" }> & { changed: true } => effect?.kind === "wrote" && effect.changed;

/** What each of a run's worktrees came to, with the last call that worked in it. */
export function worktreesOf({ calls }: RunState): (SavedWork & { call: CallState })[] {
  const latest = new Map<string | number, SavedWork & { call: CallState }>();
  for (const call of calls) {
    if (call.saved) latest.set(call.saved.worktree ?? call.index, { ...call.saved, call });
  }
  return [...latest.values()];
}

/** Returns the folders that hold work of a run which is in none of its snapshots. */
export function unstoredFoldersOf({ calls, carried, snapshots, header }: RunState): string[] {
  const saved = [...calls.map((call) => call.saved), ...carried.map(({ result }) => result?.saved)];
  const workspace = snapshots.at(-1)?.failed && header ? [header.workspace] : [];
  return [...new Set([...workspace, ...saved.flatMap((one) => one?.unstored ?? [])])];
}
