// Makes a workspace, and keeps no more of a stopped one than what differs. No guest runs in it meanwhile, and no git is
// run with the settings that a guest may have left there.

import {
  createReadStream,
  createWriteStream,
  existsSync,
  lstatSync,
  mkdirSync,
  realpathSync,
  rmSync,
  statSync,
  symlinkSync,
} from "node:fs";
import { mkdir, rename, rm, rmdir, unlink, utimes } from "node:fs/promises";
import { dirname, join, relative } from "node:path";
import { pipeline } from "node:stream/promises";
import type { Inventory } from "../../guest/code/index.js";
import {
  addSetUp,
  belowAny,
  checkOut,
  compareInventories,
  diffTrees,
  gitIn,
  isFolderStamp,
  moveMissing,
  onDisk,
  pinsIn,
  readInventory,
  readOverlooked,
  repositoryAt,
  saveInventory,
  takeInventory,
  untilClockMoves,
  withIndex,
  writeOut,
} from "../../guest/code/index.js";
import { openRunFile } from "../../guest/journal/index.js";
import { EXIT, UserError } from "../../guest/support/index.js";
import { removeFolder } from "../support/folders.js";
import type { Mirror } from "./mirror.js";
import type { WorkspaceNote } from "./origin.js";
import { type Origin, readNote, SOURCE_LINK, writeNote } from "./origin.js";

const BATCH = 64;

/** A sandbox's workspace on the host, with all that it is made from. */
export class WorkspaceFiles {
  readonly workspace: string;
  /** This lists the workspace as it was made, for as long as that is whole. */
  private readonly inventoryFile: string;

  constructor(
    private readonly sandboxDir: string,
    private readonly mirrorOf: (origin: Origin) => Mirror,
    private readonly setUpOf: (origin: Origin) => string | undefined,
  ) {
    this.workspace = join(sandboxDir, "workspace");
    this.inventoryFile = join(sandboxDir, "inventory.json");
  }

  /** Leaves nothing if it fails or is stopped. */
  async make(origin: Origin, signal?: AbortSignal): Promise<void> {
    await this.checkOutInto(this.workspace, origin, signal);
    await this.noteWhole(await takeInventory(this.workspace), { laid: { origin }, now: origin });
  }

  /** Deletes the files that are still as they were made, since those can be made again. With `all`, edited ones go too. */
  async shrink(all: boolean = false): Promise<void> {
    const note = readNote(this.sandboxDir);
    // With no inventory, nothing shows that a file is unchanged.
    if (!note?.laid || note.laid.gone || !existsSync(this.workspace) || !existsSync(this.inventoryFile)) return;
    const { origin } = note.laid;
    const [made, now] = [readInventory(this.inventoryFile), await takeInventory(this.workspace)];
    const isSame = (path: string): boolean => made.get(path) === now.get(path);
    const same = [...now].flatMap(([path, stamp]) =>
      !isFolderStamp(stamp) && (all ? made.has(path) : isSame(path)) ? path : [],
    );
    const index = join(origin.target, ".git/index");
    if (await this.isIndexAsMade(index, origin)) same.push(index);
    writeNote(this.sandboxDir, { ...note, laid: { origin, gone: compareInventories(made, now).removed } });
    rmSync(this.inventoryFile);
    // A file that cannot be deleted only takes room.
    await inBatches(same, (path) => unlink(onDisk(this.workspace, path)).catch(() => undefined));
    await removeEmptied(this.workspace, same, (folder) => all || isSame(folder));
  }

  /** Puts back what `shrink` deleted. */
  async grow(signal?: AbortSignal): Promise<void> {
    const note = readNote(this.sandboxDir);
    if (!note?.laid?.gone) return;
    const { origin, gone } = note.laid;
    const fresh = join(this.sandboxDir, "fresh");
    await this.checkOutInto(fresh, origin, signal);
    const made = await takeInventory(fresh);
    await inBatches(gone, (path) => rm(onDisk(fresh, path), { recursive: true, force: true }));
    // A note of database version 2 lists only files.
    await removeEmptied(fresh, gone, () => true);
    // The repositories are the agent's, and one that it deleted stays so.
    const [index, gitDir] = [join(this.sandboxDir, "fresh.index"), join(this.workspace, origin.target, ".git")];
    const hasIndex = existsSync(join(fresh, origin.target, ".git/index"));
    if (hasIndex) await rename(join(fresh, origin.target, ".git/index"), index);
    for (const [path] of pinsIn(origin.pin)) await removeFolder(join(fresh, origin.target, path, ".git"));
    const isMoved = belowAny(await moveMissing(fresh, this.workspace));
    const lacksIndex = this.isPlainFolder(gitDir) && !lstatSync(join(gitDir, "index"), { throwIfNoEntry: false });
    await (hasIndex && lacksIndex ? rename(index, join(gitDir, "index")) : rm(index, { force: true }));
    await removeFolder(fresh);
    // A move changes a file's stamp. One that was not moved keeps a stamp that nothing in the workspace has.
    const now = await takeInventory(this.workspace);
    for (const path of made.keys()) if (isMoved(path) && now.has(path)) made.set(path, String(now.get(path)));
    await this.noteWhole(made, { ...note, laid: { origin } });
  }

