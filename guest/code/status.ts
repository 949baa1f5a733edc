import { existsSync, lstatSync } from "node:fs";
import { join } from "node:path";
import type { Git } from "./git.js";
import { onDisk, quotedLines } from "./names.js";
import { gitIn, isRepository, repositoryAt } from "./repository.js";

/** How working files differ from the index. Paths are from the repository's top. */
export interface Status {
  commit?: string;
  branch?: string;
  /** Every path that differs from the commit, staged or not. */
  uncommitted: string[];
  changed: string[];
  deleted: string[];
  untracked: string[];
  /** Repositories inside that are not submodules. */
  nested: string[];
  /** Submodules that are not as the commit has them. */
  submodules: string[];
}

const ARGS =
  "status --porcelain=v2 -z --branch --no-ahead-behind --no-renames --untracked-files=all --ignore-submodules=none";

export async function readStatus(git: Git, excludes: (path: string, isUntracked: boolean) => boolean): Promise<Status> {
  const status: Status = { uncommitted: [], changed: [], deleted: [], untracked: [], nested: [], submodules: [] };
  /** The files that git calls modified, each with the blob that the index has for it. */
  const doubtful = new Map<string, { blob: string; isStaged: boolean }>();
  for (const entry of await git.list(ARGS.split(" "))) {
    const fields = entry.split(" ");
    const [type, xy = "", sub = "", modeInHead, modeInIndex = "", mode, , blob = ""] = fields;
    if (type === "#") {
      if (xy === "branch.oid" && sub !== "(initial)") status.commit = sub;
      if (xy === "branch.head" && sub !== "(detached)") status.branch = sub;
      continue;
    }
    const path = fields.slice(type === "?" ? 1 : type === "u" ? 10 : 8).join(" ");
    if (excludes(path, type === "?")) continue;
    status.uncommitted.push(path);
    const isThere = sub.startsWith("S") && isRepository(join(git.cwd, path));
    if (type === "?") (path.endsWith("/") ? status.nested : status.untracked).push(path.replace(/\/$/, ""));
    else if (isThere)
      (modeInHead === "160000" || existsSync(join(git.cwd, ".gitmodules")) ? status.submodules : status.nested).push(
        path,
      );
    else if (type === "1" && xy[1] === "D") status.deleted.push(path);
    else if (xy[1] !== ".") status.changed.push(path);
    if (type === "1" && xy[1] === "M" && mode === modeInIndex && mode.startsWith("100"))
      doubtful.set(path, { blob, isStaged: xy[0] !== "." });
  }
  const same = await sameAsStored(git, doubtful);
  return {
    ...status,
    changed: status.changed.filter((path) => !same.has(path)),
    uncommitted: status.uncommitted.filter((path) => !same.has(path) || doubtful.get(path)?.isStaged),
  };
}

/** A file that is byte for byte its blob has not changed, although newer attributes would store it otherwise. */
async function sameAsStored(git: Git, files: Map<string, { blob: string }>): Promise<Set<string>> {
  const paths = [...files.keys()];
  if (paths.length === 0) return new Set();
  // It fails where a file has gone meanwhile, and then all of them count as changed.
  const hashes = await git
    .lines(["hash-object", "--no-filters", "--stdin-paths"], quotedLines(paths))
    .catch((): string[] => []);
  return new Set(paths.filter((path, at) => hashes[at] === files.get(path)?.blob));
}

/** The files at which git was told not to look. */
export interface Overlooked {
  assumedUnchanged: string[];
  skipped: string[];
}

export async function readOverlooked(git: Git): Promise<Overlooked> {
  const entries = await git.list(["ls-files", "-z", "-v"]);
  const tagged = (tag: RegExp): string[] => entries.flatMap((entry) => (tag.test(entry) ? entry.slice(2) : []));
  return { assumedUnchanged: tagged(/^[a-z]/), skipped: tagged(/^[Ss]/) };
}

/** Resolves to the files of repositories inside `top`, as each one's own git sees them. */
export async function filesInside(top: string, repositories: string[]): Promise<string[]> {
  const found: string[][] = [];
  for (const path of repositories) {
    const names = await gitIn(repositoryAt(join(top, path))).list([
      "ls-files",
      "-z",
      "--cached",
      "--others",
      "--exclude-standard",
    ]);
    const paths = names.map((name) => join(path, name).replace(/\/$/, ""));
    const isFolder = (one: string): boolean | undefined =>
      lstatSync(onDisk(top, one), { throwIfNoEntry: false })?.isDirectory();
    found.push(paths.filter((one) => isFolder(one) === false));
    found.push(
      await filesInside(
        top,
        paths.filter((one) => isFolder(one) && isRepository(join(top, one))),
      ),
    );
  }
  return found.flat();
}
