import { existsSync, readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { rmdir } from "node:fs/promises";
import { join } from "node:path";
import type { WorktreeSpec } from "../../code/index.js";
import type { CallRecord } from "../../journal/index.js";
import { canonicalJson, folderName, messageOf, sha256 } from "../../support/index.js";
import type { CallContext } from "../call.js";
import {
  CALL_FILE,
  CheckoutMaker,
  entriesOf,
  KEPT_FILE,
  type MakerContext,
  trimPools,
  type WorktreeCheckout,
} from "./checkout-maker.js";

const SPARE_CHECKOUTS = 4;
/** A worktree's next call mostly follows at once, so its container does not give way before this. */
const GIVE_WAY_MS = 1000;

/** The call that was under way in a checkout. */
interface Occupant {
  runId: string;
  index: number;
  /** This is the same for the call that takes its place in a resume. */
  claim: string;
}

interface Idle {
  /** Tells its worktree that it is gone. */
  onGone(): void;
  /** It has output that was too large to store. */
  isDear: boolean;
  timer?: NodeJS.Timeout;
}

/** Returns the folder of the checkouts of a chain of runs. */
export const worktreesDirOf = (stateRoot: string, firstRunId: string): string =>
  join(stateRoot, "workflows", "worktrees", folderName(firstRunId));

const markedIn = (dir: string, file: string): string[] => entriesOf(dir).filter((one) => existsSync(join(one, file)));

/** Returns the checkouts whose work is nowhere else: a call's engine died there, or what it left could not be stored. */
export const unstoredIn = (dir: string): string[] => [...markedIn(dir, CALL_FILE), ...markedIn(dir, KEPT_FILE)];

/** Knows which call is in each of a run's checkouts, and keeps their number within bounds. */
export class Checkouts {
  readonly maker: CheckoutMaker;
  private readonly dir: string;
  /** Identical calls have the same claim. */
  private readonly interrupted: { claim: string; dir: string }[] = [];
  private readonly own = new Set<WorktreeCheckout>();
  /** The checkouts that no call is in, oldest first. */
  private readonly idle = new Map<WorktreeCheckout, Idle>();
  private readonly removals = new Set<Promise<void>>();
  private count = 0;

  constructor(private readonly context: MakerContext) {
    this.maker = new CheckoutMaker(context, this.removals, () => this.giveWay());
    this.dir = worktreesDirOf(context.stateRoot, context.header.firstRunId);
  }

  /** Sorts out what an engine that died has left. All but the work of a call that did not finish is in the store. */
  inherit(records: readonly CallRecord[]): void {
    const finished = new Set(records.map(({ result }) => `${result?.origin.runId} ${result?.origin.index}`));
    for (const dir of markedIn(this.dir, CALL_FILE)) {
      const { runId, index, claim }: Occupant = JSON.parse(readFileSync(join(dir, CALL_FILE), "utf8"));
      if (!finished.has(`${runId} ${index}`)) this.interrupted.push({ claim, dir });
    }
    const spared = new Set([...markedIn(this.dir, KEPT_FILE), ...this.interrupted.map(({ dir }) => dir)]);
    for (const dir of entriesOf(this.dir)) if (!spared.has(dir)) this.inBackground(this.maker.remove(dir));
  }

  /** `at` is the worktree's checkout, if it still has one. */
  async occupy(
    { index, identity, signal }: CallContext,
    spec: WorktreeSpec,
    at: WorktreeCheckout | undefined,
  ): Promise<WorktreeCheckout> {
    const claim = sha256(canonicalJson([identity, spec.base]));
    if (at) this.wake(at);
    const checkout = at ?? (await this.build(claim, spec, signal));
    this.own.add(checkout);
    const file = join(checkout.dir, CALL_FILE);
    const occupant: Occupant = { runId: this.context.header.runId, index, claim };
    writeFileSync(`${file}.partial`, JSON.stringify(occupant));
    renameSync(`${file}.partial`, file);
    return checkout;
  }

  /** Keeps a checkout for its worktree's next call, unless too many are idle, or others wait for its container. */
  release(checkout: WorktreeCheckout, concurrency: number, idle: Idle): void {
    rmSync(join(checkout.dir, CALL_FILE), { force: true });
    this.idle.set(checkout, idle);
    const cheap = [...this.idle].filter(([, { isDear }]) => !isDear);
    for (const [oldest] of cheap.slice(0, -(concurrency + SPARE_CHECKOUTS))) this.evict(oldest);
    this.giveWay();
  }

  discard(checkout: WorktreeCheckout): void {
    this.wake(checkout);
    if (this.own.delete(checkout)) this.inBackground(checkout.remove());
  }

  /** Leaves a checkout where it is, since its files could not be stored. */
  abandon(checkout: WorktreeCheckout): void {
    this.own.delete(checkout);
    checkout.leave?.();
    // A rename needs no room, which may be what was lacking.
    renameSync(join(checkout.dir, CALL_FILE), join(checkout.dir, KEPT_FILE));
  }

  /** Returns a path for a checkout that is new. */
  newDir(): string {
    return join(this.dir, `${this.context.header.runId}-${++this.count}`);
  }

  async close(): Promise<void> {
    for (const checkout of this.own) this.discard(checkout);
    await Promise.all(this.removals);
    if (this.count > 0) await trimPools(this.context.stateRoot).catch(() => undefined); // The next run tries again.
    for (const { dir } of this.interrupted)
      this.context.warn(
        `no call went on in ${dir}, which an engine left when it died. It stays until this run is pruned`,
      );
    await rmdir(this.dir).catch(() => undefined); // It is not empty, or was never made.
  }

  private async build(claim: string, spec: WorktreeSpec, signal: AbortSignal): Promise<WorktreeCheckout> {
    const at = this.interrupted.findIndex((one) => one.claim === claim);
    const [inherited] = at === -1 ? [] : this.interrupted.splice(at, 1);
    return this.maker.make(inherited?.dir ?? this.newDir(), spec, signal);
  }

  private giveWay(): void {
    for (const [checkout, idle] of this.idle) {
      if (!checkout.isCrowded || idle.timer) continue;
      idle.timer = setTimeout(() => {
        idle.timer = undefined;
        if (checkout.isCrowded) this.evict(checkout);
      }, GIVE_WAY_MS);
    }
  }

  private evict(checkout: WorktreeCheckout): void {
    this.idle.get(checkout)?.onGone();
    this.discard(checkout);
  }

  private wake(checkout: WorktreeCheckout): void {
    clearTimeout(this.idle.get(checkout)?.timer);
    this.idle.delete(checkout);
  }

  private inBackground(removal: Promise<void>): void {
    const done: Promise<void> = removal
      .catch((error) => this.context.warn(`a checkout could not be deleted: ${messageOf(error)}`))
      .then(() => void this.removals.delete(done));
    this.removals.add(done);
  }
}
