// What the remote has on a branch, and whether it may be replaced.

import { type Git, mergeCommits } from "../../guest/code/index.js";
import { EXIT, sha256, UserError } from "../../guest/support/index.js";
import { causeOf, type RemoteSource } from "../workspaces/fetch-source.js";
import { baseFact, type Records } from "./target.js";

export interface Commit {
  id: string;
  tree: string;
  parents: string[];
}

/** Resolves to the commits that `revisions` select, each after its parents. */
export async function commitsOf(git: Git, ...revisions: string[]): Promise<Commit[]> {
  const args = ["rev-list", "--reverse", "--topo-order", "--no-commit-header", "--format=%H %T %P"];
  return (await git.lines([...args, ...revisions, "--"])).map((line) => {
    const [id = "", tree = "", ...parents] = line.trim().split(" ");
    return { id, tree, parents };
  });
}

/** The remote's branches, as they were at one moment. */
export interface Remote {
  defaultBranch?: string;
  tips: Map<string, string>;
}

export async function lookAt(git: Git, url: string): Promise<Remote> {
  const listed = await git.run(["ls-remote", "--symref", "--", url, "HEAD", "refs/heads/*"]);
  const heads = [...listed.matchAll(/^(\w+)\trefs\/heads\/(.+)$/gm)];
  return {
    defaultBranch: /^ref: refs\/heads\/(\S+)\tHEAD$/m.exec(listed)?.[1],
    tips: new Map(heads.map(([, tip = "", name = ""]) => [name, tip])),
  };
}

/** Resolves to the commit that a ref of the remote is at, which is then at hand. */
export async function fetchTip(git: Git, url: string, ref: string): Promise<string> {
  const own = `refs/fetched/${sha256(ref)}`;
  await git.run(["fetch", "--quiet", "--no-tags", "--no-recurse-submodules", "--", url, `+${ref}:${own}`]);
  return git.run(["rev-parse", own]);
}

/** Fetches those of a pull request's commits that are not at hand. It writes no ref. */
export async function fetchPull(
  { git, url }: { git: Git; url: string },
  remote: RemoteSource,
  commits: string[],
): Promise<void> {
  const flags = ["--quiet", "--no-tags", "--no-recurse-submodules", "--no-write-fetch-head", "--no-auto-gc"];
  try {
    for (const commit of commits)
      if (!(await git.commitOf(commit))) await git.run(["fetch", ...flags, "--", url, commit]);
  } catch (error) {
    throw new UserError(`cannot fetch ${url}: ${causeOf(error, remote)}`, EXIT.failed);
  }
}

/** The branch that is to be published to. */
export interface Branch {
  /** This is absent where the remote has no such branch. */
  tip?: string;
  /** Its commits that the base branch lacks. */
  commits: Commit[];
  /** Those of them that the base branch had when we pushed, and has dropped since. */
  dropped: Set<string>;
  isOurs(commit: string): boolean;
}

export async function readBranch(
  git: Git,
  name: string,
  tip: string | undefined,
  target: string,
  records: Records,
): Promise<Branch> {
  const commits = tip ? await commitsOf(git, tip, `^${target}`) : [];
  const bases = commits.map(({ id }) => id).filter((id) => records.has(name, baseFact(id)));
  const dropped = bases.length > 0 ? await commitsOf(git, ...bases, `^${target}`) : [];
  return { tip, commits, dropped: new Set(dropped.map(({ id }) => id)), isOurs: (id) => records.has(name, id) };
}

/** Resolves to the newest commit below `tip` that is the same change as `commit`: the same files, on the same base. */
export async function sameChangeIn(git: Git, tip: string, commit: string, fork: string): Promise<string | undefined> {
  const tree = await git.treeOf(commit);
  return (await commitsOf(git, "--ancestry-path", `${fork}..${tip}`)).findLast((one) => one.tree === tree)?.id;
}

/** Resolves to the commit by which a branch has this change already. People may have gone on from it, but we have not. */
export async function heldBy(git: Git, branch: Branch, commit: string, fork: string): Promise<string | undefined> {
  const { tip, commits, isOurs } = branch;
  const same = tip && (await sameChangeIn(git, tip, commit, fork));
  if (!tip || !same || !commits.some(({ id }) => id === same)) return undefined;
  return (await commitsOf(git, tip, `^${same}`)).some(({ id }) => isOurs(id)) ? undefined : same;
}

/** Resolves to a commit that someone else has made on the branch, and that a push of `commit` would remove. */
export async function wouldLose(git: Git, branch: Branch, commit: string, target: string): Promise<string | undefined> {
  const removed = branch.tip ? await commitsOf(git, branch.tip, `^${target}`, `^${commit}`) : [];
  for (const one of removed) {
    if (!branch.isOurs(one.id) && !branch.dropped.has(one.id) && !(await isCleanMerge(git, one, target))) return one.id;
  }
  return undefined;
}

/** Such a merge of the base holds nothing of a person's: git would make the very same files. */
async function isCleanMerge(git: Git, { tree, parents }: Commit, target: string): Promise<boolean> {
  const [first, second, third] = parents;
  if (!first || !second || third) return false;
  if (!(await git.descends(target, second)) && !(await git.descends(target, first))) return false;
  const merged = await mergeCommits(git, first, second);
  return merged.conflicts.length === 0 && merged.tree === tree;
}
