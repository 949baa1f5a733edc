import { existsSync, lstatSync, mkdirSync, rmSync, statSync } from "node:fs";
import { rename, rm } from "node:fs/promises";
import { join } from "node:path";
import type { CodeState } from "../journal/index.js";
import { type CommandSpec, runScriptCommand } from "../process/index.js";
import { GitError } from "./git.js";
import type { Inventory } from "./inventory.js";
import { readInventory, saveInventory, takeInventory, timeOfStamp, untilClockMoves } from "./inventory.js";
import { addSetUp } from "./layers.js";
import { type CheckoutOptions, checkOut, type Pin, pinsIn, startRepository } from "./pin.js";
import { findRepository, gitIn, isRepository, objectFoldersOf, repositoryAt, setAlternates } from "./repository.js";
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

export interface CheckoutSpec extends CheckoutOptions {
  pin: Pin;
  /** The folder that holds what set-up made. */
  setUp?: string;
}

const MARKER = "made-at";
const INVENTORY = "inventory.json";
const BROKEN = "broken.git";

/** A worktree's folder, which has a repository of its own. One of git's worktrees would share its stash, branches and locks. */
export class Checkout {
  readonly top: string;
  private snapshots!: Snapshots;
  private tooLargeStamp = "";

  private constructor(
    readonly dir: string,
    private readonly store: CodeStore,
    private readonly spec: CheckoutSpec,
  ) {
    this.top = join(dir, "files");
  }

  /** Leaves nothing if it fails or is stopped. */
  static async make(dir: string, store: CodeStore, spec: CheckoutSpec): Promise<Checkout> {
    const checkout = new Checkout(dir, store, spec);
    try {
      await checkout.remove();
      await checkOut(spec.pin, checkout.top, checkout.options());
      if (spec.setUp) await addSetUp(spec.setUp, checkout.top, spec.signal);
      const baseline = await takeInventory(checkout.top);
      saveInventory(join(dir, INVENTORY), baseline);
      await Promise.all([checkout.track(baseline), untilClockMoves(join(dir, MARKER))]);
      return checkout;
    } catch (error) {
      await checkout.remove();
      throw error;
    }
  }

  /** Takes over a checkout that an engine left behind when it died. */
  static async adopt(dir: string, store: CodeStore, spec: CheckoutSpec): Promise<Checkout> {
    const checkout = new Checkout(dir, store, spec);
    setAlternates(join(checkout.top, ".git"), checkout.options().alternates);
    await checkout.track(await baselineIn(dir, checkout.top));
    checkout.unlock();
    return checkout;
  }

  async restore(state: CodeState): Promise<void> {
    await this.snapshots.restore(state);
    this.tooLargeStamp = (await this.snapshots.take()).extras?.tooLargeStamp ?? "";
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
      const git = await startRepository(this.spec.pin, this.top, { ...this.options(), signal: undefined });
      await git.run(["read-tree", "HEAD"]);
      return await this.snapshots.take();
    } catch {
      await removeTree(gitDir);
      if (this.holdsRemains) await rename(aside, gitDir);
      throw cause;
    }
  }

  remove(): Promise<void> {
    return removeTree(this.dir);
  }

  private options(): CheckoutOptions {
    return { ...this.spec, alternates: [...this.spec.alternates, this.store.objects] };
  }

  private async track(baseline: Inventory): Promise<void> {
    const repository = repositoryAt(this.top);
    const { commit } = this.spec.pin;
    const git = this.store.under(gitIn(repository), this.spec.alternates);
    const tree = await git.treeOf(commit).catch(() => undefined);
    this.snapshots = new Snapshots(repository, this.store, {
      known: tree ? [commit, tree] : [commit],
      baseline,
      startTree: commit,
    });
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

/** A checkout of journal version 2 has no inventory. All in it that is older than its marker is as it was made. */
async function baselineIn(dir: string, top: string): Promise<Inventory> {
  if (existsSync(join(dir, INVENTORY))) return readInventory(join(dir, INVENTORY));
  const madeAt = statSync(join(dir, MARKER)).ctimeMs;
  return new Map([...(await takeInventory(top))].filter(([, stamp]) => timeOfStamp(stamp) <= madeAt));
}

/** Some tools make their caches read-only, which only root can delete as they are. */
export async function removeTree(dir: string): Promise<void> {
  await rm(dir, { recursive: true, force: true }).catch(async () => {
    await (await import("execa")).execa("chmod", ["-R", "u+rwX", "--", dir], { reject: false });
    await rm(dir, { recursive: true, force: true });
  });
}

/** All that it takes to build a worktree as it stands, on any machine. */
export interface WorktreeSpec {
  base: string;
  /** Absent while nothing has been done in it. */
  state?: CodeState;
  /** The commands whose output was too large to keep. */
  rebuildCommands: CommandSpec[];
}

/** `prefix` is where commands start, from the top. */
export async function buildWorktree(
  dir: string,
  store: CodeStore,
  spec: CheckoutSpec & { signal: AbortSignal },
  { state, rebuildCommands }: WorktreeSpec,
  prefix: string,
): Promise<Checkout> {
  const checkout = await Checkout.make(dir, store, spec);
  try {
    if (state) await checkout.restore(state);
    mkdirSync(join(checkout.top, prefix), { recursive: true });
    for (const command of rebuildCommands) await runScriptCommand(command, join(checkout.top, prefix), spec.signal);
    if (state && rebuildCommands.length > 0) await checkout.restore(state);
    return checkout;
  } catch (error) {
    await checkout.remove();
    throw error;
  }
}
