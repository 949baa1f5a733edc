// Puts one folder's files under another's. The files that are there win, and no link is followed.

import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { lstat, readdir, rename, rm } from "node:fs/promises";
import { dirname, join } from "node:path";
import { clip, EXIT, oneLine, UserError, writeFiles } from "../support/index.js";
import { belowAny, bytesOfName, nameOf, onDisk } from "./names.js";
import { gitIn, repositoryAt } from "./repository.js";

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

const SET_UP_LIST = ".git/set-up.json";
const EXCLUDE_FILE = ".git/info/exclude";
/** Git holds each file against each line, so past this many the largest folders are named whole. */
const MAX_EXCLUDES = 5000;

/** Gives a checkout a copy of what set-up made, in place of any that it had. Git is told to look past it. */
export async function addSetUp(layer: string, top: string, signal?: AbortSignal): Promise<void> {
  const copy = join(top, ".git/set-up");
  const earlier: string[] = existsSync(join(top, SET_UP_LIST))
    ? JSON.parse(readFileSync(join(top, SET_UP_LIST), "utf8"))
    : [];
  const tracked = earlier.length > 0 ? await gitIn(repositoryAt(top)).list(["ls-files", "-z"]) : [];
  const stale = earlier.filter((path) => !tracked.some((one) => `${one}/`.startsWith(`${path}/`)));
  for (const path of [copy, ...stale.map((one) => onDisk(top, one))]) await rm(path, { recursive: true, force: true });
  await copyFolder(layer, copy, signal);
  const paths = await moveMissing(copy, top);
  await rm(copy, { recursive: true, force: true });
  writeFiles(top, { [SET_UP_LIST]: paths, [EXCLUDE_FILE]: "" });
  const untracked = await gitIn(repositoryAt(top)).list(["ls-files", "-z", "--others", "--exclude-standard"]);
  const named = excludesFor(
    untracked.map((path) => path.replace(/\/$/, "")),
    paths,
  );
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
