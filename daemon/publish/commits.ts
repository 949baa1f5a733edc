// Makes the commits that are pushed out of those that a run has made. The same input gives the same commits, so a
// request that is repeated asks the same question.

import { AUTHOR, type Git, mergeTrees, namesText } from "../../guest/code/index.js";
import { plural } from "../../guest/support/index.js";
import type { PublishRequest } from "../../guest/workflow/index.js";
import { type Branch, type Commit, commitsOf, type Remote } from "./branch.js";
import { Refusal } from "./policy.js";
import type { PublishTarget } from "./target.js";

export interface Destination {
  remote: Remote;
  /** The name of the branch that the pull request is made against, and its tip. */
  base: string;
  target: string;
  branch: Branch;
}

interface Wording extends Pick<PublishTarget, "identity"> {
  subject: string;
  /** `identity` then commits and signs each one, whoever its author is. */
  isSigned?: boolean;
}

/** Resolves to a commit that adds only the change's own commits to the remote. `warning` says what was left behind. */
export async function outgoingCommit(
  git: Git,
  { commit, bases, untitled }: PublishRequest,
  { remote, base, target, branch }: Destination,
  wording: Wording,
): Promise<{ commit: string; warning?: string }> {
  const known = [...bases, target, ...(branch.tip ? [branch.tip] : [])];
  const own = await commitsOf(git, commit, ...known.map((one) => `^${one}`));
  const ids = new Set(own.map(({ id }) => id));
  const starts = new Set(own.flatMap(({ parents }) => parents).filter((parent) => !ids.has(parent)));
  if (own.length === 0) starts.add(commit);

  // A change may stand on the base, on the branch itself, or on top of another branch that the remote has.
  const onBranch = branch.commits.map(({ id }) => id).filter((id) => !branch.dropped.has(id));
  const published = new Set([...remote.tips.values(), ...onBranch]);
  const strays: string[] = [];
  for (const start of starts) if (!published.has(start) && !(await git.descends(target, start))) strays.push(start);
  const copy = (trees?: string[], onto?: string): Promise<string> =>
    copyCommits(git, own, { ...wording, untitled, existing: branch.commits, trees, onto });
  const [stray] = strays;
  if (!stray) return { commit: own.length > 0 ? await copy() : commit };

  const foreign = (await commitsOf(git, ...strays, `^${target}`)).map(({ id }) => id.slice(0, 12));
  const named = `${plural(foreign.length, "commit")} that the remote's ${base} lacks (${namesText(foreign)})`;
  const refusal = (why: string): Refusal =>
    new Refusal(`it was made on ${named}, and ${why}. Push what it needs first, or make the change anew`);
  if (own.length === 0 || own.some(({ parents }) => parents.length !== 1))
    throw refusal("its history cannot be parted from theirs");
  // The place where the two parted does not move with the base branch, so it is tried first.
  let conflicts: string[] = [];
  for (const onto of new Set([(await git.maybe(["merge-base", target, stray])) ?? target, target])) {
    const moved = await treesOn(git, own, stray, onto);
    if (moved.conflicts.length === 0)
      return { commit: await copy(moved.trees, onto), warning: `The change was made on ${named}, and goes without.` };
    conflicts = moved.conflicts;
  }
  throw refusal(`without that it conflicts in ${namesText(conflicts)}`);
}

/** Resolves to the files that each commit of a line has once the line is moved from `start` to `onto`. */
async function treesOn(
  git: Git,
  line: Commit[],
  start: string,
  onto: string,
): Promise<{ trees: string[]; conflicts: string[] }> {
  const [from, to] = [await git.treeOf(start), await git.treeOf(onto)];
  const trees: string[] = [];
  for (const commit of line) {
    const { tree, conflicts } = await mergeTrees(git, from, commit.tree, to);
    if (conflicts.length > 0) return { trees, conflicts };
    trees.push(tree);
  }
  return { trees, conflicts: [] };
}

interface Copying extends Wording {
  untitled: string[];
  /** One of these stands for a commit with its files and parents, so that a follow-up only adds to the branch. */
  existing: Commit[];
  /** For a line that is moved: each commit's files, and the parent of the first. */
  trees?: string[];
  onto?: string;
}

/** Resolves to the copy of the last one. A commit in which nothing would differ is its own copy. */
async function copyCommits(git: Git, own: Commit[], how: Copying): Promise<string> {
  const existing = new Map(how.existing.map(({ id, tree, parents }) => [[tree, ...parents].join(), id]));
  const copies = new Map<string, string>();
  let last = "";
  for (const [at, commit] of own.entries()) {
    const tree = how.trees?.[at] ?? commit.tree;
    const parents = commit.parents.map((parent) => copies.get(parent) ?? how.onto ?? parent);
    last = existing.get([tree, ...parents].join()) ?? (await copyCommit(git, commit, { tree, parents }, how));
    copies.set(commit.id, last);
  }
  return last;
}

async function copyCommit(
  git: Git,
  commit: Commit,
  { tree, parents }: Omit<Commit, "id">,
  { subject, untitled, identity = AUTHOR, isSigned }: Copying,
): Promise<string> {
  const utf8 = git.with({ settings: ["i18n.commitEncoding=UTF-8", "i18n.logOutputEncoding=UTF-8"] });
  const format = "--format=%an%x00%ae%x00%ad%x00%cn%x00%ce%x00%cd%x00%B";
  const printed = await utf8.run(["log", "-1", "--no-show-signature", "--date=raw", format, commit.id, "--"]);
  const fields = printed.split("\0");
  const env: Record<string, string | undefined> = {};
  let isRenamed = false;
  for (const role of ["AUTHOR", "COMMITTER"]) {
    const [name, email, date] = fields.splice(0, 3);
    const person = email === AUTHOR.email || (isSigned && role === "COMMITTER") ? identity : { name, email };
    isRenamed ||= person.email !== email;
    env[`GIT_${role}_NAME`] = person.name;
    env[`GIT_${role}_EMAIL`] = person.email;
    env[`GIT_${role}_DATE`] = `@${date}`;
  }
  const [said = ""] = fields;
  // Where several commits get one subject, their labels still tell them apart.
  const message = untitled.includes(commit.id) ? `${subject}\n${untitled.length > 1 ? `\n${said}` : ""}` : said;
  if (!isSigned && !isRenamed && message === said && parents.join() === commit.parents.join()) return commit.id;
  return utf8
    .with({ env })
    .run(
      ["commit-tree", ...(isSigned ? ["--gpg-sign"] : []), tree, ...parents.flatMap((parent) => ["-p", parent])],
      message,
    );
}
