import { existsSync, lstatSync } from "node:fs";
import { join } from "node:path";
import type { Git } from "./git.js";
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
  for (const entry of await git.list(ARGS.split(" "))) {
    const fields = entry.split(" ");
    const [type, xy = "", sub = "", modeInHead] = fields;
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
  }
  return status;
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
      lstatSync(join(top, one), { throwIfNoEntry: false })?.isDirectory();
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
