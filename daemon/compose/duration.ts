const UNIT_MS: Record<string, number> = {
  ns: 1e-6,
  us: 1e-3,
  µs: 1e-3,
  ms: 1,
  s: 1000,
  m: 60_000,
  h: 3_600_000,
  d: 86_400_000,
};
const PART = /(\d+(?:\.\d*)?|\.\d+)(ns|us|µs|ms|s|m|h|d)/g;

// A century. Much more would not be a date.
const MAX_MS = 36_525 * 86_400_000;

export const DURATION_RULE = "a duration of at least 1ms, such as 90s, 15m or 1h30m";

/** Milliseconds, or nothing if the text is not a duration of at least one. */
export function parseDuration(text: string): number | undefined {
  const spelled = text.trim().toLowerCase();
  if (spelled.length > 100 || spelled.replace(PART, "") !== "") return undefined;
  const ms = [...spelled.matchAll(PART)].reduce(
    (sum, [, count, unit = ""]) => sum + Number(count) * (UNIT_MS[unit] ?? 0),
    0,
  );
  return ms >= 1 && ms <= MAX_MS ? Math.round(ms) : undefined;
}
