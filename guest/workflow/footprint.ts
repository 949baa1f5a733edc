import { type CallResult, type Failure, isOwnChange, type Ticket } from "../journal/index.js";
import type { CallContext, PreparedCall } from "./call.js";
import type { Recorder } from "./recorder.js";
import { wroteAt } from "./resume/ticks.js";
import type { CodeRecord, Writer } from "./snapshots/code-record.js";

type Marks = Pick<
  CallResult,
  "saw" | "until" | "began" | "ended" | "follows" | "inputs" | "changed" | "unkept" | "wrote" | "wroteAt"
>;

/** What one call saw of the workspace, and did to it. */
export class Footprint {
  private start?: { saw: number; began: number; unkeptTurns: number };
  private hasEntered = false;

  constructor(
    private readonly prepared: PreparedCall,
    private readonly facts: CallContext["facts"],
    private readonly code: CodeRecord,
    private readonly recorder: Recorder,
  ) {}

  get mayWrite(): boolean {
    return this.prepared.writes !== false && !this.prepared.visit;
  }

  /** The snapshot and the tick from which the call has seen the workspace. */
  get since(): { saw: number; began: number } {
    return this.note();
  }

  /** The call goes on in a session of an earlier run, and so has seen and done all that that one did. */
  takeUp({ began = 0, session }: Ticket): void {
    this.start = { saw: session?.saw ?? 0, began, unkeptTurns: this.code.unkeptTurns };
    this.facts.looked = true;
  }

  /** Where nobody else works, a difference is the run's even if the call was meant only to read. */
  private readonly hasWritten: Writer = () => {
    const { wrote, looked = false, base, cachedFrom } = this.facts;
    return !this.prepared.visit && (wrote || (looked && this.code.watched.isAlone && !base && !cachedFrom));
  };

  /** Before each attempt. */
  async begin(): Promise<void> {
    if ((this.mayWrite || this.code.watched.isAlone) && !this.hasEntered) await this.code.enter(this.hasWritten);
    this.hasEntered = true;
    this.note();
  }

  async end(): Promise<void> {
    this.note();
    this.hasEntered = false;
    await this.code.leave(this.hasWritten);
  }

  /** `before` is how the same call came out in an earlier run. */
  marks(error: Failure | undefined, before: CallResult | undefined): Marks {
    const { code, facts, prepared } = this;
    const { saw, began, unkeptTurns } = this.note();
    const isHere = this.hasWritten();
    const changed = facts.changed || (isHere && code.snapshots.slice(saw + 1).some(isOwnChange)) || undefined;
    const wrote = prepared.visit ? prepared.visit.isOnly && changed === true : facts.wrote || changed === true;
    const endsAlike =
      before?.saw !== undefined && Boolean(before.error) === Boolean(error) && before.exitCode === facts.exitCode;
    // It then stands for the write that it was the first time, if it was one.
    const isRepeat = wrote && !changed && endsAlike && code.isTracked;
    return {
      ...(code.isTracked && { saw, until: code.snapshots.length - 1 }),
      ...{ began, ended: this.recorder.tick + 1, inputs: prepared.inputs, changed },
      unkept: facts.unkept || (isHere && facts.exitCode !== undefined && code.unkeptTurns > unkeptTurns) || undefined,
      wrote: isRepeat ? before.wrote : wrote,
      wroteAt: isRepeat ? wroteAt(before) : undefined,
    };
  }

  private note(): NonNullable<Footprint["start"]> {
    const { snapshots, unkeptTurns } = this.code;
    this.start ??= { saw: snapshots.length - 1, began: this.recorder.tick, unkeptTurns };
    return this.start;
  }
}
