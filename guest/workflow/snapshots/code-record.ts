// A run's snapshots say what its workspace held at each moment, and who changed it. For example:
//
//   position  taken                          by     paths
//   0         at the start                   other
//   1         after the agent "fix" ended    run    src/a.ts
//   2         before the command "test"      other  notes.txt
//
// A call's effect names the positions between which it ran, so a resume can tell what has changed under it.
// `open-code.ts` takes the first snapshot, `restore.ts` puts a resumed run's edits back, and this file takes the rest.

import { Listings } from "../../code/index.js";
import { isOwnChange, type Snapshot } from "../../journal/index.js";
import { canonicalJson, messageOf } from "../../support/index.js";
import type { Recorder } from "../recorder.js";
import { pathsBetween, type TrackedWorkspace } from "./tracked-workspace.js";

/** With no call between, a snapshot that is this young still holds for the next. */
const FRESH_MS = 250;

/** A call under way, which says whether it may have written so far. */
export type Writer = () => boolean;

/** Records a run's snapshots as it goes, and knows who made each difference. */
export class CodeRecord {
  /** This counts the times that ignored files were made and not kept. */
  lostOutputs = 0;
  private tooLargeStamp = "";
  private readonly writers = new Set<Writer>();
  /** A call that wrote has ended since the last snapshot began. */
  private isWritten = false;
  private freshUntil = performance.now() + FRESH_MS;
  private taking: Promise<void> = Promise.resolve();
  private next?: Promise<void>;

  constructor(
    readonly workspace: TrackedWorkspace,
    private readonly recorder: Recorder,
    private readonly warn: (message: string) => void,
  ) {}

  get snapshots(): readonly Snapshot[] {
    return this.recorder.run.snapshots;
  }

  /** The position of the latest snapshot. */
  get position(): number {
    return Math.max(this.snapshots.length - 1, 0);
  }

  get isTracked(): boolean {
    return !this.recorder.run.header?.untracked;
  }

  /** The commit that the workspace is at. */
  get head(): string | undefined {
    return this.isTracked ? this.snapshots.at(-1)?.commit : this.recorder.run.header?.code?.commit;
  }

  /** Call this before a call that may write begins, so that it is not credited with what someone else did. */
  async enter(writer: Writer): Promise<void> {
    if (this.writers.size === 0 && !this.workspace.isExclusive) await this.refresh();
    this.writers.add(writer);
  }

  async leave(writer: Writer): Promise<void> {
    this.writers.delete(writer);
    this.isWritten ||= writer();
    if (writer()) await this.takeSoon();
  }

  /** Notes that the last snapshot may no longer hold. */
  expire(): void {
    this.freshUntil = 0;
  }

  async refresh(): Promise<void> {
    if (performance.now() > this.freshUntil) await this.takeSoon();
  }

  async close(): Promise<void> {
    await this.takeSoon();
    const { tracker } = this.workspace;
    const needed = [this.snapshots[0], this.snapshots.findLast(isOwnChange), this.snapshots.at(-1)];
    if (tracker instanceof Listings && this.isTracked) tracker.keepOnly(needed.flatMap((one) => one?.tree ?? []));
  }

  /** Those who ask while a snapshot is under way share the next one. */
  private takeSoon(): Promise<void> {
    if (!this.isTracked) return Promise.resolve();
    this.next ??= this.taking.then(() => {
      this.next = undefined;
      this.taking = this.take();
      return this.taking;
    });
    return this.next;
  }

  /** This never rejects. What it misses is in the next snapshot. */
  private async take(): Promise<void> {
    const { workspace, recorder } = this;
    const wasWritten = this.isWritten;
    this.isWritten = false;
    try {
      workspace.excluded.reread();
      // A file may go between being listed and being read.
      const { state, ignored } = await workspace.tracker.take().catch(() => workspace.tracker.take());
      const isRuns = wasWritten || this.isWritten || [...this.writers].some((hasWritten) => hasWritten());
      const { by: _by, paths: _paths, generation: _generation, ...last } = this.snapshots.at(-1) as Snapshot;
      if (canonicalJson(state) !== canonicalJson(last)) {
        const paths = await pathsBetween(workspace, last.tree, state.tree);
        const generation = recorder.run.header?.generation ?? 0;
        recorder.emit({ type: "snapshot", snapshot: { ...state, by: isRuns ? "run" : "other", paths, generation } });
      }
      if (ignored && ignored.tooLargeStamp !== this.tooLargeStamp) this.lostOutputs++;
      this.tooLargeStamp = ignored?.tooLargeStamp ?? "";
      this.freshUntil = performance.now() + FRESH_MS;
    } catch (error) {
      this.isWritten ||= wasWritten;
      this.warn(`a snapshot of the workspace failed, so a resume may run more again: ${messageOf(error)}`);
    }
  }
}
