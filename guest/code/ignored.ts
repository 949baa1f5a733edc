import { lstatSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { MB, sha256 } from "../support/index.js";
import { type Git, nulSeparated } from "./git.js";
import { filesInside } from "./status.js";
import { filesOfTree, withIndex } from "./trees.js";

export const MAX_IGNORED_BYTES = 100 * MB;
export const MAX_IGNORED_FILES = 20_000;

export interface Ignored {
  tree?: string;
  /** The folders and files, at the top, that were too large to keep. */
  tooLarge: string[];
  /** This changes when any of those does. */
  tooLargeStamp: string;
}

type IgnoredFile = { path: string; size: number; ctimeMs: number };

/** The files that git ignores and that calls have made, such as a build. Older ones, such as set-up's, are not theirs. */
export class IgnoredFiles {
  private known = new Set<string>();
  private last?: { stamp: string; tree?: string };

  /** `since` is by the file system's own clock. */
  constructor(
    private readonly git: Git,
    private readonly scratch: string,
    private readonly since: number,
  ) {}

  /** Counts the files of an earlier run as made. */
  async takeOver(tree: string): Promise<void> {
    this.known = new Set((await filesOfTree(this.git, tree)).keys());
  }

  async take(excludes: (path: string) => boolean): Promise<Ignored> {
    const groups = [...groupsOf(await this.made(excludes))].sort(([, a], [, b]) => sizeOf(a) - sizeOf(b));
    let kept: IgnoredFile[] = [];
    const tooLarge = groups.filter(([, files]) => {
      const fits = kept.length + files.length <= MAX_IGNORED_FILES && sizeOf(kept) + sizeOf(files) <= MAX_IGNORED_BYTES;
      if (fits) kept = kept.concat(files);
      return !fits;
    });
    const stamp = sha256(JSON.stringify(kept));
    if (this.last?.stamp !== stamp) this.last = { stamp, tree: kept.length > 0 ? await this.store(kept) : undefined };
    const tooLargeStamp = tooLarge.length > 0 ? sha256(JSON.stringify(tooLarge)) : "";
    return { tree: this.last.tree, tooLarge: tooLarge.map(([name]) => name), tooLargeStamp };
  }

  private async made(excludes: (path: string) => boolean): Promise<IgnoredFile[]> {
    const top = this.git.cwd;
    const listed = await this.git.list(["ls-files", "-z", "--others", "--ignored", "--exclude-standard"]);
    const inside = await filesInside(
      top,
      listed.filter((path) => path.endsWith("/")),
    );
    return [...listed, ...inside].flatMap((path) => {
      const stats = lstatSync(join(top, path), { throwIfNoEntry: false });
      const isMade = stats && !stats.isDirectory() && (stats.ctimeMs > this.since || this.known.has(path));
      return isMade && !excludes(path) ? { path, size: stats.size, ctimeMs: stats.ctimeMs } : [];
    });
  }

  private store(files: IgnoredFile[]): Promise<string> {
    return withIndex(this.git, this.scratch, async (own) => {
      await own.run(
        ["update-index", "--add", "--remove", "-z", "--stdin"],
        nulSeparated(files.map(({ path }) => path)),
      );
      return own.run(["write-tree"]);
    });
  }
}

const sizeOf = (files: IgnoredFile[]): number => files.reduce((sum, { size }) => sum + size, 0);

function groupsOf(files: IgnoredFile[]): Map<string, IgnoredFile[]> {
  const groups = new Map<string, IgnoredFile[]>();
  for (const file of files) {
    const [name = ""] = file.path.split("/");
    if (!groups.get(name)?.push(file)) groups.set(name, [file]);
  }
  return groups;
}

/** Returns the file system's own time, which is coarser than ours and, under Docker Desktop, another machine's. */
export function fileTimeNow(marker: string): number {
  writeFileSync(marker, "\n");
  return statSync(marker).ctimeMs;
}
