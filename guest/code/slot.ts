// A slot is a folder that holds one checkout after another. Between two, it is put back as it was made, and then moved to
// the next commit. That costs what has changed, and not what the repository holds.

import {
  chmodSync,
  cpSync,
  existsSync,
  lstatSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  renameSync,
  rmSync,
  statSync,
  writeFileSync,
} from "node:fs";
import { dirname, join, relative } from "node:path";
import { canonicalJson } from "../support/index.js";
import { removeTree } from "./folders.js";
import {
  compareInventories,
  type Inventory,
  isFolderStamp,
  modeOfStamp,
  readInventory,
  saveInventory,
  stampOf,
  takeInventory,
  untilClockMoves,
} from "./inventory.js";
import { copySetUp, EXCLUDE_FILE, ignoreUntracked } from "./layers.js";
import { belowAny, nameOf, onDisk } from "./names.js";
import { type CheckoutOptions, checkOut, type Pin } from "./pin.js";
import { gitIn, repositoryAt } from "./repository.js";
import { type Difference, diffTrees, isReachedByNoLink, submoduleCommit, writeOut } from "./trees.js";

/** Past this many, copying set-up's files back one by one is slower than starting afresh. */
const MAX_REPAIRS = 2000;
/** These decide how other files are written, or which of them git sees. */
const RULES = /(^|\/)\.git(attributes|ignore|modules)$/;

export interface SlotContent extends CheckoutOptions {
  pin: Pin;
  /** The checkout's folder, from the slot's root. */
  target?: string;
  /** The folder that holds what set-up made. */
  layer?: string;
  /** A tree of further files, which git ignores. */
  included?: string;
  /** Git is told to look past those, so that they get into no change. */
  ignoresIncluded?: boolean;
}

/** What a slot was last filled with. */
interface Made {
  /** Only a checkout with the same key can be made of this one. */
  key: string;
  tree: string;
  target: string;
  layer?: string;
  /** The text of `.git/info/exclude`, in Latin-1. */
  excludes?: string;
  /** Once it has been put back, this lists the paths that no longer match the inventory. */
  touched?: string[];
}

export class Slot {
  /** This lists all below `root` as it was handed out. */
  readonly inventoryFile: string;
  private readonly madeFile: string;
  private readonly indexFile: string;

  constructor(
    readonly dir: string,
    readonly root: string,
  ) {
    this.inventoryFile = join(dir, "inventory.json");
    this.madeFile = join(dir, "made.json");
    this.indexFile = join(dir, "index");
  }

  /** Resolves to the inventory of the new checkout. If it fails or is stopped, no files are left. */
  async fill(content: SlotContent): Promise<Inventory> {
    const { pin, target = ".", layer, included, settings, conversions, signal } = content;
    const key = canonicalJson([target, layer, included, pin.withheld, settings, conversions, Object.keys(pin.nested)]);
    try {
      // What cannot be shown to be clean is thrown away.
      const moved = await this.moveTo(content, key).catch(() => undefined);
      signal?.throwIfAborted();
      if (!moved) await this.checkOutAfresh(content);
      const inventory = moved ?? (await takeInventory(this.root));
      await this.noteInventory(inventory);
      const excludeFile = join(this.root, target, EXCLUDE_FILE);
      const excludes = existsSync(excludeFile) ? readFileSync(excludeFile, "latin1") : undefined;
      this.save({ key, tree: pin.tree ?? pin.commit, target, layer, excludes });
      return inventory;
    } catch (error) {
      await this.empty();
      throw error;
    }
  }

  async checkOutAfresh(content: SlotContent): Promise<void> {
    await this.empty();
    await this.write(content);
  }

