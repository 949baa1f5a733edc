// For a program that bypasses the gateway, all that there is to go by is what it prints.
import { classOf, type FailureCode, type ProviderFailure, waitedUntil } from "./failures.js";

/** An HTTP status as programs print it: after a word for it, or at the start of the message. */
const STATUS = /(?:^|\b(?:status|status.?code|HTTP|API Error|code)"?:? ?)([45]\d\d)\b/i;

/** What programs say in their own words, where no service has. */
const OWN_WORDS: [FailureCode, RegExp][] = [
  [
    "auth",
    /no api key|has no key for this provider|missing environment variable|not logged in|sign in again|authentication (required|failed)|no authentication|set an auth method|token (has expired|revoked)/i,
  ],
  ["rate-limit", /rate.?limit|too many requests/i],
  ["server-error", /high demand|overloaded|at capacity/i],
  [
    "cut-off",
    /stream (disconnected|closed|ended)|invalid stream|missing finish_reason|error sending request|connection (failed|refused|reset|closed|error|lost)|(unable to|cannot) connect|socket|fetch failed|\bterminated\b|premature close|ECONNRE(SET|FUSED)|ETIMEDOUT|request timed? ?out|mid-(response|stream)/i,
  ],
];

/** Classifies a program's own error, never an answer. `status` is the HTTP status, where the program gives it apart. */
export function classifyFailure(message: string, status?: number | null, now: Date = new Date()): ProviderFailure {
  const known = classOf(status ?? Number(STATUS.exec(message)?.[1] ?? 0), message, message);
  const code = known ?? OWN_WORDS.find(([, words]) => words.test(message))?.[0] ?? "crash";
  return { code, message, retryAt: waitedUntil(message, now) ?? statedTime(message, now), byWording: true };
}

/** Reads "try again at 3:00 AM" and "… at Sep 30th, 2026 8:54 PM". Codex prints local times. */
function statedTime(message: string, now: Date): number | undefined {
  const stated = /try again at (?:(\w+ \d+)(?:st|nd|rd|th)?(, \d{4}) )?(\d{1,2}:\d\d [ap]m)/i.exec(message);
  if (!stated) return undefined;
  const [, day, year, time] = stated;
  const at = new Date(`${day ? day + year : now.toDateString()} ${time}`);
  // The seconds are left out, so a time within the last minute still means today.
  if (!day && at.getTime() < now.getTime() - 60_000) at.setDate(at.getDate() + 1);
  return at.getTime() || undefined;
}
