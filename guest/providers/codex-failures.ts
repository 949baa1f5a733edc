import type { FailureCode, ProviderFailure } from "./provider.js";

// Codex reports a failure as text alone. The first match wins: a quota also comes with status 429.
const SIGNS: [FailureCode, RegExp][] = [
  ["quota", /hit your usage limit|usage_limit_reached|insufficient_quota|quota exceeded|exceeded your current quota/i],
  ["unknown-model", /model_not_found|unknown model|\bmodel\b.{0,200}(does not exist|not found|is not supported)/i],
  [
    "auth",
    /status:? 40[13]\b|invalid.api.key|incorrect api key|missing environment variable|not logged in|sign in again/i,
  ],
  ["rate-limit", /status:? (429|5\d\d)\b|rate.limit|high demand|overloaded|at capacity/i],
  ["cut-off", /stream disconnected|stream closed|error sending request|connection (failed|refused|reset|closed)/i],
];

export function classifyCodexFailure(message: string, now: Date = new Date()): ProviderFailure {
  const code = SIGNS.find(([, sign]) => sign.test(message))?.[0] ?? "crash";
  return { code, message, retryAt: retryTimeOf(message, now) };
}

/** Reads "try again at 3:00 AM", "… at Sep 30th, 2026 8:54 PM" and "… in 20s". Codex prints local times. */
function retryTimeOf(message: string, now: Date): number | undefined {
  const wait = /try again in (\d+(?:\.\d+)?) ?(ms|s)/i.exec(message);
  if (wait) return now.getTime() + Number(wait[1]) * (wait[2] === "ms" ? 1 : 1000);
  const stated = /try again at (?:(\w+ \d+)(?:st|nd|rd|th)?(, \d{4}) )?(\d{1,2}:\d\d [ap]m)/i.exec(message);
  if (!stated) return undefined;
  const [, day, year, time] = stated;
  const at = new Date(`${day ? day + year : now.toDateString()} ${time}`);
  // The seconds are left out, so a time within the last minute still means today.
  if (!day && at.getTime() < now.getTime() - 60_000) at.setDate(at.getDate() + 1);
  return at.getTime() || undefined;
}
