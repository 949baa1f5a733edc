import type { IncomingHttpHeaders } from "node:http2";
import * as z from "zod";
import type { CapReport } from "../journal/index.js";
import { capReport } from "../journal/index.js";
import { clip, type Json, jsonOrNothing, MAX_DELAY_MS, oneLine, parseDuration } from "../support/index.js";

/** The class of a failure decides what the engine does next: see `docs/providers.md`. */
export type FailureCode =
  | "auth"
  | "missing-program"
  | "unknown-model"
  | "no-tools"
  | "rate-limit"
  | "quota"
  | "cap"
  | "server-error"
  | "cut-off"
  | "refused"
  | "permissions"
  | "timeout"
  | "too-large"
  | "crash";

export interface ProviderFailure {
  code: FailureCode;
  message: string;
  /** When the provider says that it will answer again, in epoch milliseconds. */
  retryAt?: number;
  /** The cap at which a gateway refused the request. */
  cap?: CapReport;
  /** Its class was read from a program's words, so what the gateway saw beats it. */
  byWording?: boolean;
}

/** The types of the gateway's own errors. */
export const CAP_ERROR = "agent_compose_cap";
export const UNREACHABLE_ERROR = "agent_compose_unreachable";

const capRefusal = z.object({ error: z.object({ cap: capReport }) });

interface Sign {
  code: FailureCode;
  /** Error types and codes that settle it. */
  types?: RegExp;
  /** Where a service has one type for many things, its message tells them apart, under these statuses alone. */
  words?: RegExp;
  under?: number[];
}

const NEVER_FITS =
  /request too large|prompt is too long|maximum context length|exceeds the (context window|maximum number of tokens)/i;
const PASSING = /temporar|currently|right now|try again|overloaded/i;
const ABOUT_CONTENT = /moderation|flagged|content.(policy|filter)|guardrail/i;

