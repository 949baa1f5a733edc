import type { Dirent } from "node:fs";
import { existsSync, lstatSync, readdirSync, readFileSync, rmSync } from "node:fs";
import { basename, join } from "node:path";
import { sha256, writeFiles } from "../support/index.js";
import { MAX_LISTED_FILES, type TakenSnapshot, TooLarge, type Tracker } from "./snapshots.js";
import { type CodeStore, linkOrCopy } from "./store.js";
import type { Difference } from "./trees.js";

const SKIPPED = new Set([".git", "node_modules"]);

/** Tells that files outside git have changed, by their sizes and times. It cannot bring any back. */
export class Listings implements Tracker {
  private readonly dir: string;

  constructor(
    private readonly top: string,
    store: CodeStore,
    private readonly excludes: (path: string) => boolean,
  ) {
    this.dir = join(store.dir, "listings");
  }

  async take(): Promise<TakenSnapshot> {
    const text = JSON.stringify(this.walk());
    const tree = `listing-${sha256(text)}`;
    if (!existsSync(join(this.dir, tree))) writeFiles(this.dir, { [tree]: text });
    return { state: { tree }, uncommitted: 0, nested: [] };
  }

  async diff(from: string, to: string): Promise<Difference[]> {
    const [before, after] = [this.read(from), this.read(to)];
    return [...new Set([...before.keys(), ...after.keys()])]
      .map((path) => ({
        path,
        status: before.has(path) ? (after.has(path) ? "M" : "D") : "A",
        from: before.get(path),
        to: after.get(path),
      }))
      .filter((one) => one.from !== one.to);
  }

  /** Returns each file's size and time, by its path. */
  read(tree: string): Map<string, string> {
    return new Map(JSON.parse(readFileSync(join(this.dir, basename(tree)), "utf8")));
  }

  /** Takes over those of an earlier run. */
  async carry(from: CodeStore, trees: string[]): Promise<void> {
    const paths = trees.map((tree) => join(from.dir, "listings", basename(tree))).filter(existsSync);
    for (const path of paths) await linkOrCopy(path, join(this.dir, basename(path)));
  }

  keepOnly(trees: string[]): void {
    for (const name of readdirSync(this.dir)) if (!trees.includes(name)) rmSync(join(this.dir, name));
  }

  private walk(): [path: string, stamp: string][] {
    const found: [string, string][] = [];
    let count = 0;
    const visit = (folder: string): void => {
      for (const entry of entriesOf(join(this.top, folder))) {
        if (++count > MAX_LISTED_FILES)
          throw new TooLarge(`it is outside git, and has more than ${MAX_LISTED_FILES} files`);
        const path = join(folder, entry.name);
        if (SKIPPED.has(entry.name) || this.excludes(path)) continue;
        const stats = entry.isDirectory() ? undefined : lstatSync(join(this.top, path), { throwIfNoEntry: false });
        if (entry.isDirectory()) visit(path);
        else if (stats) found.push([path, `${stats.size} ${stats.mtimeMs}`]);
      }
    };
    visit("");
    return found;
  }
}

function entriesOf(dir: string): Dirent[] {
  try {
    return readdirSync(dir, { withFileTypes: true });
  } catch {
    return []; // An agent cannot read it either.
  }
}
