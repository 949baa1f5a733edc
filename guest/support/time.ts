export const MINUTE = 60_000;
export const DAY = 24 * 60 * MINUTE;
/** Node's timers fire at once when given more. */
export const MAX_DELAY_MS = 2 ** 31 - 1;

const UNIT_MS: Record<string, number> = {
  ns: 1e-6,
  us: 1e-3,
  µs: 1e-3,
  ms: 1,
  s: 1000,
  m: MINUTE,
  h: 60 * MINUTE,
  d: DAY,
  w: 7 * DAY,
};
const PART = /(\d+(?:\.\d*)?|\.\d+) *(ns|us|µs|ms|s|m|h|d|w) */g;

// This is two centuries. Much more would not be a date.
const MAX_MS = 73_050 * DAY;

export const DURATION_RULE = "a duration of at least 1ms, such as 90s, 15m or 1h30m";

/** Returns milliseconds, or nothing if the text is not a duration of at least one. */
export function parseDuration(text: string): number | undefined {
  const spelled = text.trim().toLowerCase();
  if (spelled.length > 100 || spelled.replace(PART, "") !== "") return undefined;
  const ms = [...spelled.matchAll(PART)].reduce(
    (sum, [, count, unit = ""]) => sum + Number(count) * (UNIT_MS[unit] ?? 0),
    0,
  );
  return ms >= 1 && ms <= MAX_MS ? Math.round(ms) : undefined;
}
