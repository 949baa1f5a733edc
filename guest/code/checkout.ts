import { existsSync, lstatSync, mkdirSync, realpathSync, rmSync, statSync } from "node:fs";
import { rename } from "node:fs/promises";
import { dirname, join } from "node:path";
import type { CodeState } from "../journal/index.js";
import { type CommandSpec, runScriptCommand } from "../process/index.js";
import { removeTree } from "./folders.js";
import { GitError } from "./git.js";
import type { Inventory } from "./inventory.js";
import { readInventory, takeInventory, timeOfStamp } from "./inventory.js";
import { ignoreUntracked } from "./layers.js";
import { pinsIn, startRepository } from "./pin.js";
import { giveBack } from "./pool.js";
import { findRepository, gitIn, isRepository, objectFoldersOf, repositoryAt, setAlternates } from "./repository.js";
import { ensureLayer, runSetUp, type SetUpRun } from "./set-up.js";
import type { SlotContent } from "./slot.js";
import { Slot } from "./slot.js";
import { Snapshots, type TakenSnapshot } from "./snapshots.js";
import type { CodeStore } from "./store.js";
import { commitTree, submoduleCommit } from "./trees.js";
/** What a private checkout holds after a call. */
export interface CheckoutState {
  state: CodeState;
  /** Commits for all that is not part of its change, by a name for each. */
  kept: Record<string, string>;
  /** Ignored folders that were too large to keep. */
  tooLarge: string[];
  /** This call made or changed some of those. */
  hasLostOutput?: boolean;
  /** What was wrong with its repository. Its files were kept all the same. */
  fault?: string;
}

export interface CheckoutSpec extends SlotContent {
  /** This is run in the checkout's own folder, and takes the place of `layer`. */
  setUp?: SetUpRun & { name: string };
  signal: AbortSignal;
}

/** Where a checkout is. `dir` has the notes on it. */
export interface CheckoutFolders {
  dir: string;
  top: string;
}

/** `dir` may be a link, and the checkout is then where that leads. */
export const foldersIn = (dir: string): CheckoutFolders => ({
  dir,
  top: join(existsSync(dir) ? realpathSync(dir) : dir, "files"),
});

const MARKER = "made-at";
const BROKEN = "broken.git";

/** A worktree's folder, which has a repository of its own. One of git's worktrees would share its stash, branches and locks. */
export class Checkout {
  readonly dir: string;
  readonly top: string;
  private readonly snapshots: Snapshots;
  private tooLargeStamp = "";

  private constructor(
    { dir, top }: CheckoutFolders,
    private readonly store: CodeStore,
    private readonly spec: CheckoutSpec,
    baseline: Inventory,
  ) {
    [this.dir, this.top] = [dir, top];
    const { commit } = spec.pin;
    this.snapshots = new Snapshots(repositoryAt(top), store, {
      known: [commit, `${commit}^{tree}`],
      baseline,
      startTree: commit,
    });
  }

  static async make(folders: CheckoutFolders, store: CodeStore, given: CheckoutSpec): Promise<Checkout> {
    const [{ dir, top }, spec] = [folders, withStore(given, store)];
    const { setUp, signal } = spec;
    const slot = new Slot(dir, top);
    await removeTree(join(dir, BROKEN));
    const layer = setUp ? join(dirname(top), "set-ups", setUp.name) : spec.layer;
    const checkOut = (): Promise<void> => slot.checkOutAfresh({ ...spec, layer: undefined });
    if (setUp && layer) await ensureLayer(layer, setUp, { top, checkOut, signal });
    return new Checkout(folders, store, spec, await slot.fill({ ...spec, layer }));
  }

  /** Makes one in a folder that is mounted, and may hold a fresh checkout of `from`. A set-up runs there, and is not stored. */
  static async inPlace(
    folders: CheckoutFolders,
    store: CodeStore,
    given: CheckoutSpec,
    from: string | undefined,
    afterSetUp: () => void,
  ): Promise<Checkout> {
    const [{ dir, top }, spec] = [folders, withStore(given, store)];
    const slot = new Slot(dir, top);
    await slot.takeOver(spec, from);
    if (spec.setUp) {
      await runSetUp(spec.setUp, top, spec.signal).finally(afterSetUp);
      await gitIn(repositoryAt(top), spec.signal).run(["reset", "--hard", "--quiet", spec.pin.commit]);
      await ignoreUntracked(top, undefined, spec.signal);
    }
    const inventory = await takeInventory(top);
    await slot.noteInventory(inventory);
    return new Checkout(folders, store, spec, inventory);
  }

