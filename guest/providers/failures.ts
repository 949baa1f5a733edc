import { MAX_DELAY_MS } from "../support/time.js";
import type { FailureCode, ProviderFailure } from "./provider.js";

/** An HTTP status as programs print it: after a word for it, or at the start of the message. */
const STATUS = /(?:^|\b(?:status|status.?code|HTTP|API Error|code)"?:? ?)([45]\d\d)\b/i;

// The first match wins: a quota also comes with status 429. The bare word "quota" is in Gemini's ordinary rate limits.
const SIGNS: { code: FailureCode; status?: (status: number) => boolean; words: RegExp }[] = [
  {
    code: "quota",
    status: (status) => status === 402,
    words:
      /hit your (\w+ )?limit|usage.limit.reached|insufficient_quota|exceeded your current quota(?!.*(per.?minute|retry in))|daily quota|TerminalQuotaError|PerDay|quota will reset|credit balance is too low|^quota exceeded\.|quota_exceeded/is,
  },
  {
    code: "unknown-model",
    words:
      /model_not_found|ModelNotFound|unknown model|issue with the selected model|\bmodels?\b.{0,200}(does not exist|not found|is not supported|not available)/i,
  },
  {
    code: "auth",
    status: (status) => status === 401 || status === 403,
    words:
      /invalid.api.key|incorrect api key|api key not valid|API_KEY_INVALID|no api key|has no key for this provider|missing environment variable|not logged in|sign in again|authentication (required|failed)|no authentication|set an auth method/i,
  },
  {
    code: "cut-off",
    words: /agent-compose: connection failed/,
  },
  {
    code: "rate-limit",
    status: (status) => status === 429 || status >= 500,
    words: /rate.?limit|too many requests|RESOURCE_EXHAUSTED|high demand|overloaded|at capacity/i,
  },
  {
    code: "cut-off",
    words:
      /stream (disconnected|closed|ended)|invalid stream|missing finish_reason|error sending request|connection (failed|refused|reset|closed|error|lost)|(unable to|cannot) connect|socket|fetch failed|\bterminated\b|premature close|ECONNRE(SET|FUSED)|mid-(response|stream)/i,
  },
];

/** Classifies a program's own error, never an answer. `status` is the HTTP status, where the program gives it apart. */
export function classifyFailure(message: string, status?: number | null, now: Date = new Date()): ProviderFailure {
  const known = status ?? Number(STATUS.exec(message)?.[1] ?? 0);
  const sign = SIGNS.find((one) => one.status?.(known) || one.words.test(message));
  // The routes are fixed, so all that can be missing is the model.
  const code = sign?.code ?? (known === 404 ? "unknown-model" : "crash");
  return { code, message, retryAt: waitedUntil(message, now) ?? statedTime(message, now) };
}

const UNIT_MS: Record<string, number> = { h: 3_600_000, m: 60_000, s: 1000, ms: 1 };

/** Reads "try again in 20s", "retry in 1.5s" and "reset after 2h5m". */
function waitedUntil(message: string, now: Date): number | undefined {
  const wait = /(?:try again in|retry in|reset after) ((?:\d+(?:\.\d+)? ?(?:ms|h|m|s) ?)+)/i.exec(message)?.[1];
  if (!wait) return undefined;
  const parts = [...wait.toLowerCase().matchAll(/([\d.]+) ?(ms|h|m|s)/g)];
  const waitMs = parts.reduce((sum, [, count, unit = ""]) => sum + Number(count) * (UNIT_MS[unit] ?? 0), 0);
  return now.getTime() + Math.min(waitMs, MAX_DELAY_MS);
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