// The first match wins. The bare word "quota" is in Gemini's ordinary rate limits.
const SIGNS: Sign[] = [
  { code: "cap", types: new RegExp(CAP_ERROR) },
  { code: "cut-off", types: new RegExp(UNREACHABLE_ERROR) },
  {
    code: "too-large",
    types: /context_length_exceeded|request_too_large/,
    words: NEVER_FITS,
    under: [400, 429],
  },
  {
    code: "quota",
    types:
      /insufficient_(quota|balance|credits)|quota_exceeded|(usage|spend)_limit_(reached|exceeded)|usage_not_included|credits_depleted|credit_balance|billing_(error|hard_limit|not_active)|budget_exceeded|TerminalQuotaError|PerDay/,
    words:
      /(hit|reached) your ([\w']+ ){0,4}limit(?!.*per.?minute)|usage.limit.reached|out of (extra usage|usage|credits)|spend(ing)? (cap|limit)|usage limit is set|usage allocation|exceeded your current quota(?!.*(per.?minute|retry in))|daily quota|quota will reset|credit balance is too low|credits are depleted|^quota exceeded\./is,
    under: [400, 403, 429],
  },
  {
    code: "auth",
    types:
      /invalid_api_key|API_KEY_INVALID|authentication_error|account_deactivated|organization_(deactivated|disabled)|access_terminated|unsupported_country|CONSUMER_SUSPENDED|SERVICE_DISABLED|API_KEY_\w+_BLOCKED/,
    words:
      /(organi[sz]ation|account|workspace|project|key)\b.{0,60}\b(has been|is|was) (disabled|deactivated|suspended|revoked|reported as leaked)|organization has disabled|api key (not valid|expired|does not have permission)|(invalid|incorrect).api.key/i,
    under: [400, 403],
  },
  {
    code: "unknown-model",
    types: /model_not_found|ModelNotFound|DeploymentNotFound/,
    words:
      /(unknown|invalid) model|not a valid model|issue with the selected model|access to (the )?model|no available \w+ for model|\bmodels?\b\S*( \S+){0,3} (does not exist|not found|is not supported|not available|is unavailable)/i,
    under: [400, 403, 503],
  },
  { code: "rate-limit", types: /rate_limit|RESOURCE_EXHAUSTED|too_many_requests|slow_down/ },
  { code: "server-error", types: /overloaded|server_error|api_error|UNAVAILABLE|INTERNAL/ },
];

function byStatus(status: number): FailureCode | undefined {
  if (status >= 500) return "server-error";
  // The routes are fixed, so all that a 404 can miss is the model.
  const codes: Record<number, FailureCode> = {
    401: "auth",
    402: "quota",
    403: "refused",
    404: "unknown-model",
    408: "cut-off",
    409: "cut-off",
    413: "too-large",
    429: "rate-limit",
    499: "cut-off",
  };
  return codes[status];
}

/** `status` is 0 for an error inside a stream, or one that a program printed with none. */
export function classOf(status: number, types: string, message: string): FailureCode | undefined {
  if (status === 401 || status === 413) return byStatus(status);
  if (status === 403 && ABOUT_CONTENT.test(message)) return "refused";
  const isPlainLimit = /rate_limit_exceeded/.test(types);
  const says = ({ code, words, under }: Sign): boolean => {
    if ((status && !under?.includes(status)) || (code === "quota" && isPlainLimit)) return false;
    return Boolean(words?.test(message)) && !(code === "unknown-model" && PASSING.test(message));
  };
  // The last two signs only stand in for a status.
  const signs = status ? SIGNS.slice(0, -2) : SIGNS;
  return signs.find((sign) => sign.types?.test(types) || says(sign))?.code ?? byStatus(status);
}

/** The texts that a value holds under these keys, at any depth that services use. */
function textsAt(value: Json | undefined, keys: string[], depth: number = 0): string[] {
  if (typeof value !== "object" || value === null || depth > 6) return [];
  return Object.entries(value).flatMap(([key, child]) =>
    typeof child === "object" ? textsAt(child, keys, depth + 1) : keys.includes(key) ? String(child) : [],
  );
}

function retryTime(headers: IncomingHttpHeaders, body: Json | undefined, now: number): number | undefined {
  const after = headers["retry-after"];
  const times = [
    now + Number.parseFloat(String(headers["retry-after-ms"])),
    /^[\d.]+$/.test(after ?? "") ? now + Number(after) * 1000 : Date.parse(after ?? ""),
    ...textsAt(body, ["retryDelay", "resets_in_seconds"]).map((seconds) => now + Number.parseFloat(seconds) * 1000),
    ...textsAt(body, ["resets_at"]).map((seconds) => Number(seconds) * 1000),
  ];
  const time = times.find(Number.isFinite);
  return time && Math.min(time, now + MAX_DELAY_MS);
}

/** Classifies a service's refusal, or with status 0 an error event in its stream. */
export function failureOnWire(status: number, text: string, headers: IncomingHttpHeaders = {}): ProviderFailure {
  const [body, now] = [jsonOrNothing(text), new Date()];
  const types = textsAt(body, ["type", "code", "status", "reason", "error_code", "quotaId"]);
  const said = clip(oneLine(textsAt(body, ["message", "error", "detail"])[0] ?? text.slice(0, 4000)), 2000);
  const code = classOf(status || Number(types.find((one) => /^[45]\d\d$/.test(one)) ?? 0), types.join(" "), said);
  const isOurs = types.includes(CAP_ERROR) || types.includes(UNREACHABLE_ERROR);
  return {
    code: code ?? "crash",
    message: isOurs ? said : `the model service ${status ? `answered ${status}` : "broke off"}: ${said}`,
    retryAt: retryTime(headers, body, now.getTime()) ?? waitedUntil(said, now),
    ...(code === "cap" && { cap: capRefusal.safeParse(body).data?.error.cap }),
  };
}

/** Reads "try again in 20s", "retry in 1.5s" and "reset after 2h5m". */
export function waitedUntil(message: string, now: Date): number | undefined {
  const wait = /(?:try again in|retry in|reset after) ((?:\d+(?:\.\d+)? ?(?:ms|h|m|s) ?)+)/i.exec(message)?.[1];
  if (!wait) return undefined;
  return now.getTime() + Math.min(parseDuration(wait) ?? 0, MAX_DELAY_MS);
}

/** A refusal of what one call asked says nothing of the account. */
export function isAboutContent({ message }: ProviderFailure): boolean {
  return ABOUT_CONTENT.test(message);
}

export const OUTPUT_LIMIT: ProviderFailure = {
  code: "too-large",
  message: "the answer reached the model's output limit",
};

/** The next call would fail in the same way, so the run stops for it. */
export const isSetUpFault = (code: string = ""): boolean =>
  ["auth", "missing-program", "unknown-model", "no-tools"].includes(code);
