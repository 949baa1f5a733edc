import { type CodeState, isOwnChange, type Snapshot } from "../journal/index.js";
import { cutText, MB, oneLine } from "../support/index.js";
import type { Git } from "./git.js";
import { GitError } from "./git.js";
import { gitIn } from "./repository.js";
import { CHANGE_BRANCHES, type Snapshots } from "./snapshots.js";
import { commitTree, type Difference, diffTrees, patchOf } from "./trees.js";

const MAX_DIFF_BYTES = MB;
const STATUS_WORDS: Record<string, string> = { A: "added", D: "deleted" };

/** Commits on top of a base, as a script gets them. */
export type Change = {
  base: string;
  commit: string;
  branch: string;
  files: { path: string; status: string }[];
  diff: string;
};

/** `name` may be any text. */
export function changeBranch(runId: string, name: string): string {
  return `${CHANGE_BRANCHES}${[runId, name].map((part) => part.replace(/[^\w-]+/g, "-").slice(0, 150)).join("/")}`;
}

/** Resolves to the commit that has a state's files on top of `base`, with the agent's own commits between. There is none if no file differs. */
export async function commitOfState(
  git: Git,
  base: string,
  { commit, tree, plain = tree }: CodeState,
  message: string,
  at?: number,
): Promise<string | undefined> {
  const parent = commit && (await git.descends(commit, base)) ? commit : base;
  if (plain !== (await git.treeOf(parent))) return commitTree(git, plain, [parent], oneLine(message) || "Change", at);
  return parent === base ? undefined : parent;
}

export const statusWordOf = (status: string): string => STATUS_WORDS[status] ?? "modified";

export async function describeChange(git: Git, base: string, commit: string, branch: string): Promise<Change> {
  const [differences, patch] = await Promise.all([diffTrees(git, base, commit), patchOf(git, base, commit)]);
  const files = differences.map(({ path, status }) => ({ path, status: statusWordOf(status) }));
  const diff = cutText(patch.toString(), MAX_DIFF_BYTES, `For all of it: git diff ${base} ${commit}`);
  return { base, commit, branch, files, diff };
}

/** Makes a commit of the store a branch of the workspace's repository. No working file is touched. `previous` is our own last commit there. */
export async function createBranch(
  snapshots: Snapshots,
  branch: string,
  commit: string,
  base?: string,
  previous?: string,
): Promise<void> {
  const git = gitIn(snapshots.repository);
  await snapshots.copyToRepository([commit], base);
  const tip = await git.commitOf(`refs/heads/${branch}`);
  if (tip && tip !== previous && !(await git.descends(commit, tip)))
    throw new GitError("someone else has committed on it");
  await git.run(["branch", "--force", "--no-track", "--", branch, commit]);
}

/** Resolves to those differences between two snapshots that the run itself made. */
export async function editsOf(
  differences: Promise<Difference[]>,
  snapshots: readonly Snapshot[],
): Promise<Difference[]> {
  const own = snapshots.filter(isOwnChange);
  const paths = new Set(own.flatMap((one) => one.paths ?? []));
  const isUntold = own.some((one) => !one.paths);
  return (await differences).filter(({ path }) => isUntold || paths.has(path));
}
