import { randomUUID } from "node:crypto";
import { lstatSync, readdirSync, rmdirSync, rmSync } from "node:fs";
import { dirname, isAbsolute, join } from "node:path";
import { plain } from "../support/index.js";
import { AUTHOR, type Git, GitError } from "./git.js";
import { nulSeparated, onDisk } from "./names.js";

// What can be done with trees and commits alone. Only `writeOut` touches working files.

const GITLINK = "160000";

/** A file as a tree has it: its mode and its object. */
export type Version = string | undefined;

export interface Difference {
  path: string;
  /** As git has it: `A`, `M`, `D` or `T`. */
  status: string;
  from: Version;
  to: Version;
}

export async function diffTrees(git: Git, from: string, to: string): Promise<Difference[]> {
  if (from === to) return [];
  const fields = await git.list(["diff-tree", "-r", "-z", "--no-renames", "--ignore-submodules=none", from, to]);
  return Array.from({ length: fields.length / 2 }, (_none, at) => {
    const [fromMode, toMode, fromId, toId, status = ""] = String(fields[2 * at])
      .slice(1)
      .split(" ");
    const path = String(fields[2 * at + 1]);
    return {
      path,
      status,
      from: status === "A" ? undefined : `${fromMode} ${fromId}`,
      to: status === "D" ? undefined : `${toMode} ${toId}`,
    };
  });
}

export function patchOf(git: Git, from: string, to: string, ...more: string[]): Promise<Buffer> {
  return git.bytes(["diff-tree", "-r", "-p", "--find-renames", "--no-ext-diff", "--no-textconv", ...more, from, to]);
}

/** Resolves to each file's version, by its path. */
export async function filesOfTree(git: Git, tree: string): Promise<Map<string, string>> {
  const entries = await git.list(["ls-tree", "-r", "-z", "--full-tree", tree]);
  return new Map(
    entries.map((entry) => {
      const tab = entry.indexOf("\t");
      return [entry.slice(tab + 1), entry.slice(0, tab).replace(/ \w+ /, " ")];
    }),
  );
}

export const submoduleCommit = (version: Version): string | undefined =>
  version?.startsWith(GITLINK) ? version.slice(GITLINK.length + 1) : undefined;

/** With `at`, the same input gives the same commit. */
export function commitTree(git: Git, tree: string, parents: string[], message: string, at?: number): Promise<string> {
  const date = at === undefined ? at : `@${Math.floor(at / 1000)} +0000`;
  const { name, email } = AUTHOR;
  const env = {
    ...{ GIT_AUTHOR_NAME: name, GIT_AUTHOR_EMAIL: email, GIT_AUTHOR_DATE: date },
    ...{ GIT_COMMITTER_NAME: name, GIT_COMMITTER_EMAIL: email, GIT_COMMITTER_DATE: date },
  };
  return git
    .with({ env })
    .run(["commit-tree", tree, ...parents.flatMap((parent) => ["-p", parent])], `${plain(message)}\n`);
}

/** Where there are `conflicts`, the tree has those files with git's markers in them. */
export interface Merged {
  tree: string;
  conflicts: string[];
}

export async function mergeCommits(git: Git, ours: string, theirs: string): Promise<Merged> {
  const args = [
    "merge-tree",
    "--write-tree",
    "-z",
    "--name-only",
    "--no-messages",
    "--allow-unrelated-histories",
    ours,
    theirs,
  ];
  const printed = await git.run(args).catch((error) => {
    if (error.status === 1 && error.stdout) return String(error.stdout);
    throw error.status === 129 ? new GitError("merging needs git 2.38 or newer") : error;
  });
  const [tree = "", ...conflicts] = printed.split("\0").filter(Boolean);
  return { tree, conflicts: [...new Set(conflicts)] };
}

/** Lays what `ours` changed since `base` over `theirs`, whatever their histories. */
export async function mergeTrees(git: Git, base: string, ours: string, theirs: string): Promise<Merged> {
  if (base === theirs || base === ours) return { tree: base === ours ? theirs : ours, conflicts: [] };
  const root = await commitTree(git, base, [], "base");
  return mergeCommits(
    git,
    await commitTree(git, ours, [root], "ours"),
    await commitTree(git, theirs, [root], "theirs"),
  );
}

/** Runs `use` with an index of its own, in `scratch`. */
export async function withIndex<T>(git: Git, scratch: string, use: (git: Git, file: string) => Promise<T>): Promise<T> {
  const file = join(scratch, `${randomUUID()}.index`);
  return use(git.with({ env: { GIT_INDEX_FILE: file } }), file).finally(() => rmSync(file, { force: true }));
}

/** Resolves to a tree like `tree`, with these files as their `to` says. */
export function treeWith(git: Git, scratch: string, tree: string, differences: Difference[]): Promise<string> {
  return withIndex(git, scratch, async (own) => {
    await own.run(["read-tree", tree]);
    const entries = differences.map(({ path, to }) => `${to ?? `0 ${"0".repeat(tree.length)}`}\t${path}`);
    await own.run(["update-index", "--replace", "-z", "--index-info"], nulSeparated(entries));
    return own.run(["write-tree"]);
  });
}

/** Makes these working files what their `to` says. The repository's own index stays as it is. */
export async function writeOut(git: Git, scratch: string, differences: Difference[]): Promise<void> {
  const submodules = differences.filter(({ from, to }) => submoduleCommit(to ?? from)).map(({ path }) => `${path}/`);
  const plainFiles = differences.filter(({ path }) => !submodules.some((one) => `${path}/`.startsWith(one)));
  for (const { path } of plainFiles.filter(({ to }) => !to)) removeWorkingFile(git.cwd, path);
  const entries = plainFiles.flatMap(({ path, to }) => (to ? `${to}\t${path}` : []));
  if (entries.length === 0) return;
  await withIndex(git.with({ settings: ["core.sparseCheckout=false"] }), scratch, async (own) => {
    await own.run(["update-index", "-z", "--index-info"], nulSeparated(entries));
    await own.run(["checkout-index", "--all", "--force"]);
  });
}

/** Says whether a path lies below `top`, with no link on the way to it. */
export function isReachedByNoLink(top: string, path: string): boolean {
  const folder = dirname(path);
  if (isAbsolute(path) || path.split("/").includes("..")) return false;
  if (folder === ".") return true;
  return (
    isReachedByNoLink(top, folder) && (lstatSync(onDisk(top, folder), { throwIfNoEntry: false })?.isDirectory() ?? true)
  );
}

/** This also removes the folders that it leaves empty, as git does. */
function removeWorkingFile(top: string, path: string): void {
  const stats = isReachedByNoLink(top, path) && lstatSync(onDisk(top, path), { throwIfNoEntry: false });
  if (!stats || stats.isDirectory()) return;
  rmSync(onDisk(top, path));
  for (let dir = dirname(path); dir !== "." && readdirSync(onDisk(top, dir)).length === 0; dir = dirname(dir))
    rmdirSync(onDisk(top, dir));
}
