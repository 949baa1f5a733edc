import { existsSync, readdirSync, readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { rmdir } from "node:fs/promises";
import { join } from "node:path";
import {
  buildWorktree,
  CHANGE_BRANCHES,
  Checkout,
  type CheckoutSpec,
  conversionsOf,
  pinOf,
  removeTree,
  type Snapshots,
  type WorktreeSpec,
} from "../../code/index.js";
import { type CallRecord, RunFault, type RunHeader } from "../../journal/index.js";
import { canonicalJson, folderName, messageOf, sha256 } from "../../support/index.js";
import type { CallContext } from "../call.js";
import type { TrackedWorkspace } from "../snapshots/tracked-workspace.js";

const CALL_FILE = "call.json";
const KEPT_FILE = "kept.json";
const SPARE_CHECKOUTS = 4;

/** The call that was under way in a checkout. */
interface Occupant {
  runId: string;
  index: number;
  /** This is the same for the call that takes its place in a resume. */
  claim: string;
}

/** Returns the folder of the checkouts of a chain of runs. */
export const worktreesDirOf = (stateRoot: string, firstRunId: string): string =>
  join(stateRoot, "workflows", "worktrees", folderName(firstRunId));

const checkoutsIn = (dir: string): string[] => (existsSync(dir) ? readdirSync(dir) : []).map((name) => join(dir, name));
const markedIn = (dir: string, file: string): string[] => checkoutsIn(dir).filter((one) => existsSync(join(one, file)));

/** Returns the checkouts whose work is nowhere else: a call's engine died there, or what it left could not be stored. */
export const unstoredIn = (dir: string): string[] => [...markedIn(dir, CALL_FILE), ...markedIn(dir, KEPT_FILE)];

/** Makes a run's checkouts, and keeps their number within bounds. */
export class Checkouts {
  private readonly dir: string;
  /** Identical calls have the same claim. */
  private readonly interrupted: { claim: string; dir: string }[] = [];
  private readonly specs = new Map<string, Promise<CheckoutSpec>>();
  private readonly own = new Set<Checkout>();
  /** The checkouts that no call is in, oldest first. Each has a function that tells its worktree that it is gone. */
  private readonly idle = new Map<Checkout, () => void>();
  private readonly removals = new Set<Promise<void>>();
  private count = 0;

  constructor(
    private readonly workspace: TrackedWorkspace,
    private readonly header: RunHeader,
    stateRoot: string,
    private readonly warn: (message: string) => void,
  ) {
    this.dir = worktreesDirOf(stateRoot, header.firstRunId);
  }

  /** The snapshots of the workspace's repository. */
  get snapshots(): Snapshots {
    const { repository, snapshots } = this.workspace;
    if (!repository || !snapshots)
      throw new RunFault(
        "git",
        `a worktree needs a git repository with a commit, and ${this.header.workspace} is in none`,
      );
    return snapshots;
  }

  /** The folder in which calls start, relative to a checkout's top. */
  get prefix(): string {
    return this.workspace.prefix.startsWith("..") ? "" : this.workspace.prefix;
  }

  /** Sorts out what an engine that died has left. All but the work of a call that did not finish is in the store. */
  inherit(records: readonly CallRecord[]): void {
    const finished = new Set(records.map(({ result }) => `${result?.origin.runId} ${result?.origin.index}`));
    for (const dir of markedIn(this.dir, CALL_FILE)) {
      const { runId, index, claim }: Occupant = JSON.parse(readFileSync(join(dir, CALL_FILE), "utf8"));
      if (!finished.has(`${runId} ${index}`)) this.interrupted.push({ claim, dir });
    }
    const spared = new Set([...markedIn(this.dir, KEPT_FILE), ...this.interrupted.map(({ dir }) => dir)]);
    for (const dir of checkoutsIn(this.dir)) if (!spared.has(dir)) this.inBackground(removeTree(dir));
  }

  /** `at` is the worktree's checkout, if it still has one. */
  async occupy(
    { index, identity, signal }: CallContext,
    spec: WorktreeSpec,
    at: Checkout | undefined,
  ): Promise<Checkout> {
    const claim = sha256(canonicalJson([identity, spec.base]));
    if (at) this.idle.delete(at);
    const checkout = at ?? (await this.build(claim, spec, signal));
    this.own.add(checkout);
    const file = join(checkout.dir, CALL_FILE);
    writeFileSync(`${file}.partial`, JSON.stringify({ runId: this.header.runId, index, claim } satisfies Occupant));
    renameSync(`${file}.partial`, file);
    return checkout;
  }

  /** Keeps a checkout for its worktree's next call, unless too many are idle. One with no `onGone` is always kept. */
  release(checkout: Checkout, concurrency: number, onGone?: () => void): void {
    rmSync(join(checkout.dir, CALL_FILE), { force: true });
    if (onGone) this.idle.set(checkout, onGone);
    for (const [oldest, tell] of this.idle) {
      if (this.idle.size <= concurrency + SPARE_CHECKOUTS) break;
      tell();
      this.discard(oldest);
    }
  }

  discard(checkout: Checkout): void {
    this.idle.delete(checkout);
    if (this.own.delete(checkout)) this.inBackground(checkout.remove());
  }

  /** Leaves a checkout where it is, since its files could not be stored. */
  abandon(checkout: Checkout): void {
    this.own.delete(checkout);
    // A rename needs no room, which may be what was lacking.
    renameSync(join(checkout.dir, CALL_FILE), join(checkout.dir, KEPT_FILE));
  }

  async close(): Promise<void> {
    for (const checkout of this.own) this.discard(checkout);
    await Promise.all(this.removals);
    for (const { dir } of this.interrupted)
      this.warn(`no call went on in ${dir}, which an engine left when it died. It stays until this run is pruned`);
    await rmdir(this.dir).catch(() => undefined); // It is not empty, or was never made.
  }

  private async build(claim: string, spec: WorktreeSpec, signal: AbortSignal): Promise<Checkout> {
    if (!this.specs.has(spec.base)) this.specs.set(spec.base, this.specFor(spec.base));
    const given = { ...(await (this.specs.get(spec.base) as Promise<CheckoutSpec>)), signal };
    const at = this.interrupted.findIndex((one) => one.claim === claim);
    const [inherited] = at === -1 ? [] : this.interrupted.splice(at, 1);
    if (inherited) return Checkout.adopt(inherited.dir, this.workspace.store, given);
    return buildWorktree(
      join(this.dir, `${this.header.runId}-${++this.count}`),
      this.workspace.store,
      given,
      spec,
      this.prefix,
    );
  }

  private async specFor(base: string): Promise<CheckoutSpec> {
    const { repository, git } = this.snapshots;
    const [name, email] = await Promise.all(["name", "email"].map((key) => git.maybe(["config", `user.${key}`])));
    const { "refs/remotes/origin/HEAD": _symbolic, ...all } = await git.refs("refs/heads", "refs/tags", "refs/remotes");
    const refs = Object.fromEntries(
      Object.entries(all).filter(([ref]) => !ref.startsWith(`refs/heads/${CHANGE_BRANCHES}`)),
    );
    const [{ pin, alternates }, conversions] = await Promise.all([
      pinOf(repository, git, base),
      conversionsOf(repository),
    ]);
    return {
      pin: { ...pin, withheld: this.workspace.source?.withheld },
      alternates,
      conversions,
      refs,
      user: name && email ? { name, email } : undefined,
      setUp: this.workspace.source?.setUp,
    };
  }

  private inBackground(removal: Promise<void>): void {
    const done: Promise<void> = removal
      .catch((error) => this.warn(`a checkout could not be deleted: ${messageOf(error)}`))
      .then(() => void this.removals.delete(done));
    this.removals.add(done);
  }
}
