import { Listings } from "../../code/index.js";
import { isOwnChange, type Snapshot } from "../../journal/index.js";
import { canonicalJson, messageOf } from "../../support/index.js";
import type { Recorder } from "../recorder.js";
import { pathsBetween, type Watched } from "./watched.js";

/** With no call between, a snapshot that is this young still holds for the next. */
const FRESH_MS = 250;

/** A call under way, which says whether it may have written so far. */
export type Writer = () => boolean;

/** Records a run's snapshots as it goes, and knows who made each difference. */
export class CodeRecord {
  /** Counts the times that ignored files were made and not kept. */
  unkeptTurns = 0;
  private unkeptStamp = "";
  private readonly writers = new Set<Writer>();
  /** A call that wrote has ended since the last snapshot began. */
  private isWritten = false;
  private freshUntil = performance.now() + FRESH_MS;
  private looking: Promise<void> = Promise.resolve();
  private nextLook?: Promise<void>;

  constructor(
    readonly watched: Watched,
    private readonly recorder: Recorder,
    private readonly warn: (message: string) => void,
  ) {}

  get snapshots(): readonly Snapshot[] {
    return this.recorder.run.snapshots;
  }

  get isTracked(): boolean {
    return !this.recorder.run.header?.untracked;
  }

  /** The commit that the workspace is at. */
  get head(): string | undefined {
    return this.isTracked ? this.snapshots.at(-1)?.commit : this.recorder.run.header?.code?.commit;
  }

  /** Before a call that may write begins, so that it is not credited with what someone else did. */
  async enter(writer: Writer): Promise<void> {
    if (this.writers.size === 0 && !this.watched.isAlone) await this.refresh();
    this.writers.add(writer);
  }

  /** When any call has ended. */
  async leave(writer: Writer): Promise<void> {
    this.writers.delete(writer);
    this.age();
    this.isWritten ||= writer();
    if (writer()) await this.look();
  }

  /** The last snapshot may no longer hold. */
  age(): void {
    this.freshUntil = 0;
  }

  async refresh(): Promise<void> {
    if (performance.now() > this.freshUntil) await this.look();
  }

  async close(): Promise<void> {
    await this.look();
    const { tracker } = this.watched;
    const needed = [this.snapshots[0], this.snapshots.findLast(isOwnChange), this.snapshots.at(-1)];
    if (tracker instanceof Listings && this.isTracked) tracker.keepOnly(needed.flatMap((one) => one?.tree ?? []));
  }

  /** Those who ask while a snapshot is under way share the next one. */
  private look(): Promise<void> {
    if (!this.isTracked || this.recorder.dryRun) return Promise.resolve();
    this.nextLook ??= this.looking.then(() => {
      this.nextLook = undefined;
      this.looking = this.take();
      return this.looking;
    });
    return this.nextLook;
  }

  /** It never rejects. What it misses is in the next. */
  private async take(): Promise<void> {
    const { watched, recorder } = this;
    const wasWritten = this.isWritten;
    this.isWritten = false;
    try {
      watched.leftOut.reread();
      // A file may go between being listed and being read.
      const { state, ignored } = await watched.tracker.take().catch(() => watched.tracker.take());
      const isRuns = wasWritten || this.isWritten || [...this.writers].some((hasWritten) => hasWritten());
      const { by: _by, paths: _paths, generation: _generation, ...last } = this.snapshots.at(-1) as Snapshot;
      if (canonicalJson(state) !== canonicalJson(last)) {
        const paths = await pathsBetween(watched, last.tree, state.tree);
        const generation = recorder.run.header?.generation ?? 0;
        recorder.emit({ type: "snapshot", snapshot: { ...state, by: isRuns ? "run" : "other", paths, generation } });
      }
      if (ignored && ignored.unkeptStamp !== this.unkeptStamp) this.unkeptTurns++;
      this.unkeptStamp = ignored?.unkeptStamp ?? "";
      this.freshUntil = performance.now() + FRESH_MS;
    } catch (error) {
      this.isWritten ||= wasWritten;
      this.warn(`a snapshot of the workspace failed, so a resume may run more again: ${messageOf(error)}`);
    }
  }
}
