import { Queue } from "../support/queue.js";

/**
 * Holds back the calls that are far from a slot. One that has set out takes several times the memory of one that
 * waits here. Each provider has its own line, so that a parked one holds up no other.
 */
export class Backlog {
  private readonly lines = new Map<string, { entered: number; held: Queue<() => void> }>();

  /** `most` calls of a provider may have set out at once. */
  constructor(private readonly most: number) {}

  /** Calls `go` when it is the caller's turn. One that does not wait for that must still `leave`. */
  enter(provider: string, go: () => void): void {
    const line = this.lines.get(provider) ?? { entered: 0, held: new Queue<() => void>() };
    this.lines.set(provider, line);
    line.entered++;
    line.held.push(go);
    this.admit(provider);
  }

  leave(provider: string): void {
    const line = this.lines.get(provider);
    if (line) line.entered--;
    this.admit(provider);
  }

  private admit(provider: string): void {
    const line = this.lines.get(provider);
    while (line?.held.peek() && line.entered - line.held.length < this.most) line.held.shift()?.();
  }
}