  /** Makes `content` in a root that cannot be deleted, since it is mounted. If a checkout of `from` is there, that is moved. */
  async takeOver(content: SlotContent, from?: string): Promise<void> {
    const { pin, signal } = content;
    for (const dir of [this.dir, this.root]) mkdirSync(dir, { recursive: true });
    if (from) {
      cpSync(join(this.root, ".git/index"), this.indexFile, { preserveTimestamps: true });
      await removeTree(join(this.root, ".git"));
    }
    // Its submodules stay as they are, and a move that changes one is refused.
    const differences = from && (await this.move({ ...content, pin: { ...pin, nested: {} } }, from));
    if (differences) {
      if (Object.keys(pin.nested).length > 0)
        await gitIn(repositoryAt(this.root)).run(["config", "submodule.active", "."]);
      return ignoreUntracked(this.root, undefined, signal);
    }
    this.forget();
    for (const name of readdirSync(this.root, "buffer")) await removeTree(onDisk(this.root, nameOf(name)));
    await this.write(content);
  }

  private async write(content: SlotContent): Promise<void> {
    const { pin, target = ".", layer, ignoresIncluded, signal } = content;
    const top = join(this.root, target);
    mkdirSync(this.dir, { recursive: true });
    await checkOut(pin, top, { ...content, indexFile: this.indexFile });
    const included = await this.addIncluded(top, content);
    const made = layer ? await copySetUp(layer, top, signal) : [];
    if (ignoresIncluded) made.push(...included.map(({ path }) => path));
    if (made.length > 0) await ignoreUntracked(top, made, signal);
  }

  /** Resolves to what it changed, or to nothing where the files are now not what a fresh checkout would have. */
  private async move(content: SlotContent, from: string): Promise<Difference[] | undefined> {
    const { pin, target = "." } = content;
    const top = join(this.root, target);
    await checkOut(pin, top, { ...content, indexFile: this.indexFile });
    const differences = await diffTrees(gitIn(repositoryAt(top)), from, pin.tree ?? pin.commit);
    const isAwkward = ({ path, from, to }: Difference): boolean =>
      RULES.test(path) || [from, to].some((version) => submoduleCommit(version));
    return differences.some(isAwkward) ? undefined : differences;
  }

  async noteInventory(inventory: Inventory): Promise<void> {
    saveInventory(this.inventoryFile, inventory);
    await untilClockMoves(join(this.dir, "clock"));
  }

  /** Deletes the notes on its files, so that no checkout is made of those. */
  forget(keepsInventory: boolean = false): void {
    for (const file of [this.madeFile, this.indexFile, ...(keepsInventory ? [] : [this.inventoryFile])])
      rmSync(file, { force: true });
  }

  async empty(): Promise<void> {
    this.forget();
    await removeTree(this.root);
  }

  /** Deletes all that is not as it was made, repositories too, or moves it into `keepIn`. It follows no link, and runs no git. */
  async putBack(keepIn?: string): Promise<void> {
    const made = this.read();
    if (made?.touched || !existsSync(this.inventoryFile)) return;
    const repositories: string[] = [];
    const before = readInventory(this.inventoryFile);
    const now = await takeInventory(this.root, (path, name) => name === ".git" && repositories.push(path) > 0);
    const { changed, removed } = compareInventories(before, now);
    const isOddFolder = (path: string): boolean => isFolderStamp(before.get(path)) && isFolderStamp(now.get(path));
    const strays = new Set([...changed.filter((path) => !isOddFolder(path)), ...repositories]);
    const outermost = [...strays].filter((path) => !strays.has(dirname(path)));
    if (keepIn) moveOut(this.root, keepIn, outermost, changed.filter(isOddFolder));
    const isRemoved = belowAny(removed);
    const touched = [
      ...new Set([
        ...changed.filter((path) => before.has(path)),
        ...(removed.length > 0 ? [...before.keys()].filter(isRemoved) : []),
      ]),
    ];
    if (!made || changed.some(isOddFolder) || touched.length > MAX_REPAIRS) return this.empty();

    chmodSync(this.root, statSync(this.dir).mode);
    for (const path of outermost) await removeTree(onDisk(this.root, path));
    // A crash from here on must not have the repairs taken for somebody's work.
    rmSync(this.madeFile);
    renameSync(this.inventoryFile, `${this.inventoryFile}.repairing`);
    for (const path of touched.sort()) this.repair(path, String(before.get(path)), made);
    this.save({ ...made, touched });
    renameSync(`${this.inventoryFile}.repairing`, this.inventoryFile);
  }

