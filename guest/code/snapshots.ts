import { cpSync, existsSync, lstatSync } from "node:fs";
import { join } from "node:path";
import type { CodeState } from "../journal/index.js";
import { MB, UserError } from "../support/index.js";
import type { TakenExtras } from "./extras.js";
import { Extras } from "./extras.js";
import type { Git } from "./git.js";
import type { Inventory } from "./inventory.js";
import { stampOf } from "./inventory.js";
import { nulSeparated, onDisk } from "./names.js";
import { initialRefsOf } from "./pin.js";
import { gitIn, objectFoldersOf, type Repository } from "./repository.js";
import type { Overlooked } from "./status.js";
import { filesInside, readOverlooked, readStatus, type Status } from "./status.js";
import { type CodeStore, copyObjects } from "./store.js";
import { type Difference, diffTrees, withIndex, writeOut } from "./trees.js";

/** A snapshot's files, and what else was seen in taking it. */
export interface TakenSnapshot {
  state: CodeState;
  uncommitted: number;
  /** Repositories inside that are not submodules. */
  nested: string[];
  extras?: Omit<TakenExtras, "state">;
}

export interface TakeOptions {
  /** It throws `TooLarge` rather than take long. */
  bounded?: boolean;
  /** Nobody was allowed to write since the last snapshot, or the baseline. If git agrees, ignored files are not looked at. */
  isUnwritten?: boolean;
}

/** What tells the states of a folder apart. */
export interface Tracker {
  take(how?: TakeOptions): Promise<TakenSnapshot>;
  diff(from: string, to: string): Promise<Difference[]>;
}

type Trees = Pick<CodeState, "tree" | "plain">;

export class TooLarge extends UserError {}

/** The branches that hold runs' changes start with this. */
export const CHANGE_BRANCHES = "agent-compose/";

export const MAX_LISTED_FILES = 50_000;
const MAX_UNTRACKED_BYTES = 1024 * MB;

export interface SnapshotOptions {
  /** Commits and trees that the store can lean on. By default the first commit that is seen. The last has the source's files. */
  known?: string[];
  excludes?(path: string, isUntracked?: boolean): boolean;
  /** This is given where the folder may have to be made again. Its branches, and all that differs from this, are then kept too. */
  baseline?: Inventory;
  /** The files before any call. By default they are those of the first snapshot. */
  startTree?: string;
  /** The repository is ours, for a folder that has none, so its index can be written. */
  ownsIndex?: boolean;
  signal?: AbortSignal;
}

/** Takes and restores the snapshots of one repository's working files. The repository itself is only read, until a restore. */
export class Snapshots implements Tracker {
  /** Reads the repository and the store, and writes to the store. */
  readonly git: Git;
  readonly extras?: Extras;
  private readonly own: Git;
  private base?: string[];
  private kept: string[] = [];
  private startTree?: string;
  private flags?: { stamp: string; overlooked: Overlooked };
  private clean?: { commit: string; tree: string };

  constructor(
    readonly repository: Repository,
    readonly store: CodeStore,
    private readonly options: SnapshotOptions = {},
  ) {
    this.own = gitIn(repository, options.signal);
    this.git = store.under(this.own, objectFoldersOf(repository));
    this.base = options.known;
    this.startTree = options.startTree;
    if (options.baseline) this.extras = new Extras(this.git, store.scratch, options.baseline);
  }

  async take({ bounded, isUnwritten }: TakeOptions = {}): Promise<TakenSnapshot> {
    const { excludes = () => false } = this.options;
    const [{ status, trees }, refs] = await Promise.all([
      this.readFiles(excludes, bounded),
      this.extras && this.ownRefs(),
    ]);
    const { commit, branch, uncommitted, nested } = status;
    const hasEarlierEdits = !this.startTree && (await this.noteEarlierEdits(trees.tree));
    this.startTree ??= trees.tree;
    const known = isUnwritten && !hasEarlierEdits ? this.extras?.lastAt(trees.tree) : undefined;
    const extras = known ?? (await this.extras?.take(trees.tree, this.startTree, status, excludes));
    const state = { ...trees, commit, branch, refs, ...extras?.state };
    this.base ??= commit ? [commit, await this.treeOfCommit(commit)] : [];
    await this.keep(state);
    return { state, uncommitted: uncommitted.length, nested, extras };
  }

