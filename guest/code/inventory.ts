// An inventory notes how every path in a folder stands, as git's index does for the files that it tracks. A file with the
// same inode, size, mode and change time is the same file: no program can set a change time back.

import { lstatSync, readdirSync, readFileSync, renameSync, type Stats, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setImmediate as nextTurn, setTimeout as sleep } from "node:timers/promises";
import { codeOf } from "../support/index.js";
import { asFsPath, nameOf, onDisk } from "./names.js";

/** Each path's stamp, whose first letter is its kind: `f` for a file, `l` a link, `d` a folder and `s` anything else. */
export type Inventory = Map<string, string>;

/** No path has this stamp, so one that is given it counts as changed. */
export const CHANGED = "?";
/** A path with this stamp counts as removed, also if something new has its name. */
export const REMOVED = "-";

const PATHS_PER_TURN = 2000;
const UNREADABLE = " unreadable";

export function stampOf(stats: Stats): string {
  const mode = (stats.mode & 0o7777).toString(8);
  if (stats.isDirectory()) return `d ${mode}`;
  return `${stats.isFile() ? "f" : stats.isSymbolicLink() ? "l" : "s"} ${mode} ${stats.size} ${stats.ino} ${stats.ctimeMs}`;
}

export const isFolderStamp = (stamp: string | undefined): boolean => stamp?.[0] === "d";
export const isUnreadable = (stamp: string | undefined): boolean => stamp?.endsWith(UNREADABLE) === true;
export const modeOfStamp = (stamp: string): number => Number.parseInt(stamp.split(" ")[1] ?? "", 8);
export const sizeOfStamp = (stamp: string): number => Number(stamp.split(" ")[2]);
export const timeOfStamp = (stamp: string): number => Number(stamp.split(" ")[4] ?? 0);

/** Follows no link. `skips` is asked of each path, and by default leaves out repositories' own folders. */
export async function takeInventory(
  top: string,
  skips: (path: string, name: string) => boolean = (_path, name) => name === ".git",
): Promise<Inventory> {
  const inventory: Inventory = new Map();
  const folders = [""];
  for (const folder of folders) {
    const [names, dir] = [namesIn(top, folder), join(top, folder)];
    if (!names && folder) inventory.set(folder, inventory.get(folder) + UNREADABLE);
    for (const name of names ?? []) {
      const path = folder ? `${folder}/${name}` : name;
      const stats = skips(path, name) ? undefined : lstatSync(asFsPath(`${dir}/${name}`), { throwIfNoEntry: false });
      if (!stats) continue;
      inventory.set(path, stampOf(stats));
      if (stats.isDirectory()) folders.push(path);
      // The calls above block, since they are several times quicker so. This lets the process do its other work.
      if (inventory.size % PATHS_PER_TURN === 0) await nextTurn();
    }
  }
  return inventory;
}

function namesIn(top: string, folder: string): string[] | undefined {
  try {
    return readdirSync(onDisk(top, folder, "."), "buffer").map(nameOf);
  } catch (error) {
    if (codeOf(error) === "EACCES") return undefined;
    if (codeOf(error) === "ENOENT" || codeOf(error) === "ENOTDIR") return [];
    throw error;
  }
}

/** Waits until the file system's clock, which is coarse, has left all that is written so far behind. It writes `marker`. */
export async function untilClockMoves(marker: string): Promise<void> {
  const timeNow = (): number => {
    writeFileSync(marker, "\n");
    return statSync(marker).ctimeMs;
  };
  for (const before = timeNow(); timeNow() === before; ) await sleep(1);
}

/** A path whose kind has changed is in both lists. Of a folder that was removed, only the folder itself is. */
export function compareInventories(before: Inventory, now: Inventory): { changed: string[]; removed: string[] } {
  const changed: string[] = [];
  for (const [path, stamp] of now) if (before.get(path) !== stamp) changed.push(path);
  const removed: string[] = [];
  for (const [path, stamp] of before) {
    const kind = now.get(path)?.[0];
    if (kind === stamp[0] || (kind && stamp === CHANGED)) continue;
    if (!path.includes("/") || isFolderStamp(now.get(path.slice(0, path.lastIndexOf("/"))))) removed.push(path);
  }
  return { changed, removed };
}

export function saveInventory(file: string, inventory: Inventory): void {
  writeFileSync(`${file}.partial`, JSON.stringify([...inventory]));
  renameSync(`${file}.partial`, file);
}

export const readInventory = (file: string): Inventory => new Map(JSON.parse(readFileSync(file, "utf8")));