  static isMadeIn({ dir, top }: CheckoutFolders): boolean {
    return existsSync(new Slot(dir, top).inventoryFile);
  }

  /** Takes over a checkout that another process has worked in. */
  static async adopt(folders: CheckoutFolders, store: CodeStore, given: CheckoutSpec): Promise<Checkout> {
    const spec = withStore(given, store);
    if (isRepository(folders.top)) setAlternates(join(folders.top, ".git"), spec.alternates);
    const checkout = new Checkout(folders, store, spec, await baselineIn(folders));
    checkout.unlock();
    return checkout;
  }

  /** Brings a fresh checkout to where its worktree stands. `prefix` is where commands start, from the top. */
  async bringTo({ state, rebuildCommands }: WorktreeSpec, prefix: string, hasNewServices?: boolean): Promise<void> {
    const cwd = join(this.top, prefix);
    const commands = rebuildCommands.filter(({ isForServices }) => hasNewServices || !isForServices);
    for (const { found, ...command } of commands) {
      if (found) await this.restore(found);
      mkdirSync(cwd, { recursive: true });
      await runScriptCommand(command, cwd, this.spec.signal);
    }
    if (state) await this.restore(state);
    mkdirSync(cwd, { recursive: true });
  }

  private async restore(state: CodeState): Promise<void> {
    const { snapshots } = this;
    await snapshots.restore(state);
    const { state: now, extras } = await snapshots.take();
    this.tooLargeStamp = extras?.tooLargeStamp ?? "";
    if (!now.ignored || now.ignored === state.ignored) return;
    // A command that ran again has made ignored files which a later call had deleted.
    const surplus = await snapshots.diff(now.ignored, state.ignored ?? (await snapshots.git.emptyTree()));
    await snapshots.writeOut(surplus.filter(({ to }) => !to));
  }

  /** Stores all that is here. If it rejects, all is still where the call left it. */
  async take(): Promise<CheckoutState> {
    this.unlock();
    let fault: string | undefined;
    const { state, nested, extras } = await this.takeSound().catch((error) => {
      if (!(error instanceof GitError)) throw error;
      fault = error.message;
      return this.takeWithNewRepository(error);
    });
    const { tooLarge = [], tooLargeStamp = "" } = extras ?? {};
    const hasLostOutput = tooLargeStamp !== this.tooLargeStamp && tooLarge.length > 0;
    this.tooLargeStamp = tooLargeStamp;
    const kept = { ...(await this.extras(state)), ...(await this.histories(state, nested)) };
    return { state, kept, tooLarge, hasLostOutput, fault };
  }

  /** It has the remains of a repository that a call broke, in which commits may be. */
  get holdsRemains(): boolean {
    return existsSync(join(this.dir, BROKEN));
  }

  private async takeWithNewRepository(cause: GitError): Promise<TakenSnapshot> {
    const [gitDir, aside] = [join(this.top, ".git"), join(this.dir, BROKEN)];
    if (lstatSync(gitDir, { throwIfNoEntry: false })) await rename(gitDir, aside);
    try {
      const git = await startRepository(this.spec.pin, this.top, { ...this.spec, signal: undefined });
      await git.run(["read-tree", "HEAD"]);
      return await this.snapshots.take();
    } catch {
      await removeTree(gitDir);
      if (this.holdsRemains) await rename(aside, gitDir);
      throw cause;
    }
  }

  /** Deletes its files, or gives them back to their pool. */
  remove(): Promise<void> {
    return removeCheckout(this.dir);
  }

  /** No process of a call outlives it, so a lock that is still there is nobody's. */
  private unlock(): void {
    for (const name of ["index.lock", "HEAD.lock"]) rmSync(join(this.top, ".git", name), { force: true });
  }

  private async takeSound(): Promise<TakenSnapshot> {
    const taken = await this.snapshots.take();
    if (!existsSync(join(this.top, ".git/objects/info/alternates"))) throw new GitError("its repository was replaced");
    return taken;
  }

