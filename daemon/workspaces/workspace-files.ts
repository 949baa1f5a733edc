// Laying a workspace out, and keeping no more of a stopped one than what differs. No guest runs in it meanwhile, and no
// git is run with the settings that a guest may have left there.

import {
  createReadStream,
  createWriteStream,
  type Dirent,
  existsSync,
  lstatSync,
  mkdirSync,
  realpathSync,
  rmSync,
  statSync,
  symlinkSync,
} from "node:fs";
import { lstat, mkdir, readdir, rename, rm, rmdir, unlink, utimes } from "node:fs/promises";
import { dirname, join, relative } from "node:path";
import { pipeline } from "node:stream/promises";
import {
  addSetUp,
  checkOut,
  diffTrees,
  filesOfTree,
  fileTimeNow,
  gitIn,
  moveMissing,
  pinsIn,
  repositoryAt,
  submoduleCommit,
  withIndex,
  writeOut,
} from "../../guest/code/index.js";
import { openRunFile } from "../../guest/journal/index.js";
import { EXIT, UserError } from "../../guest/support/index.js";
import { removeFolder } from "../support/folders.js";
import type { Mirror } from "./mirror.js";
import { type Origin, readNote, SOURCE_LINK, writeNote } from "./origin.js";

const BATCH = 64;

/** A sandbox's workspace on the host, with all that it is made from. */
export class WorkspaceFiles {
  readonly workspace: string;

  constructor(
    private readonly sandboxDir: string,
    private readonly mirrorOf: (origin: Origin) => Mirror,
    private readonly setUpOf: (origin: Origin) => string | undefined,
  ) {
    this.workspace = join(sandboxDir, "workspace");
  }

  /** Leaves nothing if it fails or is stopped. */
  async make(origin: Origin, signal?: AbortSignal): Promise<void> {
    const from = this.now();
    await this.layInto(this.workspace, origin, signal);
    writeNote(this.sandboxDir, { laid: { origin, during: [from, this.now()] }, now: origin });
  }

  /** Deletes the files that are still as they were laid out. With `all`, those that were edited go too. */
  async shrink(all: boolean = false): Promise<void> {
    const note = readNote(this.sandboxDir);
    if (!note?.laid || note.laid.gone || !existsSync(this.workspace)) return;
    const { origin, during } = note.laid;
    const missing = await this.pathsOf(origin);
    const same: string[] = [];
    await walkFolder(this.workspace, async (path, entry) => {
      if (entry.isDirectory() || !missing.delete(path)) return;
      const { ctimeMs } = await lstat(join(this.workspace, path));
      if (all || (ctimeMs >= during[0] && ctimeMs <= during[1])) same.push(path);
    });
    const index = join(origin.target, ".git/index");
    if (await this.isIndexAsLaid(index, origin)) same.push(index);
    writeNote(this.sandboxDir, { ...note, laid: { ...note.laid, gone: [...missing] } });
    await inBatches(same, (path) => unlink(join(this.workspace, path)));
    await removeEmptied(this.workspace, same);
  }

  /** Puts back what `shrink` deleted. */
  async grow(signal?: AbortSignal): Promise<void> {
    const note = readNote(this.sandboxDir);
    if (!note?.laid?.gone) return;
    const { origin, gone } = note.laid;
    const [fresh, from] = [join(this.sandboxDir, "fresh"), this.now()];
    await this.layInto(fresh, origin, signal);
    await inBatches(gone, (path) => rm(join(fresh, path), { force: true }));
    await removeEmptied(fresh, gone);
    // The repositories are the agent's, and one that it deleted stays so.
    const [index, gitDir] = [join(this.sandboxDir, "fresh.index"), join(this.workspace, origin.target, ".git")];
    await rename(join(fresh, origin.target, ".git/index"), index);
    for (const [path] of pinsIn(origin.pin)) await removeFolder(join(fresh, origin.target, path, ".git"));
    await moveMissing(fresh, this.workspace);
    const lacksIndex = this.isPlainFolder(gitDir) && !lstatSync(join(gitDir, "index"), { throwIfNoEntry: false });
    await (lacksIndex ? rename(index, join(gitDir, "index")) : rm(index));
    await removeFolder(fresh);
    writeNote(this.sandboxDir, { ...note, laid: { origin, during: [from, this.now()] } });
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

  private now(): number {
    mkdirSync(this.sandboxDir, { recursive: true });
    return fileTimeNow(join(this.sandboxDir, "clock"));
  }

  private isPlainFolder(path: string): boolean {
    return (
      existsSync(path) &&
      realpathSync(path) === join(realpathSync(this.workspace), relative(this.workspace, path)) &&
      statSync(path).isDirectory()
    );
  }

  private async layInto(dir: string, origin: Origin, signal?: AbortSignal): Promise<void> {
    const [mirror, setUp, top] = [this.mirrorOf(origin), this.setUpOf(origin), join(dir, origin.target)];
    const settings = mirror.checkoutSettings(origin.hasLfs);
    try {
      await removeFolder(dir);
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

  /** From the workspace. */
  private async pathsOf(origin: Origin): Promise<Set<string>> {
    const { git } = this.mirrorOf(origin);
    const paths = new Set<string>();
    const trees = [
      ...pinsIn(origin.pin).map(([path, { tree, commit }]) => [path, tree ?? commit]),
      ["", origin.included],
    ];
    for (const [folder = "", tree] of trees) {
      const start = join(origin.target, folder, "/").replace(/^\.\//, "");
      for (const [path, version] of tree ? await filesOfTree(git, tree) : [])
        if (!submoduleCommit(version)) paths.add(start + path);
    }
    const setUp = this.setUpOf(origin);
    if (setUp)
      await walkFolder(
        setUp,
        async (path, entry) => void (entry.isDirectory() || paths.add(join(origin.target, path))),
      );
    return paths;
  }

  /** An index is larger than all else that an unchanged workspace keeps. The mirror's git reads a copy of it. */
  private async isIndexAsLaid(index: string, origin: Origin): Promise<boolean> {
    return withIndex(this.mirrorOf(origin).git, this.sandboxDir, async (git, copy) => {
      await pipeline(createReadStream("", { fd: openRunFile(this.workspace, index) }), createWriteStream(copy));
      return (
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

/** It follows no link, and enters no repository's own folder, nor one that cannot be read. */
export async function walkFolder(
  root: string,
  visit: (path: string, entry: Dirent) => Promise<void>,
  skips: string = ".git",
  folder: string = "",
): Promise<void> {
  const entries = (await readdir(join(root, folder), { withFileTypes: true }).catch(() => [])).filter(
    ({ name }) => name !== skips,
  );
  const pathOf = ({ name }: Dirent): string => (folder ? `${folder}/${name}` : name);
  await inBatches(entries, (entry) => visit(pathOf(entry), entry));
  for (const entry of entries) if (entry.isDirectory()) await walkFolder(root, visit, skips, pathOf(entry));
}

/** Removes the folders above `paths` that are empty now. */
async function removeEmptied(root: string, paths: string[]): Promise<void> {
  const folders = new Set<string>();
  for (const path of paths)
    for (let dir = dirname(path); dir !== "." && !folders.has(dir); dir = dirname(dir)) folders.add(dir);
  for (const dir of [...folders].sort((a, b) => b.length - a.length))
    await rmdir(join(root, dir)).catch(() => undefined);
}
