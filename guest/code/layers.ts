// Laying one folder's files under another's. The files that are there win, and no link is followed.

import { existsSync, readFileSync } from "node:fs";
import { lstat, readdir, rename, rm } from "node:fs/promises";
import { join } from "node:path";
import { clip, EXIT, oneLine, UserError, writeFiles } from "../support/index.js";
import { gitIn, repositoryAt } from "./repository.js";

/** Moves what `to` lacks from `from`. Returns the paths that it moved, of which a folder stands for all that is in it. */
export async function moveMissing(from: string, to: string, folder: string = ""): Promise<string[]> {
  const moved: string[][] = [];
  for (const entry of await readdir(join(from, folder), { withFileTypes: true })) {
    const path = join(folder, entry.name);
    const there = await lstat(join(to, path)).catch(() => undefined);
    if (!there) await rename(join(from, path), join(to, path));
    if (!there) moved.push([path]);
    else if (there.isDirectory() && entry.isDirectory() && entry.name !== ".git")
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

/** Gives a checkout a copy of what set-up made, in place of any that it had. Git is told to look past it. */
export async function addSetUp(layer: string, top: string, signal?: AbortSignal): Promise<void> {
  const copy = join(top, ".git/set-up");
  const earlier: string[] = existsSync(join(top, SET_UP_LIST))
    ? JSON.parse(readFileSync(join(top, SET_UP_LIST), "utf8"))
    : [];
  const tracked = earlier.length > 0 ? await gitIn(repositoryAt(top)).list(["ls-files", "-z"]) : [];
  const stale = earlier.filter((path) => !tracked.some((one) => `${one}/`.startsWith(`${path}/`)));
  for (const path of [copy, ...stale.map((one) => join(top, one))]) await rm(path, { recursive: true, force: true });
  await copyFolder(layer, copy, signal);
  const paths = await moveMissing(copy, top);
  await rm(copy, { recursive: true, force: true });
  const patterns = paths.map((path) => `/${path.replace(/[\\*?[ ]/g, "\\$&")}\n`);
  writeFiles(top, { [SET_UP_LIST]: paths, ".git/info/exclude": patterns.join("") });
}
