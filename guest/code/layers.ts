// Puts one folder's files under another's. The files that are there win, and no link is followed.

import { writeFileSync } from "node:fs";
import { lstat, readdir, rename, rmdir, unlink } from "node:fs/promises";
import { dirname, join } from "node:path";
import { clip, EXIT, oneLine, UserError, writeFiles } from "../support/index.js";
import { removeTree } from "./folders.js";
import { isFolderStamp, takeInventory } from "./inventory.js";
import { belowAny, bytesOfName, nameOf, onDisk } from "./names.js";
import { gitIn, repositoryAt } from "./repository.js";
import { isReachedByNoLink } from "./trees.js";

/** Moves what `to` lacks from `from`. Returns the paths that it moved, of which a folder stands for all that is in it. */
export async function moveMissing(from: string, to: string, folder: string = ""): Promise<string[]> {
  const moved: string[][] = [];
  for (const name of (await readdir(onDisk(from, folder), "buffer")).map(nameOf)) {
    const path = join(folder, name);
    const there = await lstat(onDisk(to, path)).catch(() => undefined);
    if (!there) await rename(onDisk(from, path), onDisk(to, path));
    if (!there) moved.push([path]);
    else if (there.isDirectory() && name !== ".git" && (await lstat(onDisk(from, path))).isDirectory())
      moved.push(await moveMissing(from, to, path));
  }
  return moved.flat();
}

/** This runs `cp`, which is many times quicker than Node's, and shares blocks where the file system can. */
export async function copyFolder(from: string, to: string, signal?: AbortSignal): Promise<void> {
  const { execa } = await import("execa");
  const { failed, stderr } = await execa("cp", ["-a", "--", from, to], { cancelSignal: signal, reject: false });
  signal?.throwIfAborted();
  if (failed) throw new UserError(`cannot copy ${from}: ${clip(oneLine(stderr), 500)}`, EXIT.failed);
}

export const EXCLUDE_FILE = ".git/info/exclude";
/** Git holds each file against each line, so past this many the largest folders are named whole. */
const MAX_EXCLUDES = 5000;

/** Deletes the files that an earlier set-up gave a checkout, one by one, so that the agent's own beside them stay. */
export async function removeSetUp(layer: string, top: string): Promise<void> {
  const tracked = new Set(await gitIn(repositoryAt(top)).list(["ls-files", "-z"]));
  for (const [path, stamp] of [...(await takeInventory(layer, () => false))].reverse()) {
    if (tracked.has(path) || !isReachedByNoLink(top, path)) continue;
    // What is gone, or has become something else, or holds the agent's files, is left as it is.
    await (isFolderStamp(stamp) ? rmdir : unlink)(onDisk(top, path)).catch(() => undefined);
  }
}

/** Gives a checkout a copy of what set-up made. Git is told to look past it. */
export async function addSetUp(layer: string, top: string): Promise<void> {
  await ignoreUntracked(top, await copySetUp(layer, top));
}

/** Resolves to the paths that the checkout lacked, of which a folder stands for all that is in it. */
export async function copySetUp(layer: string, top: string, signal?: AbortSignal): Promise<string[]> {
  const copy = join(top, ".git/set-up");
  await removeTree(copy);
  await copyFolder(layer, copy, signal);
  const paths = await moveMissing(copy, top);
  await removeTree(copy);
  return paths;
}

/** Tells git to look past the files below `made`, or by default past all that it does not track. */
export async function ignoreUntracked(top: string, made?: string[], signal?: AbortSignal): Promise<void> {
  const untracked = async (...flags: string[]): Promise<string[]> =>
    (await gitIn(repositoryAt(top), signal).list(["ls-files", "-z", "--others", "--exclude-standard", ...flags])).map(
      (path) => path.replace(/\/$/, ""),
    );
  writeFiles(top, { [EXCLUDE_FILE]: "" });
  const files = await untracked();
  const named = excludesFor(files, made ?? (files.length > MAX_EXCLUDES ? await untracked("--directory") : files));
  writeFileSync(
    join(top, EXCLUDE_FILE),
    bytesOfName(named.map((path) => `/${path.replace(/[\\*?[ ]/g, "\\$&").replace(/[\r\n]/g, "?")}\n`).join("")),
  );
}

/** Returns set-up's files that git does not ignore by itself, one by one, so that a new file beside them is the agent's. */
function excludesFor(untracked: string[], made: string[]): string[] {
  const files = untracked.filter(belowAny(made));
  if (files.length <= MAX_EXCLUDES) return files;
  const counts = new Map(made.map((path) => [path, 0]));
  const rootOf = (path: string): string => (counts.has(path) ? path : rootOf(dirname(path)));
  for (const root of files.map(rootOf)) counts.set(root, Number(counts.get(root)) + 1);
  const whole: string[] = [];
  let left = files.length;
  for (const [root, count] of [...counts].sort(([, a], [, b]) => b - a)) {
    if (left <= MAX_EXCLUDES) break;
    whole.push(root);
    left -= count;
  }
  const isInWhole = belowAny(whole);
  return [...whole, ...files.filter((path) => !isInWhole(path))];
}
