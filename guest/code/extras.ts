// A git tree leaves much out: ignored files, modes, empty folders, and the bytes that attributes convert. A folder that
// has to be made again needs all of that, so its snapshots have these extras for every path that calls have changed.

import { chmodSync, lstatSync, mkdirSync, mkdtempSync, rmSync } from "node:fs";
import { dirname, join } from "node:path";
import * as z from "zod";
import type { CodeState } from "../journal/index.js";
import { lazy, MB, sha256, writeFiles } from "../support/index.js";
import { attributesOf, refusePlainSecrets } from "./attributes.js";
import { type Git, GitError } from "./git.js";
import {
  CHANGED,
  compareInventories,
  type Inventory,
  isFolderStamp,
  isUnreadable,
  modeOfStamp,
  REMOVED,
  sizeOfStamp,
  takeInventory,
} from "./inventory.js";
import { belowAny, nulSeparated, onDisk } from "./names.js";
import { makeBare } from "./repository.js";
import type { Status } from "./status.js";
import { diffTrees, filesOfTree, isReachedByNoLink, withIndex, writeOut } from "./trees.js";

export const MAX_IGNORED_BYTES = 100 * MB;
export const MAX_IGNORED_FILES = 20_000;

/** What `state.layout` holds. */
const layoutSchema = z.object({
  removed: z.array(z.string()),
  emptyFolders: z.array(z.string()),
  /** These are the modes that git would not give. */
  modes: z.array(z.tuple([z.string(), z.int()])),
});
type Layout = z.output<typeof layoutSchema>;

export async function storeLayout(git: Git, layout: Partial<Layout>): Promise<string> {
  const whole: Layout = { removed: [], emptyFolders: [], modes: [], ...layout };
  return git.run(["hash-object", "-w", "--stdin"], JSON.stringify(whole));
}

export interface TakenExtras {
  state: Pick<CodeState, "ignored" | "unconverted" | "layout">;
  /** The ignored folders and files, at the top, that were too large to keep. */
  tooLarge: string[];
  /** This changes when any of those does. */
  tooLargeStamp: string;
}

export class Extras {
  private last?: { tree: string; stamp: string; taken: TakenExtras };
  private readonly convertsAll = lazy(async () =>
    /^(true|input|yes|on|1)$/i.test((await this.git.maybe(["config", "core.autocrlf"])) ?? ""),
  );
  /** This git stores and writes bytes as they are. */
  private readonly rawGit = lazy(async () => {
    const dir = mkdtempSync(join(this.scratch, "raw-"));
    await makeBare(dir, await this.git.emptyTree());
    writeFiles(dir, { "info/attributes": "* -text -eol -ident -filter !working-tree-encoding\n" });
    return this.git.with({ env: { GIT_DIR: dir } });
  });

  /** `baseline` is the folder before any call worked in it, with what set-up made. */
  constructor(
    private readonly git: Git,
    private readonly scratch: string,
    private readonly baseline: Inventory,
  ) {}

  /** Counts what an earlier run changed as changed. */
  async takeOver({ ignored, unconverted, layout }: Partial<CodeState>): Promise<void> {
    const { removed, emptyFolders, modes } = await this.readLayout(layout);
    const paths = [...emptyFolders, ...modes.map(([path]) => path)];
    for (const tree of [ignored, unconverted])
      if (tree) for (const path of (await filesOfTree(this.git, tree)).keys()) paths.push(path);
    for (const path of paths) this.baseline.set(path, CHANGED);
    for (const path of removed) this.baseline.set(path, REMOVED);
  }

  /** Those of `paths` that are files count as changed from now on. */
  countAsChanged(paths: string[]): void {
    for (const path of paths) if (this.baseline.get(path)?.startsWith("f")) this.baseline.set(path, CHANGED);
  }

  /** Returns what was last taken, if that was of `tree`. Before that, nothing differs from the baseline. */
  lastAt(tree: string): TakenExtras | undefined {
    this.last ??= { tree, stamp: "", taken: { state: {}, tooLarge: [], tooLargeStamp: "" } };
    return this.last.tree === tree ? this.last.taken : undefined;
  }

  /** `tree` has the files as git sees them now, and `start` as it saw them before any call. */
  async take(tree: string, start: string, status: Status, excludes: (path: string) => boolean): Promise<TakenExtras> {
    const now = await takeInventory(this.git.cwd);
    const found = compareInventories(this.baseline, now);
    const [changed, removed] = [
      found.changed.filter((path) => !excludes(path)),
      found.removed.filter((path) => !excludes(path)),
    ];
    const unreadable = changed.find((path) => isUnreadable(now.get(path)));
    if (unreadable) throw new GitError(`the folder ${unreadable} cannot be read`);
    const stamp = sha256(JSON.stringify([tree, removed, changed.map((path) => [path, now.get(path)])]));
    if (this.last?.stamp === stamp) return this.last.taken;

    const files = changed.filter((path) => /^[fl]/.test(String(now.get(path))));
    const [ignored, tooLarge] = withinLimits(await this.outside(tree, files, status), now);
    const isLost = belowAny(tooLarge.keys());
    const lost = new Set([...tooLarge.values()].flat());
    const kept = files.filter((path) => !lost.has(path));
    const attributes = await attributesOf(this.git, kept);
    await refusePlainSecrets(this.git, attributes, async () => [
      ...ignored,
      ...(await diffTrees(this.git, start, tree)).map(({ path }) => path),
    ]);
    // What a filter such as git-crypt's hides must not be stored beside it. Git writes no submodule's files.
    const isInSubmodule = belowAny(status.submodules);
    const convertsAll = kept.length > 0 && (await this.convertsAll());
    const exact = kept.filter(
      (path) => !attributes.get(path)?.filter && (convertsAll || attributes.has(path) || isInSubmodule(path)),
    );
    const layout = layoutOf(
      changed.filter((path) => !lost.has(path) && !(isFolderStamp(now.get(path)) && isLost(path))),
      removed,
      now,
      this.baseline,
      this.scratch,
    );
    const state = {
      ignored: await this.treeOf(ignored, async () => this.git),
      unconverted: await this.treeOf(exact, this.rawGit),
      layout: layout && (await storeLayout(this.git, layout)),
    };
    const tooLargeStamp = lost.size > 0 ? sha256([...lost].map((path) => path + now.get(path)).join()) : "";
    this.last = { tree, stamp, taken: { state, tooLarge: [...tooLarge.keys()], tooLargeStamp } };
    return this.last.taken;
  }

