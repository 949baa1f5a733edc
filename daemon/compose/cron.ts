import { CronExpressionParser } from "cron-parser";
import { DURATION_RULE, didYouMean, messageOf, parseDuration, UserError } from "../../guest/support/index.js";

const NAMED: Record<string, string> = {
  "@yearly": "0 0 1 1 *",
  "@annually": "0 0 1 1 *",
  "@monthly": "0 0 1 * *",
  "@weekly": "0 0 * * 0",
  "@daily": "0 0 * * *",
  "@midnight": "0 0 * * *",
  "@hourly": "0 * * * *",
};

export interface Cron {
  zone: string;
  /** The first slot later than `afterMs`. */
  next(afterMs: number): number;
}

/** Each formatter holds memory outside the heap, which the collector is slow to give back. */
const zones = new Map<string | undefined, string>();

/** The IANA name that `given` means. `Local` and nothing mean this process's zone. */
export function zoneNamed(given: string | undefined): string {
  const timeZone = !given || given.toLowerCase() === "local" ? undefined : given;
  try {
    const zone = zones.get(timeZone) ?? new Intl.DateTimeFormat("en", { timeZone }).resolvedOptions().timeZone ?? "UTC";
    zones.set(timeZone, zone);
    return zone;
  } catch {
    throw new UserError(
      `unknown time zone "${given}".${didYouMean(String(given), ["UTC", ...Intl.supportedValuesOf("timeZone")])}`,
    );
  }
}

/** Throws, with the reason, for an expression that is invalid or would never fire. */
export function parseCron(expression: string, timezone?: string): Cron {
  const [, prefixZone, rest = ""] = /^(?:(?:CRON_)?TZ=(\S+)\s+)?(.*)$/is.exec(expression.trim()) ?? [];
  const zone = zoneNamed(prefixZone ?? timezone);
  const invalid = (why: string): UserError => new UserError(`"${expression}" is not a cron expression: ${why}`);

  if (/^@every\s/i.test(rest)) {
    const periodMs = parseDuration(rest.slice("@every".length));
    if (!periodMs) throw invalid(`@every takes ${DURATION_RULE}`);
    return { zone, next: (afterMs) => afterMs + Math.max(periodMs, 1000) };
  }
  const fields = rest.startsWith("@") ? NAMED[rest.toLowerCase()] : rest;
  if (fields === undefined) throw invalid(`there is no ${rest}.${didYouMean(rest, [...Object.keys(NAMED), "@every"])}`);
  const count = fields.split(/\s+/).filter(Boolean).length;
  if (count !== 5 && count !== 6) throw invalid(`it needs 5 fields, or 6 with seconds first, and has ${count}`);

  const next = (afterMs: number): number =>
    CronExpressionParser.parse(fields, { currentDate: afterMs, tz: zone, hashSeed: expression }).next().getTime();
  try {
    next(Date.now());
  } catch (error) {
    throw invalid(messageOf(error));
  }
  return { zone, next };
}
