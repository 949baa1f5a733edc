import { Queue } from "../../support/queue.js";
import { MAX_DELAY_MS } from "../../support/time.js";

/** A script's timers, by the kernel's numbers for them. */
export class Timers {
  readonly fired = new Queue<number>();
  private readonly waiting = new Map<number, NodeJS.Timeout>();

  constructor(private readonly onFire: () => void) {}

  get isEmpty(): boolean {
    return this.waiting.size === 0;
  }

  /** With no `ms`, it only clears that timer. */
  set(id: number, ms: number | undefined): void {
    clearTimeout(this.waiting.get(id));
    this.waiting.delete(id);
    if (ms === undefined) return;
    const fire = (): void => {
      this.waiting.delete(id);
      this.fired.push(id);
      this.onFire();
    };
    this.waiting.set(id, setTimeout(fire, Math.min(ms, MAX_DELAY_MS)));
  }

  clearAll(): void {
    for (const id of this.waiting.keys()) this.set(id, undefined);
  }
}