  /** A file that differed from the source before any call has to come back with its bytes and its mode too. */
  private async noteEarlierEdits(tree: string): Promise<boolean> {
    const source = this.options.known?.at(-1);
    if (!this.extras || !source || source === tree) return false;
    const paths = (await this.diff(source, tree)).map(({ path }) => path);
    this.extras.countAsChanged(paths);
    return paths.length > 0;
  }

  diff(from: string, to: string): Promise<Difference[]> {
    return diffTrees(this.git, from, to);
  }

  /** Makes the working files, HEAD and the branches what `to` says. */
  async restore(to: CodeState): Promise<void> {
    await this.extras?.remove(to);
    const { state: from } = await this.take();
    await this.writeOut(await this.diff(from.tree, to.tree));
    await this.restoreExtras(to);
    if (!to.commit || (to.commit === from.commit && to.branch === from.branch)) return;
    await this.copyToRepository([to.commit]);
    if (to.branch) await this.own.run(["symbolic-ref", "HEAD", `refs/heads/${to.branch}`]);
    await this.own.run(["update-ref", ...(to.branch ? [] : ["--no-deref"]), "HEAD", to.commit]);
    await this.own.run(["reset", "--quiet"]);
  }

  /** Brings back all but the files of a state's tree and the branch that is checked out. */
  async restoreExtras(state: Partial<CodeState>): Promise<void> {
    const { refs = {} } = state;
    await this.extras?.write(state);
    await this.extras?.takeOver(state);
    if (Object.keys(refs).length === 0) return;
    const [now, head] = [await this.ownRefs(), await this.own.maybe(["symbolic-ref", "--quiet", "HEAD"])];
    await this.copyToRepository(Object.values(refs));
    for (const [name, tip] of Object.entries(refs).reverse()) {
      if (name === head || now?.[name] === tip) continue;
      const stash = ["update-ref", "--create-reflog", "-m", "restored", "refs/stash", tip];
      await this.own.run(name.startsWith("refs/") ? ["update-ref", name, tip] : stash);
    }
  }

  writeOut(differences: Difference[]): Promise<void> {
    return writeOut(this.git, this.store.scratch, differences);
  }

  /** Puts commits of the store into the repository itself. It may have `base` already. */
  async copyToRepository(tips: string[], base?: string): Promise<void> {
    const held = base && (await this.own.commitOf(base));
    await copyObjects(this.git, this.own, tips, held ? [held] : this.knownCommits());
    await this.store.copyLfsTo(this.repository.commonDir);
  }

  private knownCommits(): string[] {
    return [...(this.base ?? []), ...Object.values(initialRefsOf(this.repository))];
  }

  /** Packs a commit that was made here. */
  keepCommit(commit: string, known: string[]): Promise<void> {
    return this.store.keep(this.git, [commit], known);
  }

  private async keep(state: CodeState): Promise<void> {
    const tips = tipsOf(state);
    const known = [...(this.base ?? []), ...this.kept];
    const isAsCommitted = this.clean?.tree === state.tree && known.includes(`${this.clean.commit}^{tree}`);
    const fresh = tips.filter((tip) => !known.includes(tip) && !(isAsCommitted && tip === state.tree));
    const hasCommits = fresh.some((tip) => tip === state.commit || Object.values(state.refs ?? {}).includes(tip));
    if (fresh.length > 0)
      await this.store.keep(this.git, fresh, hasCommits ? [...known, ...this.knownCommits()] : known);
    if (fresh.length > 0 && this.extras) await this.store.copyLfsFrom(this.repository);
    this.kept = tips;
  }

  private async treeOfCommit(commit: string): Promise<string> {
    if (this.clean?.commit !== commit) this.clean = { commit, tree: await this.git.treeOf(commit) };
    return this.clean.tree;
  }

  private async readFiles(
    excludes: NonNullable<SnapshotOptions["excludes"]>,
    bounded?: boolean,
  ): Promise<{ status: Status; trees: Trees }> {
    const [usual, { assumedUnchanged, skipped }] = await Promise.all([
      readStatus(this.git, excludes),
      this.overlooked(),
    ]);
    if (bounded) this.checkSize(usual.untracked);
    // A file that is skipped and absent lies outside a sparse checkout, and was not deleted.
    const present = skipped.filter((path) => lstatSync(onDisk(this.repository.top, path), { throwIfNoEntry: false }));
    const flags = Object.entries({ "--no-assume-unchanged": assumedUnchanged, "--no-skip-worktree": present }).filter(
      ([, paths]) => paths.length > 0,
    );
    if (flags.length === 0 && usual.commit && usual.uncommitted.length === 0)
      return { status: usual, trees: { tree: await this.treeOfCommit(usual.commit) } };
    return this.withOwnIndex(async (git) => {
      for (const [flag, paths] of flags) await git.run(["update-index", flag, "-z", "--stdin"], nulSeparated(paths));
      const status = flags.length > 0 ? await readStatus(git, excludes) : usual;
      return { status, trees: await this.update(git, status) };
    });
  }