  /** Git writes a tracked file again when the checkout is moved. */
  private repair(path: string, stamp: string, { layer, target }: Made): void {
    const [to, inLayer] = [onDisk(this.root, path), relative(target, path)];
    if (isFolderStamp(stamp)) {
      mkdirSync(to);
      chmodSync(to, modeOfStamp(stamp));
    } else if (
      layer &&
      isReachedByNoLink(layer, inLayer) &&
      lstatSync(onDisk(layer, inLayer), { throwIfNoEntry: false })
    )
      cpSync(join(layer, inLayer), join(this.root, path), { verbatimSymlinks: true, preserveTimestamps: true });
  }

  /** Resolves to nothing where what is here cannot become `content`. */
  private async moveTo(content: SlotContent, key: string): Promise<Inventory | undefined> {
    const { pin, target = "." } = content;
    if (this.read()?.key !== key || Object.keys(pin.nested).length > 0) return undefined;
    await this.putBack();
    const made = this.read();
    if (!made?.touched) return undefined;
    rmSync(this.madeFile);
    const top = join(this.root, target);
    const differences = await this.move(content, made.tree);
    const inventory = readInventory(this.inventoryFile);
    // A new file that has taken the place of one of set-up's would leave a gap there later.
    if (!differences || differences.some(({ path, from }) => !from && inventory.has(join(target, path))))
      return undefined;
    const included = await this.addIncluded(top, content);
    if (made.excludes) {
      mkdirSync(dirname(join(top, EXCLUDE_FILE)), { recursive: true });
      writeFileSync(join(top, EXCLUDE_FILE), made.excludes, "latin1");
    }
    this.restamp(inventory, [...made.touched, ...[...differences, ...included].map(({ path }) => join(target, path))]);
    return inventory;
  }

  private restamp(inventory: Inventory, paths: string[]): void {
    const seen = new Set(["."]);
    for (const file of paths) {
      for (let path = file; !seen.has(path); path = dirname(path)) {
        seen.add(path);
        const stats = isReachedByNoLink(this.root, path)
          ? lstatSync(onDisk(this.root, path), { throwIfNoEntry: false })
          : undefined;
        if (stats) inventory.set(path, stampOf(stats));
        else inventory.delete(path);
      }
    }
  }

  private async addIncluded(top: string, { included, settings, signal }: SlotContent): Promise<Difference[]> {
    if (!included) return [];
    const git = gitIn(repositoryAt(top), signal).with({ settings });
    const files = await diffTrees(git, await git.emptyTree(), included);
    await writeOut(git, this.dir, files);
    return files;
  }

  private read(): Made | undefined {
    return existsSync(this.madeFile) ? JSON.parse(readFileSync(this.madeFile, "utf8")) : undefined;
  }

  private save(made: Made): void {
    writeFileSync(`${this.madeFile}.partial`, JSON.stringify(made));
    renameSync(`${this.madeFile}.partial`, this.madeFile);
  }
}

/** Moves `paths`. The folders above them, and `folders`, are made with the modes that they have. */
function moveOut(from: string, to: string, paths: string[], folders: string[]): void {
  const above = new Set<string>();
  for (const start of [...paths.map(dirname), ...folders])
    for (let dir = start; dir !== "."; dir = dirname(dir)) above.add(dir);
  const sorted = [...above].sort();
  for (const dir of sorted) mkdirSync(onDisk(to, dir), { recursive: true });
  for (const path of paths) renameSync(onDisk(from, path), onDisk(to, path));
  for (const dir of [...sorted.reverse(), "."]) chmodSync(onDisk(to, dir), lstatSync(onDisk(from, dir)).mode);
}
