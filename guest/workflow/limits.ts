import { availableParallelism } from "node:os";
import type { RunOptions } from "../journal/events.js";
import { SANDBOX_ENV, setting } from "../support/environment.js";
import { UserError } from "../support/errors.js";
import { MB } from "../support/text.js";

const MINUTE = 60_000;
/** Node's timers fire at once when given more. */
export const MAX_DELAY_MS = 2 ** 31 - 1;

export const MAX_CONCURRENCY = 256;
/** The default where workers run the calls, since the cores of this machine then do not matter. */
const REMOTE_CONCURRENCY = 64;
/** Calls of every kind in one run, reused ones included. */
export const MAX_CALLS = 250_000;
export const MAX_LOG_LINES = 100_000;
export const MAX_NOTES = 1_000_000;
export const MAX_LOG_LENGTH = 65_536;
export const MAX_LOG_BYTES = 64 * MB;
export const MAX_LABEL_LENGTH = 200;

/** Each number that a caller can set: its least, its most, and its default if it has one. */
export const LIMITS = {
  concurrency: [1, MAX_CONCURRENCY, Math.min(Math.max(1, availableParallelism() - 2), MAX_CONCURRENCY)],
  maxAgentCalls: [1, 100_000, 2000],
  maxValueBytes: [1024, 64 * MB, 16 * MB],
  scriptMemoryBytes: [16 * MB, 2048 * MB, 512 * MB],
  scriptSliceMs: [10, MAX_DELAY_MS, 5000],
  idleTimeoutMs: [0, MAX_DELAY_MS, 30 * MINUTE],
  backoffMs: [1, 10 * MINUTE, 2000],
  parkMs: [1, MAX_DELAY_MS, 15 * MINUTE],
  callTimeoutMs: [0, MAX_DELAY_MS, 0],
  tokenBudget: [0, Number.MAX_SAFE_INTEGER, Infinity],
} as const satisfies Partial<Record<keyof RunOptions, readonly [number, number, number]>>;

export type LimitName = keyof typeof LIMITS;
export type ResolvedOptions = RunOptions & Required<Pick<RunOptions, LimitName | "permissions" | "allowShell">>;

/** Checks a caller's options and fills in the defaults, which are stricter on the host than in a sandbox. */
export function resolveOptions(given: RunOptions): ResolvedOptions {
  const numbers = Object.entries(LIMITS).map(([name, [least, most, usual]]) => {
    const otherwise = name === "concurrency" && given.executor === "temporal" ? REMOTE_CONCURRENCY : usual;
    const value = given[name as LimitName] ?? undefined;
    if (value !== undefined && !(typeof value === "number" && value >= least && value <= most)) {
      throw new UserError(`${name} must be a number from ${least} to ${most}, not ${JSON.stringify(value)}`);
    }
    return [name, value ?? otherwise];
  });
  return {
    ...given,
    ...(Object.fromEntries(numbers) as Record<LimitName, number>),
    permissions: given.permissions ?? (setting(SANDBOX_ENV.isolated) ? "full" : "read-only"),
    allowShell: given.allowShell ?? setting(SANDBOX_ENV.sandboxId) !== undefined,
  };
}
