import { RunFault } from "../journal/index.js";
import { isAboutContent } from "../meter/index.js";
import type { ProviderFailure } from "../providers/provider.js";
import type { ResolvedOptions } from "./options.js";
import type { Recorder } from "./recorder.js";

/** Waits in a row, each twice the last, before a rate limit is treated as a used-up quota. */
const MAX_STRIKES = 6;
/** When so many calls meet the same error with no success between, it is not theirs but the service's or the account's. */
const MANY_CALLS = 3;

/** Gives a slot back. The failure, if any, tells the provider's throttle what to do. */
export type Release = (failure?: ProviderFailure, gotFurther?: boolean) => void;

/** Holds back all calls to one provider together: briefly after a rate limit, and parked after a used-up quota. */
export class Throttle {
  private running = 0;
  private limit = Infinity;
  private successes = 0;
  private strikes = 0;
  /** Counts the times it has closed, so that attempts which failed together count as one failure. */
  private round = 0;
  private wokeInRound = 0;
  private timer?: NodeJS.Timeout;
  private parked = false;
  /** After a park, one call goes before the rest. */
  private probing = false;
  /** The calls that have met an error since the last success, and those that had one before it. */
  private readonly troubled = new Set<number>();
  private readonly unlucky = new Set<number>();
  private hasAnswered = false;

  constructor(
    private readonly provider: string,
    private readonly options: ResolvedOptions,
    private readonly recorder: Recorder,
    private readonly onOpen: () => void,
    private readonly onFault: (fault: RunFault) => void,
  ) {}

  get isOpen(): boolean {
    return !this.timer && this.running < (this.probing ? 1 : this.limit);
  }

  /** Returns what to call when the attempt has ended. */
  enter(index: number): Release {
    const { round } = this;
    this.running++;
    return (failure, gotFurther) => {
      const atOnce = this.running--;
      if (!failure || gotFurther) this.answered();
      if (gotFurther && failure?.code === "rate-limit") this.strikes = 0;
      if (failure?.code === "quota") {
        if (!this.parked && round >= this.wokeInRound) this.park(failure);
      } else if (failure?.code === "rate-limit") {
        if (round === this.round) this.backOff(failure, atOnce);
      } else if (failure?.code === "server-error") {
        if (this.isWidespread(index) && round === this.round) this.backOff(failure, atOnce);
      } else if (failure?.code === "refused") {
        const isLockedOut = !isAboutContent(failure) && this.isWidespread(index) && !this.hasAnswered;
        if (isLockedOut && this.running === 0)
          this.onFault(new RunFault("auth", `every call is refused: ${failure.message}`));
      } else if (round === this.round && failure?.code !== "cap") {
        this.ease();
      }
    };
  }

  /** Lifts a park or a back-off now. */
  wake(): void {
    this.cancel();
    if (this.parked) {
      this.parked = false;
      this.probing = true;
      this.wokeInRound = this.round;
      this.recorder.emit({ type: "run_woke", provider: this.provider });
    }
    this.onOpen();
  }

  cancel(): void {
    clearTimeout(this.timer);
    this.timer = undefined;
  }

  private answered(): void {
    this.hasAnswered = true;
    for (const index of this.troubled) this.unlucky.add(index);
    this.troubled.clear();
  }

  private isWidespread(index: number): boolean {
    if (!this.unlucky.has(index)) this.troubled.add(index);
    return this.troubled.size >= MANY_CALLS;
  }

  private ease(): void {
    this.strikes = 0;
    this.probing = false;
    if (++this.successes < 2 * this.limit) return;
    this.successes = 0;
    this.limit++;
  }

  private backOff(failure: ProviderFailure, atOnce: number): void {
    this.limit = Math.max(1, Math.floor(Math.min(this.limit, atOnce) / 2));
    this.successes = 0;
    const waitMs = Math.max(this.options.backoffMs * 2 ** this.strikes, (failure.retryAt ?? 0) - Date.now());
    if (++this.strikes > MAX_STRIKES) this.park({ ...failure, retryAt: undefined });
    else this.close(Math.min(waitMs, this.options.parkMs));
  }

  /** A stated time is only a hint: it may be wrong, in another zone, or past already. */
  private park({ retryAt = Infinity, message }: ProviderFailure): void {
    const leastMs = this.options.backoffMs * 2 ** Math.min(this.strikes++, 20);
    const waitMs = Math.min(Math.max(retryAt - Date.now(), leastMs), this.options.parkMs);
    this.parked = true;
    this.close(waitMs);
    this.recorder.emit({ type: "run_parked", provider: this.provider, until: Date.now() + waitMs, reason: message });
  }

  private close(waitMs: number): void {
    this.cancel();
    this.round++;
    this.timer = setTimeout(() => this.wake(), waitMs);
  }
}
