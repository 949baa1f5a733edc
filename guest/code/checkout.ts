import { existsSync, mkdirSync, rmSync, statSync } from "node:fs";
import { rm } from "node:fs/promises";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import type { CodeState } from "../journal/index.js";
import { type CommandOrder, runOrderedCommand } from "../process/index.js";
import { GitError } from "./git.js";
import { fileTimeNow } from "./ignored.js";
import { addSetUp } from "./layers.js";
import { type Layout, layOut, type Pin, pinsIn, startRepository } from "./pin.js";
import { borrow, findRepository, gitIn, isRepository, objectFoldersOf, repositoryAt } from "./repository.js";
import { Snapshots, type Taken } from "./snapshots.js";
import type { CodeStore } from "./store.js";
import { commitTree, submoduleCommit } from "./trees.js";
/** What a private checkout holds after a call. */
export interface Left {
  state: CodeState;
  /** Commits for all that is not part of its change, by a name for each. */
  kept: Record<string, string>;
  /** Ignored folders that were too large to keep. */
  unkept: string[];
  /** This call made or changed some of those. */
  madeUnkept?: boolean;
  /** What was wrong with its repository. Its files were kept all the same. */
  fault?: string;
}

export interface CheckoutOrder extends Layout {
  pin: Pin;
  /** The folder that holds what set-up made. */
  setUp?: string;
}

const MARKER = "made-at";
/** A file's time is coarse. After this long, a new file is sure to be newer than the marker. */
const CLOCK_TICK_MS = 15;

/** A worktree's folder, which has a repository of its own. One of git's worktrees would share its stash, branches and locks. */
export class Checkout {
  readonly top: string;
  private snapshots!: Snapshots;
  private unkeptStamp = "";

  private constructor(
    readonly dir: string,
    private readonly store: CodeStore,
    private readonly order: CheckoutOrder,
  ) {
    this.top = join(dir, "files");
  }

  /** Leaves nothing if it fails or is stopped. */
  static async make(dir: string, store: CodeStore, order: CheckoutOrder): Promise<Checkout> {
    const checkout = new Checkout(dir, store, order);
    try {
      await checkout.remove();
      await layOut(order.pin, checkout.top, checkout.layout());
      if (order.setUp) await addSetUp(order.setUp, checkout.top, order.signal);
      await checkout.watch(fileTimeNow(join(dir, MARKER)));
      await sleep(CLOCK_TICK_MS);
      return checkout;
    } catch (error) {
      await checkout.remove();
      throw error;
    }
  }

  /** One that an engine left behind when it died. */
  static async adopt(dir: string, store: CodeStore, order: CheckoutOrder): Promise<Checkout> {
    const checkout = new Checkout(dir, store, order);
    borrow(join(checkout.top, ".git"), checkout.layout().lenders);
    await checkout.watch(statSync(join(dir, MARKER)).ctimeMs);
    checkout.unlock();
    return checkout;
  }

  async restore(state: CodeState): Promise<void> {
    await this.snapshots.restore(state);
    this.unkeptStamp = (await this.snapshots.ignored?.take(() => false))?.unkeptStamp ?? "";
  }

  /** Stores all that is here. */
  async take(): Promise<Left> {
    this.unlock();
    let fault: string | undefined;
    const { state, nested, ignored } = await this.takeSound().catch(async (error) => {
      if (!(error instanceof GitError)) throw error;
      fault = error.message;
      await rm(join(this.top, ".git"), { recursive: true, force: true });
      await (await startRepository(this.order.pin, this.top, { ...this.layout(), signal: undefined })).run([
        "read-tree",
        "HEAD",
      ]);
      return this.snapshots.take();
    });
    const { unkept = [], unkeptStamp = "" } = ignored ?? {};
    const madeUnkept = unkeptStamp !== this.unkeptStamp && unkept.length > 0;
    this.unkeptStamp = unkeptStamp;
    return {
      state,
      kept: { ...(await this.extras(state)), ...(await this.histories(state, nested)) },
      unkept,
      madeUnkept,
      fault,
    };
  }

