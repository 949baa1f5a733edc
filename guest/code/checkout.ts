import { existsSync, mkdirSync, rmSync, statSync } from "node:fs";
import { rm } from "node:fs/promises";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import type { CodeState } from "../journal/index.js";
import { type CommandSpec, runScriptCommand } from "../process/index.js";
import { GitError } from "./git.js";
import { fileTimeNow } from "./ignored.js";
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
/** A file's time is coarse. After this long, a new file is sure to be newer than the marker. */
const CLOCK_TICK_MS = 15;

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
      await checkout.track(fileTimeNow(join(dir, MARKER)));
      await sleep(CLOCK_TICK_MS);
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
    await checkout.track(statSync(join(dir, MARKER)).ctimeMs);
    checkout.unlock();
    return checkout;
  }

  async restore(state: CodeState): Promise<void> {
    await this.snapshots.restore(state);
    this.tooLargeStamp = (await this.snapshots.ignored?.take(() => false))?.tooLargeStamp ?? "";
  }

  /** Stores all that is here. */
  async take(): Promise<CheckoutState> {
    this.unlock();
    let fault: string | undefined;
    const { state, nested, ignored } = await this.takeSound().catch(async (error) => {
      if (!(error instanceof GitError)) throw error;
      fault = error.message;
      await rm(join(this.top, ".git"), { recursive: true, force: true });
      await (await startRepository(this.spec.pin, this.top, { ...this.options(), signal: undefined })).run([
        "read-tree",
        "HEAD",
      ]);
      return this.snapshots.take();
    });
    const { tooLarge = [], tooLargeStamp = "" } = ignored ?? {};
    const hasLostOutput = tooLargeStamp !== this.tooLargeStamp && tooLarge.length > 0;
    this.tooLargeStamp = tooLargeStamp;
    return {
      state,
      kept: { ...(await this.extras(state)), ...(await this.histories(state, nested)) },
      tooLarge,
      hasLostOutput,
      fault,
    };
  }

  remove(): Promise<void> {
    return removeTree(this.dir);
  }

  private options(): CheckoutOptions {
    return { ...this.spec, alternates: [...this.spec.alternates, this.store.objects] };
  }

  private async track(wholeSince: number): Promise<void> {
    const repository = repositoryAt(this.top);
    const { commit } = this.spec.pin;
    const git = this.store.under(gitIn(repository), this.spec.alternates);
    const tree = await git.treeOf(commit).catch(() => undefined);
    this.snapshots = new Snapshots(repository, this.store, { known: tree ? [commit, tree] : [commit], wholeSince });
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
