// One step of `merge()`. The script's side, which checks and bisects, is in `dialects/native/worktrees.ts`.

import * as z from "zod";
import { commitTree, diffTrees, type Git, type Merged, mergeCommits, type Snapshots } from "../../code/index.js";
import { objectName, RunFault } from "../../journal/index.js";
import { plural } from "../../support/index.js";
import { ON_CONTENT } from "../call.js";
import { rethrowAsCallFailure } from "../worktrees/save-change.js";
import type { CallKind } from "./kind.js";

const MAX_CHANGES = 10_000;

const one = z.object({
  base: objectName,
  commit: objectName,
  /** Another change was made on top of this one, and has to find it in the history. */
  isBuiltOn: z.boolean().optional(),
});
const step = z.object({
  /** What has been merged so far. With none, it starts from the commit that all changes share. */
  onto: objectName.optional(),
  changes: z.array(one).min(1).max(MAX_CHANGES),
  /** The step asks only for that commit. */
  findsBase: z.boolean().optional(),
  /** An agent's resolution of the one change's conflicts. */
  resolved: z.object({ from: objectName, commit: objectName, files: z.array(z.string()) }).optional(),
});

export type MergeStep = z.input<typeof step>;

export type MergeOutcome = {
  commit: string;
  /** The commits whose work it holds. */
  from: string[];
  /** `at` is a position among the step's changes. `commit` has the files with git's markers in them. */
  conflicts: { at: number; files: string[]; commit: string }[];
  /** With the base come the changes on top of which others were made. */
  builtOn?: string[];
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
    run: async () => ({ value: await mergeStep(run.checkouts.maker.snapshots, data).catch(rethrowAsCallFailure) }),
  };
};

async function mergeStep(
  snapshots: Snapshots,
  { onto, changes, resolved }: z.output<typeof step>,
): Promise<MergeOutcome> {
  const { git } = snapshots;
  if (!onto) return baseOf(git, changes);
  const outcome: MergeOutcome = { commit: onto, from: resolved ? [onto, resolved.commit] : [onto], conflicts: [] };
  for (const [at, change] of changes.entries()) {
    const { commit } = change;
    const { tree, conflicts } = resolved
      ? await resolution(git, resolved)
      : await mergeCommits(git, outcome.commit, commit);
    const made = await commitFor(git, tree, outcome.commit, change);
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

type Step = z.output<typeof step>;

async function baseOf(git: Git, changes: Step["changes"]): Promise<MergeOutcome> {
  const bases = [...new Set(changes.map(({ base }) => base))];
  const commit = await git.run(["merge-base", "--octopus", ...bases]);
  const below = new Set(
    bases.length > 1 ? await git.lines(["rev-list", "--stdin"], `${bases.join("\n")}\n^${commit}\n`) : [],
  );
  return {
    commit,
    from: [],
    conflicts: [],
    builtOn: changes.map((change) => change.commit).filter((own) => below.has(own)),
  };
}

/** Each change becomes one commit, unless it brings history of its own, or another change needs it as history. */
async function commitFor(
  git: Git,
  tree: string,
  onto: string,
  { base, commit, isBuiltOn }: Step["changes"][number],
): Promise<string> {
  if (await git.descends(onto, commit)) return onto;
  if (isBuiltOn && (await git.descends(commit, onto))) return commit;
  const message = await git.run(["log", "-1", "--no-show-signature", "--format=%B", commit]);
  return commitTree(
    git,
    tree,
    !isBuiltOn && (await git.descends(onto, base)) ? [onto] : [onto, commit],
    message.trim(),
  );
}

/** A conflict in a binary or a deleted file has no markers, so one that the agent has not touched still stands. */
async function resolution(git: Git, { from, commit, files }: NonNullable<Step["resolved"]>): Promise<Merged> {
  const found = await git.maybe(["grep", "-l", "-z", "-E", "^(<{7}|>{7}) ", commit, "--", ...files]);
  const marked = new Set((found ?? "").split("\0").map((name) => name.slice(commit.length + 1)));
  const touched = new Set((await diffTrees(git, from, commit)).map(({ path }) => path));
  return { tree: await git.treeOf(commit), conflicts: files.filter((path) => marked.has(path) || !touched.has(path)) };
}
