/** What a script's clock read, in order: each time, and how often in a row. */
export type ClockReads = [time: number, count: number][];

/** A script's `Date.now()`. It notes what it reads between calls, and reads the same again in a replay. */
export class ScriptClock {
  private reads: ClockReads = [];
  private recorded: ClockReads = [];

  replay(recorded: ClockReads): void {
    this.recorded = recorded.toReversed();
  }

  now(): number {
    const next = this.recorded.at(-1);
    if (next && --next[1] === 0) this.recorded.pop();
    const time = next?.[0] ?? Date.now();
    const last = this.reads.at(-1);
    if (last?.[0] === time) last[1]++;
    else this.reads.push([time, 1]);
    return time;
  }

  /** The reads since this was last called. */
  take(): ClockReads {
    return this.reads.splice(0);
  }
}
