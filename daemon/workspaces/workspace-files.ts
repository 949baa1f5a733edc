// Makes a workspace, and keeps no more of a stopped one than what differs. No guest runs in it meanwhile, and no git is
// run with the settings that a guest may have left there.

import {
  createReadStream,
  createWriteStream,
  existsSync,
  lstatSync,
  mkdirSync,
  readlinkSync,
  realpathSync,
  rmSync,
  statSync,
  symlinkSync,
} from "node:fs";
import { mkdir, rename, rm, rmdir, unlink, utimes } from "node:fs/promises";
import { dirname, join, relative } from "node:path";
import { pipeline } from "node:stream/promises";
import type { SlotContent } from "../../guest/code/index.js";
import {
  belowAny,
  claimFolder,
  claimFromPool,
  compareInventories,
  giveBack,
  isFolderStamp,
  moveMissing,
  onDisk,
  pinsIn,
  readInventory,
  readOverlooked,
  Slot,
  takeInventory,
  withIndex,
} from "../../guest/code/index.js";
import { openRunFile } from "../../guest/journal/index.js";
import { EXIT, UserError } from "../../guest/support/index.js";
import { removeFolder } from "../support/folders.js";
import type { Mirror } from "./mirror.js";
import { type Origin, readNote, removeNote, SOURCE_LINK, writeNote } from "./origin.js";

const BATCH = 64;

/** A sandbox's workspace on the host, with all that it is made from. While that is in a pool's folder, links lead to it. */
export class WorkspaceFiles {
  readonly workspace: string;
  private readonly poolLink: string;
  /** The workspace's own files are here while something else has its path. */
  private readonly aside: string;

  constructor(
    private readonly sandboxDir: string,
    private readonly mirrorOf: (origin: Origin) => Mirror,
    private readonly setUpOf: (origin: Origin) => string | undefined,
  ) {
    this.workspace = join(sandboxDir, "workspace");
    this.poolLink = join(sandboxDir, "pooled");
    this.aside = join(sandboxDir, "workspace.aside");
  }

  /** The folder in which its files really are, or are going to be. */
  get root(): string {
    return this.slot.root;
  }

  private get isPooled(): boolean {
    return existsSync(this.poolLink);
  }

  private get slot(): Slot {
    const dir = this.isPooled ? readlinkSync(this.poolLink) : this.sandboxDir;
    return new Slot(dir, join(dir, "workspace"));
  }

  /** Deletes the workspace, or gives it back to its pool. */
  async clear(): Promise<void> {
    removeNote(this.sandboxDir);
    for (const path of [this.workspace, this.aside]) await removeFolder(path);
    if (this.isPooled) await giveBack(this.poolLink, () => this.slot.putBack());
    rmSync(this.poolLink, { force: true });
  }

  /** Has the next workspace made in a folder of `pool`. */
  join(pool: string, returning: ReadonlySet<Promise<unknown>>): Promise<void> {
    return claimFromPool(pool, this.poolLink, returning);
  }

  /** Takes all its files out of the pool's folder. Each stays the same file, so the guest's notes on them still hold. */
  async detach(): Promise<void> {
    await this.recover();
    if (!this.isPooled || !existsSync(this.workspace)) return;
    this.slot.forget();
    await rename(this.root, this.aside);
    for (const link of [this.workspace, this.poolLink]) rmSync(link);
    await rename(this.aside, this.workspace);
  }

  /** Leaves nothing if it fails or is stopped. `root` has it made at another workspace's path, for the sake of set-up. */
  async make(origin: Origin, signal?: AbortSignal, root: string = this.root): Promise<void> {
    const slot = root === this.root ? this.slot : new Slot(this.sandboxDir, root);
    // The notes of the other's slot would no longer describe what is there.
    if (root !== this.root) new Slot(dirname(root), root).forget(true);
    await slot.fill(await this.contentOf(origin, dirname(root), signal));
    if (root !== this.workspace) symlinkSync(root, this.workspace);
    writeNote(this.sandboxDir, { laid: { origin }, now: origin });
  }

  /** Runs `task` while the workspace's path is free for another. */
  async whileAway<T>(task: () => Promise<T>): Promise<T> {
    if (existsSync(this.workspace) && readNote(this.sandboxDir)) await rename(this.root, this.aside);
    return task().finally(() => this.recover());
  }

  /** Finishes a move that was cut short. */
  async recover(): Promise<void> {
    const isShrunk = readNote(this.sandboxDir)?.laid?.gone !== undefined;
    if (isShrunk && (this.isPooled || existsSync(this.aside))) return this.leavePool();
    if (!existsSync(this.aside)) return;
    await removeFolder(this.root);
    if (this.isPooled && !lstatSync(this.workspace, { throwIfNoEntry: false })) symlinkSync(this.root, this.workspace);
    await rename(this.aside, this.root);
  }

