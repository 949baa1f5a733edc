// One step of `merge()`. The script's side, which checks and bisects, is in `dialects/native/worktrees.ts`.

import * as z from "zod";
import { commitTree, type Git, type Merged, mergeCommits, type Snapshots } from "../../code/index.js";
import { objectName, RunFault } from "../../journal/index.js";
import { plural } from "../../support/index.js";
import { ON_CONTENT } from "../call.js";
import { rethrowAsCallFailure } from "../worktrees/save-change.js";
import type { CallKind } from "./kind.js";

const MAX_CHANGES = 10_000;

const one = z.object({ base: objectName, commit: objectName });
const step = z.object({
  /** What has been merged so far. With none, it starts from the commit that all changes share. */
  onto: objectName.optional(),
  changes: z.array(one).min(1).max(MAX_CHANGES),
  /** The step asks only for that commit. */
  findsBase: z.boolean().optional(),
  /** An agent's resolution of the one change's conflicts. */
  resolved: z.object({ commit: objectName, files: z.array(z.string()) }).optional(),
});

export type MergeStep = z.input<typeof step>;

export type MergeOutcome = {
  commit: string;
  /** The commits whose work it holds. */
  from: string[];
  /** `at` is a position among the step's changes. `commit` has the files with git's markers in them. */
  conflicts: { at: number; files: string[]; commit: string }[];
};

export const prepareMerge: CallKind = (input, run) => {
  const { data } = step.safeParse(input);
  if (!data)
    throw new RunFault("usage", `merge() takes a list of up to ${MAX_CHANGES} changes, as tree.change() gives them`);
  return {
    prompt: data.findsBase ? "find the changes' base" : `merge ${plural(data.changes.length, "change")}`,
    content: data,
    details: {},
    writes: false,
    dependsOn: ON_CONTENT,
    run: async () => ({ value: await mergeStep(run.checkouts.snapshots, data).catch(rethrowAsCallFailure) }),
  };
};

async function mergeStep(
  snapshots: Snapshots,
  { onto, changes, resolved }: z.output<typeof step>,
): Promise<MergeOutcome> {
  const { git } = snapshots;
  if (!onto)
    return {
      commit: await git.run(["merge-base", "--octopus", ...new Set(changes.map(({ base }) => base))]),
      from: [],
      conflicts: [],
    };
  const outcome: MergeOutcome = { commit: onto, from: resolved ? [onto, resolved.commit] : [onto], conflicts: [] };
  for (const [at, { base, commit }] of changes.entries()) {
    const { tree, conflicts } = resolved
      ? await resolution(git, resolved)
      : await mergeCommits(git, outcome.commit, commit);
    const message = await git.run(["log", "-1", "--no-show-signature", "--format=%B", commit]);
    // Each change becomes one commit, unless it brings history of its own.
    const parents = (await git.descends(outcome.commit, base)) ? [outcome.commit] : [outcome.commit, commit];
    const made = await commitTree(git, tree, parents, message.trim());
    if (conflicts.length > 0) outcome.conflicts.push({ at, files: conflicts, commit: made });
    else {
      outcome.commit = made;
      outcome.from.push(commit);
    }
  }
  await snapshots.store.keep(
    git,
    [outcome.commit, ...outcome.conflicts.map(({ commit }) => commit)],
    [onto, ...changes.map(({ commit }) => commit)],
  );
  return outcome;
}

async function resolution(git: Git, { commit, files }: { commit: string; files: string[] }): Promise<Merged> {
  const marked = await git.maybe(["grep", "-l", "-z", "-E", "^(<{7}|>{7}) ", commit, "--", ...files]);
  return {
    tree: await git.treeOf(commit),
    conflicts: (marked ?? "")
      .split("\0")
      .filter(Boolean)
      .map((name) => name.slice(commit.length + 1)),
  };
}