  /** Deletes what calls had deleted. This comes before any file is written. */
  async remove({ layout }: CodeState): Promise<void> {
    for (const path of (await this.readLayout(layout)).removed)
      if (isReachedByNoLink(this.git.cwd, path)) rmSync(onDisk(this.git.cwd, path), { recursive: true, force: true });
  }

  /** Writes all else. This comes after the files of the state's tree. */
  async write({ ignored, unconverted, layout }: Partial<CodeState>): Promise<void> {
    const top = this.git.cwd;
    const writeAll = async (git: Git, tree: string): Promise<void> =>
      writeOut(git, this.scratch, await diffTrees(git, await git.emptyTree(), tree));
    if (ignored) await writeAll(this.git, ignored);
    if (unconverted) await writeAll(await this.rawGit(), unconverted);
    const { emptyFolders, modes } = await this.readLayout(layout);
    for (const path of emptyFolders)
      if (isReachedByNoLink(top, path)) mkdirSync(onDisk(top, path), { recursive: true });
    // A folder comes after what is in it, since its mode may keep us out.
    for (const [path, mode] of modes.toReversed()) {
      const stats = isReachedByNoLink(top, path) ? lstatSync(onDisk(top, path), { throwIfNoEntry: false }) : undefined;
      if (stats && !stats.isSymbolicLink()) chmodSync(onDisk(top, path), mode);
    }
  }

  /** Resolves to those of `files` that `tree` lacks. */
  private async outside(tree: string, files: string[], { changed, untracked }: Status): Promise<string[]> {
    const known = new Set([...changed, ...untracked]);
    const others = files.filter((path) => !known.has(path));
    const inTree = others.length > 0 ? await filesOfTree(this.git, tree) : undefined;
    return others.filter((path) => !inTree?.has(path));
  }

  private async treeOf(paths: string[], gitOf: () => Promise<Git>): Promise<string | undefined> {
    if (paths.length === 0) return undefined;
    return withIndex(await gitOf(), this.scratch, async (git) => {
      await git.run(["update-index", "--add", "--remove", "-z", "--stdin"], nulSeparated(paths));
      return git.run(["write-tree"]);
    });
  }

  private async readLayout(blob: string | undefined): Promise<Layout> {
    return blob
      ? layoutSchema.parse(JSON.parse(await this.git.run(["cat-file", "blob", blob])))
      : { removed: [], emptyFolders: [], modes: [] };
  }
}

/** Returns nothing where there is nothing to note. `scratch` is a folder of ours, whose mode shows the umask. */
function layoutOf(
  changed: string[],
  removed: string[],
  now: Inventory,
  baseline: Inventory,
  scratch: string,
): Layout | undefined {
  const allowed = lstatSync(scratch).mode & 0o777;
  const folders = changed.filter((path) => isFolderStamp(now.get(path)));
  const parents = new Set(folders.length > 0 ? [...now.keys()].map(dirname) : []);
  const modes = changed.flatMap((path): Layout["modes"] => {
    const stamp = String(now.get(path));
    const mode = modeOfStamp(stamp);
    const usual = allowed & (isFolderStamp(stamp) || mode & 0o100 ? 0o777 : 0o666);
    // A folder that was there before comes back with the mode that it had, and not with the usual one.
    const isNoted = mode !== usual || (isFolderStamp(stamp) && baseline.has(path));
    return /^[fd]/.test(stamp) && isNoted ? [[path, mode]] : [];
  });
  const emptyFolders = folders.filter((path) => !parents.has(path));
  return removed.length + emptyFolders.length + modes.length > 0 ? { removed, emptyFolders, modes } : undefined;
}

/** Returns the files that fit, and the others by their name at the top. The smallest folders go first. */
function withinLimits(files: string[], now: Inventory): [kept: string[], tooLarge: Map<string, string[]>] {
  const groups = new Map<string, string[]>();
  for (const path of files) {
    const [name = ""] = path.split("/");
    if (!groups.get(name)?.push(path)) groups.set(name, [path]);
  }
  const sized = [...groups].map(([name, paths]) => ({
    name,
    paths,
    bytes: paths.reduce((sum, path) => sum + sizeOfStamp(String(now.get(path))), 0),
  }));
  let [kept, keptBytes]: [string[], number] = [[], 0];
  for (const { name, paths, bytes } of sized.sort((a, b) => a.bytes - b.bytes)) {
    if (kept.length + paths.length > MAX_IGNORED_FILES || keptBytes + bytes > MAX_IGNORED_BYTES) continue;
    [kept, keptBytes] = [kept.concat(paths), keptBytes + bytes];
    groups.delete(name);
  }
  return [kept, groups];
}