  /** Makes what is left of a shrunk workspace the folder `dir`, without its repositories. */
  async giveAway({ target, pin }: Origin, dir: string): Promise<void> {
    const top = join(this.workspace, target);
    if (!this.isPlainFolder(top))
      throw new UserError(`the workspace's setup did not leave ${target} as a folder`, EXIT.failed);
    for (const [path] of pinsIn(pin))
      if (this.isPlainFolder(join(top, path))) await removeFolder(join(top, path, ".git"));
    await mkdir(dirname(dir), { recursive: true });
    await rename(top, dir);
    await utimes(dir, new Date(), new Date());
  }

  /** Points the link by which the workspace's repository finds the mirror. */
  link(mirror: Mirror): void {
    const link = join(this.sandboxDir, SOURCE_LINK);
    rmSync(link, { force: true });
    symlinkSync(relative(this.sandboxDir, mirror.dir), link);
  }

  private async noteWhole(made: Inventory, note: WorkspaceNote): Promise<void> {
    saveInventory(this.inventoryFile, made);
    await untilClockMoves(join(this.sandboxDir, "clock"));
    writeNote(this.sandboxDir, note);
  }

  private isPlainFolder(path: string): boolean {
    return (
      existsSync(path) &&
      realpathSync(path) === join(realpathSync(this.workspace), relative(this.workspace, path)) &&
      statSync(path).isDirectory()
    );
  }

  private async checkOutInto(dir: string, origin: Origin, signal?: AbortSignal): Promise<void> {
    const [mirror, setUp, top] = [this.mirrorOf(origin), this.setUpOf(origin), join(dir, origin.target)];
    const settings = mirror.checkoutSettings(origin.hasLfs);
    try {
      await removeFolder(dir);
      mkdirSync(this.sandboxDir, { recursive: true });
      this.link(mirror);
      const alternates = [join(this.sandboxDir, SOURCE_LINK, "objects")];
      await checkOut(origin.pin, top, {
        alternates,
        relative: true,
        refs: await refsOfOrigin(mirror, origin),
        settings,
        signal,
      });
      const git = gitIn(repositoryAt(top), signal).with({ settings });
      if (origin.included)
        await writeOut(git, this.sandboxDir, await diffTrees(git, await git.emptyTree(), origin.included));
      if (setUp) await addSetUp(setUp, top, signal);
    } catch (error) {
      await removeFolder(dir);
      throw error;
    }
  }

  /** An index is larger than all else that an unchanged workspace keeps. The mirror's git reads a copy of it. */
  private async isIndexAsMade(index: string, origin: Origin): Promise<boolean> {
    return withIndex(this.mirrorOf(origin).git, this.sandboxDir, async (git, copy) => {
      await pipeline(createReadStream("", { fd: openRunFile(this.workspace, index) }), createWriteStream(copy));
      const { assumedUnchanged, skipped } = await readOverlooked(git);
      return (
        assumedUnchanged.length + skipped.length === 0 &&
        (await git.run(["diff-index", "--cached", "--name-only", "--ignore-submodules=none", origin.pin.commit])) === ""
      );
    }).catch(() => false);
  }
}

export function refsOfOrigin(mirror: Mirror, { space, isFolder }: Origin): Promise<Record<string, string>> {
  const prefixes: Record<string, string> = isFolder
    ? { heads: "refs/heads", remotes: "refs/remotes" }
    : { heads: "refs/remotes/origin" };
  return space ? mirror.refsOf(space, { ...prefixes, tags: "refs/tags" }) : Promise.resolve({});
}

async function inBatches<T>(items: T[], each: (item: T) => Promise<unknown>): Promise<void> {
  for (let at = 0; at < items.length; at += BATCH) await Promise.all(items.slice(at, at + BATCH).map(each));
}

/** Removes the folders above `paths` that are empty now, and that `mayGo`. */
async function removeEmptied(root: string, paths: string[], mayGo: (folder: string) => boolean): Promise<void> {
  const folders = new Set<string>();
  for (const path of paths)
    for (let dir = dirname(path); dir !== "." && !folders.has(dir); dir = dirname(dir)) folders.add(dir);
  for (const dir of [...folders].filter(mayGo).sort((a, b) => b.length - a.length))
    await rmdir(onDisk(root, dir)).catch(() => undefined);
}