  remove(): Promise<void> {
    return removeTree(this.dir);
  }

  private layout(): Layout {
    return { ...this.order, lenders: [...this.order.lenders, this.store.objects] };
  }

  private async watch(wholeSince: number): Promise<void> {
    const repository = repositoryAt(this.top);
    const { commit } = this.order.pin;
    const git = this.store.under(gitIn(repository), this.order.lenders);
    const tree = await git.treeOf(commit).catch(() => undefined);
    this.snapshots = new Snapshots(repository, this.store, { known: tree ? [commit, tree] : [commit], wholeSince });
  }

  /** No process of a call outlives it, so a lock that is still there is nobody's. */
  private unlock(): void {
    for (const name of ["index.lock", "HEAD.lock"]) rmSync(join(this.top, ".git", name), { force: true });
  }

  private async takeSound(): Promise<Taken> {
    const taken = await this.snapshots.take();
    if (!existsSync(join(this.top, ".git/objects/info/alternates"))) throw new GitError("its repository was replaced");
    return taken;
  }

  private async extras({ tree, plain, commit, ignored, refs = {} }: CodeState): Promise<Left["kept"]> {
    const { git } = this.snapshots;
    const { commit: base } = this.order.pin;
    const kept: Left["kept"] = {};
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

  /** The commits of repositories inside, which the checkout's own repository does not have. */
  private async histories({ plain, tree }: CodeState, nested: string[]): Promise<Left["kept"]> {
    const { pin } = this.order;
    const linked = (await this.snapshots.diff(pin.commit, plain ?? tree)).filter(({ to }) => submoduleCommit(to));
    const pinned = new Map(pinsIn(pin).slice(1));
    const kept: Left["kept"] = {};
    for (const path of new Set([...nested, ...linked.map((one) => one.path), ...pinned.keys()])) {
      const repository = isRepository(join(this.top, path)) && (await findRepository(join(this.top, path)));
      if (!repository) continue;
      const git = this.store.under(gitIn(repository), objectFoldersOf(repository));
      const head = await git.commitOf("HEAD");
      const others = Object.entries(await git.refs("refs/heads", "refs/stash")).filter(([, tip]) => tip !== head);
      const tips = [["", head], ...others].filter(
        (one): one is [string, string] => one[1] !== undefined && one[1] !== pinned.get(path)?.commit,
      );
      // Whole, since whoever fetches them has none of that repository's history.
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

/** Some tools make their caches read-only, which only root can delete as they are. */
export async function removeTree(dir: string): Promise<void> {
  await rm(dir, { recursive: true, force: true }).catch(async () => {
    await (await import("execa")).execa("chmod", ["-R", "u+rwX", "--", dir], { reject: false });
    await rm(dir, { recursive: true, force: true });
  });
}

/** All that it takes to build a worktree as it stands, on any machine. */
export interface WorktreeOrder {
  base: string;
  /** Absent while nothing has been done in it. */
  state?: CodeState;
  /** The commands whose output was too large to keep. */
  again: CommandOrder[];
  /** On a worker: run this in it, and no agent. */
  command?: CommandOrder;
}

/** `prefix` is where commands start, from the top. */
export async function buildWorktree(
  dir: string,
  store: CodeStore,
  order: CheckoutOrder & { signal: AbortSignal },
  { state, again }: WorktreeOrder,
  prefix: string,
): Promise<Checkout> {
  const checkout = await Checkout.make(dir, store, order);
  try {
    if (state) await checkout.restore(state);
    mkdirSync(join(checkout.top, prefix), { recursive: true });
    for (const command of again) await runOrderedCommand(command, join(checkout.top, prefix), order.signal);
    if (state && again.length > 0) await checkout.restore(state);
    return checkout;
  } catch (error) {
    await checkout.remove();
    throw error;
  }
}
