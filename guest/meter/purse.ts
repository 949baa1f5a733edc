import type { Park } from "../journal/index.js";

export interface Cap {
  /** Requests under the same id reserve from the same sum. */
  id: string;
  usd: number;
  spent(): number;
  /** Why nothing more can be spent, and what would mend that. */
  park(spent: number): Park;
}

export class CapReached extends Error {
  constructor(readonly park: Park) {
    super(park.reason);
  }
}

export function parkAt(caps: Cap[]): Park | undefined {
  const reached = caps.find((cap) => cap.spent() >= cap.usd);
  return reached?.park(reached.spent());
}

/** A request that is about to be sent. */
export interface Intent {
  model: string;
  /** What it would cost, going by its size. It is worked out only under a cap, and only when another request asks. */
  usd(): number;
}

/** Call it once the cost is part of what the caps have `spent`. */
export type Settle = (usd: number) => void;

const KEPT_COSTS = 16;
const MAX_MODELS = 1000;
/** Until a model has answered once, little is known of its costs, so each request reserves this much. */
const UNKNOWN_USD = 5;
/** How soon a request that waits notices a higher cap. */
const RECHECK_MS = 500;

/**
 * Lets a request go while what is spent, with the likely cost of those in flight, is below every cap. So a cap is
 * passed by about one request. One that does not fit waits for the others, and only real spending refuses it.
 */
export class Purse {
  private readonly inFlight = new Set<{ capIds: string[]; reserve(): number }>();
  private readonly models = new Map<string, { costs: number[]; dearest?: number }>();
  private readonly waiting = new Set<() => void>();

  /** The caps are looked up anew each time, since they can be raised. Throws `CapReached`. */
  async admit(capsOf: () => Cap[], intent: Intent, signal: AbortSignal): Promise<Settle> {
    for (;;) {
      signal.throwIfAborted();
      const caps = capsOf().map((cap) => ({ cap, spent: cap.spent() }));
      const reached = caps.find(({ cap, spent }) => spent >= cap.usd);
      if (reached) throw new CapReached(reached.cap.park(reached.spent));
      if (caps.every(({ cap, spent }) => spent + this.reserved(cap.id) < cap.usd))
        return this.hold(
          caps.map(({ cap }) => cap.id),
          intent,
        );
      await this.change();
    }
  }

  private hold(capIds: string[], intent: Intent): Settle {
    if (this.models.size >= MAX_MODELS) this.models.clear();
    const known = this.models.get(intent.model) ?? { costs: [] };
    this.models.set(intent.model, known);
    let likely: number | undefined;
    const atStart = known.dearest ?? UNKNOWN_USD;
    // A reserve may grow, but never shrinks: another request's cheap answer says little of one that is still being written.
    const reserve = (): number => {
      likely ??= intent.usd();
      // A model that is free stays so, however much it writes.
      return likely === 0 ? 0 : Math.max(likely, atStart, known.dearest ?? 0);
    };
    const held = { capIds, reserve };
    this.inFlight.add(held);
    return (usd) => {
      this.inFlight.delete(held);
      known.costs = [...known.costs, usd].slice(-KEPT_COSTS);
      // A refusal costs nothing, and teaches nothing.
      if (usd > 0) known.dearest = Math.max(...known.costs);
      for (const wake of [...this.waiting]) wake();
    };
  }

  private reserved(capId: string): number {
    let sum = 0;
    for (const { capIds, reserve } of this.inFlight) if (capIds.includes(capId)) sum += reserve();
    return sum;
  }

  private change(): Promise<void> {
    return new Promise((resolve) => {
      const wake = (): void => {
        clearTimeout(timer);
        this.waiting.delete(wake);
        resolve();
      };
      const timer = setTimeout(wake, RECHECK_MS);
      this.waiting.add(wake);
    });
  }
}
