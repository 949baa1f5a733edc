import { existsSync, lstatSync, readdirSync, readFileSync, readlinkSync, rmSync } from "node:fs";
import { basename, join } from "node:path";
import { codeOf, MB, sha256, writeFiles } from "../support/index.js";
import { modeOfStamp, sizeOfStamp, takeInventory, timeOfStamp } from "./inventory.js";
import { onDisk } from "./names.js";
import { MAX_LISTED_FILES, type TakenSnapshot, TooLarge, type Tracker } from "./snapshots.js";
import { type CodeStore, linkOrCopy } from "./store.js";
import type { Difference } from "./trees.js";

const SKIPPED = new Set([".git", "node_modules"]);
/** A larger file is not read. It counts as changed whenever it has been written. */
const MAX_HASHED_BYTES = MB;

const COARSEST_CLOCK_MS = 2000;

/** Journal version 2 listed a file by its size and time alone, so that is noted too. */
type Entry = [path: string, version: string, sizeAndTime?: string];

/** Returns what stands for the content of a file or a link. */
export function versionOf(file: string | Buffer, stamp: string): string {
  try {
    if (stamp[0] === "l") return `link ${readlinkSync(file, "latin1")}`;
    if (stamp[0] === "f" && sizeOfStamp(stamp) <= MAX_HASHED_BYTES)
      return `${modeOfStamp(stamp)} ${sha256(readFileSync(file)).slice(0, 24)}`;
  } catch (error) {
    if (codeOf(error) !== "EACCES" && codeOf(error) !== "ENOENT") throw error;
  }
  return stamp;
}

/** Tells by their content that files outside git have changed. It cannot bring any back. */
export class Listings implements Tracker {
  private readonly dir: string;
  private known = new Map<string, { stamp: string; entry: Entry }>();

  constructor(
    private readonly top: string,
    store: CodeStore,
    private readonly excludes: (path: string) => boolean,
  ) {
    this.dir = join(store.dir, "listings");
  }

  async take(): Promise<TakenSnapshot> {
    const text = JSON.stringify(await this.entries());
    const tree = `listing-${sha256(text)}`;
    if (!existsSync(join(this.dir, tree))) writeFiles(this.dir, { [tree]: text });
    return { state: { tree }, uncommitted: 0, nested: [] };
  }

  async diff(from: string, to: string): Promise<Difference[]> {
    const [older, newer] = [this.load(from), this.load(to)];
    const isByTime = [older, newer].some(([first]) => first?.length === 2);
    const [before, after] = [older, newer].map(
      (entries) => new Map(entries.map((entry) => [entry[0], isByTime ? entry.at(-1) : entry[1]])),
    ) as [Map<string, string>, Map<string, string>];
    return [...new Set([...before.keys(), ...after.keys()])]
      .map((path) => ({
        path,
        status: before.has(path) ? (after.has(path) ? "M" : "D") : "A",
        from: before.get(path),
        to: after.get(path),
      }))
      .filter((one) => one.from !== one.to);
  }

  /** Returns each file's version, by its path. */
  read(tree: string): Map<string, string> {
    return new Map(this.load(tree).map(([path, version]) => [path, version]));
  }

  /** Takes over the listings of an earlier run. */
  async carry(from: CodeStore, trees: string[]): Promise<void> {
    const paths = trees.map((tree) => join(from.dir, "listings", basename(tree))).filter(existsSync);
    for (const path of paths) await linkOrCopy(path, join(this.dir, basename(path)));
  }

  keepOnly(trees: string[]): void {
    for (const name of readdirSync(this.dir)) if (!trees.includes(name)) rmSync(join(this.dir, name));
  }

  private load(tree: string): Entry[] {
    return JSON.parse(readFileSync(join(this.dir, basename(tree)), "utf8"));
  }

  private async entries(): Promise<Entry[]> {
    let count = 0;
    const began = Date.now();
    const inventory = await takeInventory(this.top, (path, name) => {
      if (++count > MAX_LISTED_FILES)
        throw new TooLarge(`it is outside git, and has more than ${MAX_LISTED_FILES} files`);
      return SKIPPED.has(name) || this.excludes(path);
    });
    const [before, entries] = [this.known, [] as Entry[]];
    this.known = new Map();
    for (const [path, stamp] of inventory) {
      if (stamp[0] === "d") continue;
      const known = before.get(path);
      const entry = known?.stamp === stamp ? known.entry : this.entryOf(path, stamp);
      // A file that was written just now could be written again without its change time moving.
      if (timeOfStamp(stamp) < began - COARSEST_CLOCK_MS) this.known.set(path, { stamp, entry });
      entries.push(entry);
    }
    return entries;
  }

  private entryOf(path: string, stamp: string): Entry {
    const file = onDisk(this.top, path);
    return [
      path,
      versionOf(file, stamp),
      `${sizeOfStamp(stamp)} ${lstatSync(file, { throwIfNoEntry: false })?.mtimeMs}`,
    ];
  }
}
