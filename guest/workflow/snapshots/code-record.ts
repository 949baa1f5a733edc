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
import { codeState, isOwnChange, type Snapshot } from "../../journal/index.js";
import { canonicalJson, messageOf } from "../../support/index.js";
import type { Recorder } from "../recorder.js";
import type { ObservedInputs } from "./inputs.js";
import { observeInputs } from "./inputs.js";
import { pathsBetween, type TrackedWorkspace } from "./tracked-workspace.js";

/** With no call between, a snapshot that is this young still holds for the next. */
const FRESH_MS = 250;

/** A call that is under way in the workspace. */
export interface Writer {
  readonly isCommand: boolean;
  /** It was allowed to write. */
  readonly mayWriteWorkspace: boolean;
  mayHaveWritten(): boolean;
}

/** Records a run's snapshots as it goes, and knows who made each difference. */
export class CodeRecord {
  /** This counts the times that ignored files were made and not kept. */
  lostOutputs = 0;
  private tooLargeStamp = "";
  private readonly writers = new Set<Writer>();
  /** The calls that may have written, and have ended since the last snapshot began. */
  private readonly ended = new Set<Writer>();
  private takenAt = performance.now();
  private isExpired = false;
  /** When ignored files were last looked at. Where set-up has made many, that is most of a snapshot's cost. */
  private scannedAt = performance.now();
  private needsScan = false;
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

  /** Why the latest snapshot could not be taken, if it could not. */
  get failure(): string | undefined {
    return this.snapshots.at(-1)?.failed;
  }

  /** Call this before a call begins, so that what someone else did before is neither its work nor news to it. */
  async enter(writer: Writer | undefined): Promise<void> {
    const isStale = performance.now() > this.takenAt + FRESH_MS || (writer && this.isExpired);
    if (isStale && this.writers.size === 0 && !this.workspace.isExclusive) await this.takeSoon();
    if (writer) this.writers.add(writer);
  }

  /** A snapshot also follows a call that only looked, since someone may change back what it saw. */
  async leave(writer: Writer, hasLooked: boolean): Promise<void> {
    this.writers.delete(writer);
    if (writer.mayHaveWritten()) this.ended.add(writer);
    if (writer.mayHaveWritten() || (hasLooked && this.writers.size === 0)) await this.takeSoon();
  }

  /** Notes that the last snapshot may no longer hold. */
  expire(): void {
    this.isExpired = true;
  }

  async refresh(): Promise<void> {
    if (this.isExpired || performance.now() > this.takenAt + FRESH_MS) await this.takeSoon();
  }

  /** Resolves to what a call's `inputs` stand for, as the workspace now is. */
  observe(inputs: string[]): Promise<ObservedInputs> {
    const tree = this.isTracked ? this.snapshots.at(-1)?.tree : undefined;
    return tree ? observeInputs(this.workspace, tree, inputs) : Promise.resolve({ inputs });
  }

  async close(): Promise<void> {
    this.needsScan = performance.now() > this.scannedAt + FRESH_MS;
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

  /** This never rejects. A failure is recorded, and what it misses is in the next snapshot. */
  private async take(): Promise<void> {
    const { workspace, recorder } = this;
    const generation = recorder.run.header?.generation ?? 0;
    const [last, ended] = [codeState.parse(this.snapshots.at(-1)), [...this.ended]];
    try {
      workspace.excluded.reread();
      // A file may go between being listed and being read.
      const mayWrite = [...ended, ...this.writers].some(({ mayWriteWorkspace }) => mayWriteWorkspace);
      const isUnwritten = workspace.isExclusive && !mayWrite && !this.needsScan && !this.failure;
      const { state, extras } = await workspace.tracker.take({ isUnwritten }).catch(() => workspace.tracker.take());
      if (!isUnwritten) this.scannedAt = performance.now();
      const writers = [...this.ended, ...this.writers].filter((writer) => writer.mayHaveWritten());
      if (this.failure || canonicalJson(state) !== canonicalJson(last)) {
        const [by, byCommands] =
          writers.length > 0
            ? (["run", writers.every(({ isCommand }) => isCommand) || undefined] as const)
            : (["other"] as const);
        const paths = await pathsBetween(workspace, last.tree, state.tree);
        recorder.emit({ type: "snapshot", snapshot: { ...state, by, byCommands, paths, generation } });
      }
      for (const writer of ended) this.ended.delete(writer);
      if (extras && extras.tooLargeStamp !== this.tooLargeStamp) this.lostOutputs++;
      this.tooLargeStamp = extras?.tooLargeStamp ?? "";
      [this.takenAt, this.isExpired] = [performance.now(), false];
    } catch (error) {
      const failed = messageOf(error);
      if (failed !== this.failure)
        recorder.emit({ type: "snapshot", snapshot: { ...last, by: "other", generation, failed } });
      this.warn(`a snapshot of the workspace failed: ${failed}`);
    }
  }
}