  private async extras({ tree, plain, commit, ignored, refs = {} }: CodeState): Promise<CheckoutState["kept"]> {
    const { git } = this.snapshots;
    const { commit: base } = this.spec.pin;
    const kept: CheckoutState["kept"] = {};
    const head = commit && (await git.descends(commit, base)) ? commit : base;
    for (const [name, tip] of Object.entries({ ...refs, ...(commit && { head: commit }) })) {
      const own = await git.commitOf(tip);
      if (own && !(await git.descends(head, own)))
        kept[name.replace("refs/heads/", "branch-").replace("refs/tags/", "tag-")] = own;
    }
    if (ignored) kept.ignored = await commitTree(git, ignored, [], "Files that git ignores", 0);
    if (plain) kept.submodules = await commitTree(git, tree, [head], "The submodules' files, as they were left", 0);
    const made = [kept.ignored, kept.submodules].flatMap((tip) => tip ?? []);
    if (made.length > 0) await this.store.keep(git, made, [head, tree, ...(ignored ? [ignored] : [])]);
    return kept;
  }

  /** Resolves to the commits of repositories inside, which the checkout's own repository does not have. */
  private async histories({ plain, tree }: CodeState, nested: string[]): Promise<CheckoutState["kept"]> {
    const { pin } = this.spec;
    const linked = (await this.snapshots.diff(pin.commit, plain ?? tree)).filter(({ to }) => submoduleCommit(to));
    const pinned = new Map(pinsIn(pin).slice(1));
    const kept: CheckoutState["kept"] = {};
    for (const path of new Set([...nested, ...linked.map((one) => one.path), ...pinned.keys()])) {
      const repository = isRepository(join(this.top, path)) && (await findRepository(join(this.top, path)));
      if (!repository) continue;
      const git = this.store.under(gitIn(repository), objectFoldersOf(repository));
      const head = await git.commitOf("HEAD");
      const others = Object.entries(await git.refs("refs/heads", "refs/stash")).filter(([, tip]) => tip !== head);
      const tips = [["", head], ...others].filter(
        (one): one is [string, string] => one[1] !== undefined && one[1] !== pinned.get(path)?.commit,
      );
      // They are packed whole, since whoever fetches them has none of that repository's history.
      if (tips.length > 0)
        await this.store.keep(
          git,
          tips.map(([, tip]) => tip),
          [],
        );
      for (const [name, tip] of tips) kept[`repository-${path}${name.replace(/^refs\/(heads\/)?/, "-")}`] = tip;
    }
    return kept;
  }
}

const withStore = (spec: CheckoutSpec, { objects }: CodeStore): CheckoutSpec => ({
  ...spec,
  alternates: [...new Set([...spec.alternates, objects])],
});

export async function removeCheckout(dir: string): Promise<void> {
  const isPooled = lstatSync(dir, { throwIfNoEntry: false })?.isSymbolicLink();
  await (isPooled ? giveBack(dir, () => new Slot(dir, foldersIn(dir).top).putBack()) : removeTree(dir));
}

/** A checkout of journal version 2 has no inventory. All in it that is older than its marker is as it was made. */
async function baselineIn({ dir, top }: CheckoutFolders): Promise<Inventory> {
  const { inventoryFile } = new Slot(dir, top);
  if (existsSync(inventoryFile)) return readInventory(inventoryFile);
  const madeAt = statSync(join(dir, MARKER)).ctimeMs;
  return new Map([...(await takeInventory(top))].filter(([, stamp]) => timeOfStamp(stamp) <= madeAt));
}

/** All that it takes to build a worktree as it stands, on any machine. */
export interface WorktreeSpec {
  base: string;
  /** Absent while nothing has been done in it. */
  state?: CodeState;
  rebuildCommands: EarlierCommand[];
}

/** A command that left something which no snapshot has: output that was too large to keep, or data in a service. */
export interface EarlierCommand extends CommandSpec {
  /** The files as it found them, unless those were the base's. */
  found?: CodeState;
  /** It has to run again only where services have started afresh. */
  isForServices?: boolean;
}

/** Nothing is left if this fails or is stopped. */
export async function buildWorktree(
  folders: CheckoutFolders,
  store: CodeStore,
  spec: CheckoutSpec,
  worktree: WorktreeSpec,
  prefix: string,
): Promise<Checkout> {
  try {
    const checkout = await Checkout.make(folders, store, spec);
    await checkout.bringTo(worktree, prefix);
    return checkout;
  } catch (error) {
    await removeCheckout(folders.dir);
    throw error;
  }
}