  /** Deletes the files that are still as they were made, since those can be made again. With `all`, edited ones go too. */
  async shrink(all: boolean = false): Promise<void> {
    await this.recover();
    const [note, { inventoryFile }] = [readNote(this.sandboxDir), this.slot];
    // With no inventory, nothing shows that a file is unchanged.
    if (!note?.laid || note.laid.gone || !existsSync(this.workspace) || !existsSync(inventoryFile)) return;
    const { origin } = note.laid;
    const [made, now] = [readInventory(inventoryFile), await takeInventory(this.workspace)];
    const index = join(origin.target, ".git/index");
    const hasUsualIndex = await this.isIndexAsMade(index, origin);
    const shrunk = { ...note, laid: { origin, gone: compareInventories(made, now).removed, listsFolders: true } };
    writeNote(this.sandboxDir, shrunk);
    if (hasUsualIndex) rmSync(join(this.workspace, index));
    if (this.isPooled) return this.leavePool();

    const isSame = (path: string): boolean => made.get(path) === now.get(path);
    const same = [...now].flatMap(([path, stamp]) =>
      !isFolderStamp(stamp) && (all ? made.has(path) : isSame(path)) ? path : [],
    );
    this.slot.forget();
    // A file that cannot be deleted only takes room.
    await inBatches(same, (path) => unlink(onDisk(this.workspace, path)).catch(() => undefined));
    await removeEmptied(this.workspace, same, (folder) => all || isSame(folder));
  }

  /** Takes what differs out of the pool's folder, and gives that back. After a crash it can be run again. */
  private async leavePool(): Promise<void> {
    const { slot } = this;
    mkdirSync(this.aside, { recursive: true });
    if (this.isPooled && lstatSync(this.workspace, { throwIfNoEntry: false })) await slot.putBack(this.aside);
    rmSync(this.workspace, { force: true });
    if (this.isPooled) await giveBack(this.poolLink, async () => {});
    await rename(this.aside, this.workspace);
  }

  /** Puts back what `shrink` deleted, in the sandbox's own folder. */
  async grow(signal?: AbortSignal): Promise<void> {
    await this.recover();
    const note = readNote(this.sandboxDir);
    if (!note?.laid?.gone) return;
    const { origin, gone } = note.laid;
    const fresh = join(this.sandboxDir, "fresh");
    await new Slot(this.sandboxDir, fresh).checkOutAfresh(await this.contentOf(origin, this.sandboxDir, signal));
    const made = await takeInventory(fresh);
    await inBatches(gone, (path) => rm(onDisk(fresh, path), { recursive: true, force: true }));
    // A note of database version 2 lists only files.
    await removeEmptied(fresh, gone, () => !note.laid?.listsFolders);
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
    await this.slot.noteInventory(made);
    writeNote(this.sandboxDir, { ...note, laid: { origin } });
  }

  /** Moves a whole workspace back to the pool's folder at which its set-up ran, if nobody has that now. */
  async returnTo(root: string, origin: Origin): Promise<void> {
    const own = this.slot;
    if (this.isPooled || root === own.root) return;
    // From here on, a crash leaves the files where `recover` finds them.
    await rename(this.workspace, this.aside);
    if (!claimFolder(dirname(root), this.poolLink)) return this.recover();
    await this.slot.empty();
    this.link(this.mirrorOf(origin));
    if (existsSync(own.inventoryFile)) await rename(own.inventoryFile, this.slot.inventoryFile);
    await this.recover();
  }

  /** Makes what is left of a shrunk workspace the folder `dir`, without its repositories. */
  async giveAway({ target, pin }: Origin, dir: string): Promise<void> {
    const top = join(this.workspace, target);
    if (!this.isPlainFolder(top))
      throw new UserError(`the workspace's setup did not leave ${target} as a folder`, EXIT.failed);
    for (const [path] of pinsIn(pin))
      if (this.isPlainFolder(join(top, path))) await removeFolder(join(top, path, ".git"));
    await mkdir(dirname(dir), { recursive: true });
    await rename(realpathSync(top), dir);
    await utimes(dir, new Date(), new Date());
  }

  /** Points the links by which the workspace's repository finds the mirror. `beside` is the folder that it is made in. */
  link(mirror: Mirror, beside: string = this.slot.dir): void {
    for (const dir of new Set([this.sandboxDir, beside])) {
      mkdirSync(dir, { recursive: true });
      rmSync(join(dir, SOURCE_LINK), { force: true });
      symlinkSync(relative(dir, mirror.dir), join(dir, SOURCE_LINK));
    }
  }

  private isPlainFolder(path: string): boolean {
    return (
      existsSync(path) &&
      realpathSync(path) === join(realpathSync(this.workspace), relative(this.workspace, path)) &&
      statSync(path).isDirectory()
    );
  }

  private async contentOf(origin: Origin, beside: string, signal?: AbortSignal): Promise<SlotContent> {
    const [mirror, { pin, target, included }] = [this.mirrorOf(origin), origin];
    this.link(mirror, beside);
    return {
      ...{ pin, target, included, signal, relative: true },
      layer: this.setUpOf(origin),
      alternates: [join(beside, SOURCE_LINK, "objects")],
      refs: await refsOfOrigin(mirror, origin),
      settings: mirror.checkoutSettings(origin.hasLfs),
    };
  }

  /** An index is larger than all else that an unchanged workspace keeps. The mirror's git reads a copy of it. */
  private async isIndexAsMade(index: string, origin: Origin): Promise<boolean> {
    return withIndex(this.mirrorOf(origin).git, this.sandboxDir, async (git, copy) => {
      await pipeline(createReadStream("", { fd: openRunFile(this.root, index) }), createWriteStream(copy));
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
