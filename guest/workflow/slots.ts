import { RunFault } from "../journal/faults.js";
import { CAP_PARK, spentBy } from "../journal/fold.js";
import { MOCK } from "../providers/index.js";
import { Queue } from "../support/queue.js";
import { MAX_CALLS } from "./limits.js";
import type { ResolvedOptions } from "./options.js";
import type { Recorder } from "./recorder.js";
import type { SpendingContext } from "./spending.js";
import { Spending } from "./spending.js";
import { type Release, Throttle } from "./throttle.js";

interface Waiter {
  index: number;
  /** Its position in the line. */
  rank: number;
  signal: AbortSignal;
  grant(release: Release): void;
}

interface Lane {
  waiting: Queue<Waiter>;
  throttle: Throttle;
  /** Its calls cost tokens. */
  paid: boolean;
  costsMoney: boolean;
}

/**
 * Decides when an attempt starts: first come, first served, within the run's concurrency, its budget and call cap,
 * a pause, and each provider's throttle. A call that waits holds no slot.
 */
export class Slots {
  private readonly lanes = new Map<string | undefined, Lane>();
  private readonly paidCalls = new Set<number>();
  private running = 0;
  private scheduled = false;
  private closed = false;

  private readonly options: ResolvedOptions;
  private readonly recorder: Recorder;
  readonly spending: Spending;

  constructor(
    context: SpendingContext,
    private readonly onFault: (fault: RunFault) => void,
  ) {
    this.options = context.options;
    this.recorder = context.recorder;
    this.spending = new Spending(context, () => this.schedule());
  }

  /** `provider` is absent for a call that needs no agent. One that `givesWay` goes behind the others. */
  take(index: number, provider: string | undefined, signal: AbortSignal, givesWay: boolean = false): Promise<Release> {
    return new Promise((resolve, reject) => {
      signal.throwIfAborted();
      const giveUp = (): void => reject(signal.reason);
      signal.addEventListener("abort", giveUp);
      const grant = (release: Release): void => {
        signal.removeEventListener("abort", giveUp);
        resolve(release);
      };
      const rank = givesWay ? MAX_CALLS + 1 : index;
      this.laneOf(provider).waiting.insert({ index, rank, signal, grant }, (waiter) => waiter.rank);
      this.schedule();
    });
  }

  /** Lifts every park and back-off. */
  wake(): void {
    for (const { throttle } of this.lanes.values()) throttle.wake();
    this.spending.lift();
    this.schedule();
  }

  close(): void {
    this.closed = true;
    for (const { throttle } of this.lanes.values()) throttle.cancel();
  }

  private laneOf(provider: string | undefined): Lane {
    const lane = this.lanes.get(provider) ?? {
      waiting: new Queue<Waiter>(),
      throttle: new Throttle(provider ?? "", this.options, this.recorder, () => this.schedule(), this.onFault),
      paid: provider !== undefined,
      costsMoney: provider !== undefined && provider !== MOCK,
    };
    this.lanes.set(provider, lane);
    return lane;
  }

  /** This waits a turn, since a call that has just ended must be recorded, or be back in line, before the next one starts. */
  private schedule(): void {
    if (this.scheduled) return;
    this.scheduled = true;
    setImmediate(() => {
      this.scheduled = false;
      this.admit();
    });
  }

  private admit(): void {
    while (!this.closed && !this.recorder.run.paused && this.running < this.options.concurrency) {
      const first = this.earliest();
      const fault = first ? first.lane.paid && this.limitReached(first.waiter.index) : this.capReached();
      const next = fault ? this.earliest(true) : first;
      if (!next) {
        // Calls that are under way are paid for already, so they may finish.
        if (fault && this.running === 0) this.onFault(fault);
        return;
      }
      const { lane, waiter } = next;
      lane.waiting.shift();
      if (lane.paid) this.paidCalls.add(waiter.index);
      this.running++;
      const leave = lane.throttle.enter(waiter.index);
      waiter.grant((failure, gotFurther) => {
        this.running--;
        if (!this.closed) leave(failure, gotFurther);
        if (!this.closed && failure?.code === "cap") this.spending.refused(failure);
        this.schedule();
      });
    }
  }

  private earliest(onlyFree: boolean = false): { lane: Lane; waiter: Waiter } | undefined {
    let best: { lane: Lane; waiter: Waiter } | undefined;
    for (const lane of this.lanes.values()) {
      while (lane.waiting.peek()?.signal.aborted) lane.waiting.shift();
      const waiter = lane.waiting.peek();
      if (!waiter || (onlyFree && lane.paid) || !lane.throttle.isOpen || (lane.costsMoney && !this.spending.allows()))
        continue;
      if (waiter.rank < (best?.waiter.rank ?? Infinity)) best = { lane, waiter };
    }
    return best;
  }

  private capReached(): RunFault | undefined {
    const park = this.options.failAtCap ? this.recorder.run.parked.get(CAP_PARK) : undefined;
    return park && new RunFault("cap", park.reason);
  }

  private limitReached(index: number): RunFault | undefined {
    const { tokenBudget, maxAgentCalls } = this.options;
    const spent = spentBy(this.recorder.run);
    if (spent >= tokenBudget) {
      return new RunFault(
        "budget",
        `the token budget is used up: ${spent} of ${tokenBudget} spent. Resume with a larger one`,
      );
    }
    if (this.paidCalls.has(index) || this.paidCalls.size < maxAgentCalls) return undefined;
    return new RunFault(
      "call-cap",
      `the cap of ${maxAgentCalls} agent calls is reached. Resume to go on, or raise the cap`,
    );
  }
}
