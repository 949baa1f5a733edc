import type { Attempt } from "../../providers/provider.js";

/** With a policy, a call's failures are the script's to deal with: a missing program is one, and a timeout is final. */
export type RetryPolicy = { delayMs: number; factor: number; maxDelayMs: number; jitter: boolean };

const MAX_REPAIRS = 2;
const MAX_CUT_OFFS = 3;
/** More cut-offs are allowed while a session keeps what the call has done. */
const MAX_CONTINUATIONS = 10;
const MAX_SERVER_ERRORS = 7;
const MAX_SERVER_WAIT_MS = 60_000;
/** A call that meets so many rate limits in a row may be their cause, and lets the others go first. */
const LIMITS_BEFORE_GIVING_WAY = 3;

/** Says whether an attempt that failed did so much that the next one starts further on. */
export const gotFurther = ({ worked, continuable }: Attempt): boolean => Boolean(worked && continuable);

/** Decides whether a call whose attempt has failed is tried again, and when. */
export class Retries {
  private readonly counts = { repairs: 0, cutOffs: 0, retries: 0, serverErrors: 0, limits: 0 };

  constructor(
    private readonly call: { retries: number; repairs?: number; retryPolicy?: RetryPolicy },
    private readonly backoffMs: number,
  ) {}

  get givesWay(): boolean {
    return this.counts.limits >= LIMITS_BEFORE_GIVING_WAY;
  }

  /** Returns nothing if the call is to fail. `wasContinued` says that the attempt went on in an earlier one's session. */
  after(attempt: Attempt, code: string, wasContinued: boolean): { waitMs: number; isByPolicy: boolean } | undefined {
    const { counts, call } = this;
    if (gotFurther(attempt)) Object.assign(counts, { serverErrors: 0, limits: 0 });
    else if (code === "rate-limit") counts.limits++;
    // A session that cannot be continued counts as a cut-off, and the call starts afresh.
    const { isFree, waitMs } = this.classify(attempt, code === "crash" && wasContinued ? "cut-off" : code);
    if (isFree) return { waitMs, isByPolicy: false };
    if (counts.retries++ >= call.retries || (call.retryPolicy && code === "timeout")) return undefined;
    if (!call.retryPolicy) return { waitMs, isByPolicy: false };
    const { delayMs, factor, maxDelayMs, jitter } = call.retryPolicy;
    const delay = Math.min(delayMs * factor ** (counts.retries - 1) * (jitter ? Math.random() : 1), maxDelayMs);
    return { waitMs: waitMs + delay, isByPolicy: true };
  }

  /** A free retry does not count against the call's `retries`. */
  private classify({ failure, continuable, sessionId }: Attempt, code: string): { isFree: boolean; waitMs: number } {
    const { counts, backoffMs } = this;
    if (code === "schema") return { isFree: counts.repairs++ < (this.call.repairs ?? MAX_REPAIRS), waitMs: 0 };
    if (code === "cut-off") {
      const isFree = counts.cutOffs++ < (continuable && sessionId ? MAX_CONTINUATIONS : MAX_CUT_OFFS);
      return { isFree, waitMs: backoffMs * counts.cutOffs };
    }
    if (code === "server-error") {
      const waitMs = Math.max(backoffMs * 2 ** counts.serverErrors, (failure?.retryAt ?? 0) - Date.now());
      return { isFree: counts.serverErrors++ < MAX_SERVER_ERRORS, waitMs: Math.min(waitMs, MAX_SERVER_WAIT_MS) };
    }
    // The next slot does the waiting for these.
    return { isFree: ["rate-limit", "quota", "cap"].includes(code), waitMs: 0 };
  }
}