  /** The index is read again only when it has changed. */
  private overlooked(): Promise<Overlooked> {
    const stats = lstatSync(join(this.repository.gitDir, "index"), { throwIfNoEntry: false });
    if (!stats || this.options.ownsIndex) return Promise.resolve({ assumedUnchanged: [], skipped: [] });
    const stamp = stampOf(stats);
    if (this.flags?.stamp === stamp) return Promise.resolve(this.flags.overlooked);
    return readOverlooked(this.git).then((overlooked) => {
      this.flags = { stamp, overlooked };
      return overlooked;
    });
  }

  private withOwnIndex<T>(use: (git: Git) => Promise<T>): Promise<T> {
    if (this.options.ownsIndex) return use(this.git);
    return withIndex(this.git, this.store.scratch, (git, file) => {
      const index = join(this.repository.gitDir, "index");
      // The copy keeps its time, by which git knows which entries it cannot trust.
      if (existsSync(index)) cpSync(index, file, { preserveTimestamps: true });
      return use(git);
    });
  }

  /** A repository inside goes in as its files, since its commits are nowhere else. */
  private async update(git: Git, { changed, deleted, untracked, nested, submodules }: Status): Promise<Trees> {
    const { top } = this.repository;
    const inside = async (paths: string[]): Promise<string[]> =>
      (await filesInside(top, paths)).filter((path) => !this.options.excludes?.(path, true));
    const apply = async (gone: string[], there: string[]): Promise<string> => {
      if (gone.length > 0) await git.run(["update-index", "--force-remove", "-z", "--stdin"], nulSeparated(gone));
      if (there.length > 0)
        await git.run(["update-index", "--add", "--remove", "--replace", "-z", "--stdin"], nulSeparated(there));
      return git.run(["write-tree"]);
    };
    const plain = await apply([...deleted, ...nested], [...changed, ...untracked, ...(await inside(nested))]);
    return submodules.length === 0
      ? { tree: plain }
      : { plain, tree: await apply(submodules, await inside(submodules)) };
  }

  /** Resolves to the stashes, and the branches and tags that differ from those that the checkout began with. Those of changes are recorded with their calls. */
  private async ownRefs(): Promise<CodeState["refs"]> {
    const initial = initialRefsOf(this.repository);
    const { "refs/stash": hasStash, ...all } = await this.git.refs("refs/heads", "refs/tags", "refs/stash");
    const stashes = hasStash ? await this.git.lines(["rev-list", "--walk-reflogs", "refs/stash"]) : [];
    const own = [
      ...Object.entries(all).filter(
        ([name, tip]) => initial[name] !== tip && !name.startsWith(`refs/heads/${CHANGE_BRANCHES}`),
      ),
      ...stashes.map((tip, position) => [`stash-${position}`, tip]),
    ];
    return own.length > 0 ? Object.fromEntries(own) : undefined;
  }

  private checkSize(untracked: string[]): void {
    const sizeOf = (path: string): number =>
      lstatSync(onDisk(this.repository.top, path), { throwIfNoEntry: false })?.size ?? 0;
    if (
      untracked.length > MAX_LISTED_FILES ||
      untracked.reduce((sum, path) => sum + sizeOf(path), 0) > MAX_UNTRACKED_BYTES
    )
      throw new TooLarge(
        `it has more than ${MAX_LISTED_FILES} files or ${MAX_UNTRACKED_BYTES / MB} MB that git neither tracks nor ignores`,
      );
  }
}

/** Returns the objects that a state names. */
export function tipsOf({ tree, plain, commit, ignored, unconverted, layout, refs = {} }: CodeState): string[] {
  return [tree, plain, commit, ignored, unconverted, layout, ...Object.values(refs)].flatMap((tip) => tip ?? []);
}
