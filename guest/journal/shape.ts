import { isObject, isTooDeep, type Json, MAX_JSON_DEPTH } from "../support/json.js";
import type { JournalEvent } from "./events.js";

// A table rather than zod: every resume reads a journal, and loading zod would take longer than the rest of it.
// A key that ends in "?" may be absent. Fields that are not listed pass, so that a later release can add some.
type Shape = "string" | "number" | "time" | "boolean" | [Shape] | { [key: string]: Shape };

const STORED: Shape = { "blob?": "string", "bytes?": "number" };
const USAGE: Shape = { inputTokens: "number", cachedInputTokens: "number", outputTokens: "number" };
const FAILURE: Shape = { message: "string", "name?": "string", "code?": "string", "stack?": "string" };
const IDENTITY: Shape = {
  scope: "string",
  "name?": "string",
  content: "string",
  occurrence: "number",
  prompt: "string",
};
const TICKET: Shape = { id: "string", generation: "number" };
const RESULT: Shape = {
  "value?": STORED,
  "error?": FAILURE,
  "usage?": USAGE,
  "sessionId?": "string",
  "changes?": { branch: "string", head: "string", status: "string" },
  "durationMs?": "number",
  "retried?": [FAILURE],
  wrote: "boolean",
  generation: "number",
  spent: "number",
  origin: { runId: "string", index: "number" },
};

const SHAPES: Record<JournalEvent["type"], Record<string, Shape>> = {
  run_started: {
    version: "number",
    runId: "string",
    generation: "number",
    firstRunId: "string",
    workspace: "string",
    spentBefore: "number",
    options: {},
    "resumedFrom?": "string",
    "jobId?": "string",
    "file?": "string",
    "script?": STORED,
    "args?": STORED,
  },
  call_carried: { record: { identity: IDENTITY, key: "string", "result?": RESULT, "ticket?": TICKET } },
  script_loaded: { meta: { name: "string", description: "string" }, dialect: "string" },
  phase: { title: "string" },
  note: { kind: "string", value: STORED },
  read: { key: "string", value: "number" },
  log: { message: "string" },
  branch_failed: { scope: "string", error: FAILURE, counted: "boolean" },
  call_asked: {
    index: "number",
    identity: IDENTITY,
    description: {
      kind: "string",
      key: "string",
      label: "string",
      phase: "string",
      promptPreview: "string",
      "provider?": "string",
      "model?": "string",
    },
    "claims?": "number",
    "reason?": "string",
    "ticket?": TICKET,
  },
  call_started: { index: "number", "ticket?": TICKET },
  call_activity: { index: "number", activity: { kind: "string", text: "string" } },
  call_usage: { index: "number", usage: USAGE },
  call_retrying: { index: "number", error: FAILURE },
  call_waiting: { index: "number", question: { text: "string", choices: ["string"], "default?": "string" } },
  call_reused: { index: "number" },
  call_ended: { index: "number", result: RESULT },
  call_skipped: { index: "number" },
  run_paused: { paused: "boolean" },
  run_parked: { provider: "string", until: "time", reason: "string" },
  run_woke: { provider: "string" },
  run_ended: { status: "string", "result?": STORED, "error?": FAILURE },
};

// A stored value may be as deep as any other, and sits this far inside its line.
const ENVELOPE_DEPTH = 5;

/** A `Date` holds no more. */
const LAST_TIME = 8.64e15;

/** Gives the path to what is wrong and the reason, or nothing. */
type Check = (value: unknown) => string | undefined;

function checkOf(shape: Shape): Check {
  if (shape === "time")
    return (value) => (typeof value === "number" && Math.abs(value) <= LAST_TIME ? undefined : " is not a time");
  if (typeof shape === "string") return (value) => (typeof value === shape ? undefined : ` is not a ${shape}`);
  if (Array.isArray(shape)) {
    const checkItem = checkOf(shape[0]);
    return (value) => (Array.isArray(value) ? value.map(checkItem).find(Boolean) : " is not a list");
  }
  const fields = Object.entries(shape).map(([key, inner]) => ({
    name: key.replace(/\?$/, ""),
    optional: key.endsWith("?"),
    check: checkOf(inner),
  }));
  return (value) => {
    if (!isObject(value)) return " is not an object";
    for (const { name, optional, check } of fields) {
      const problem = optional && value[name] === undefined ? undefined : check(value[name]);
      if (problem) return `.${name}${problem}`;
    }
    return undefined;
  };
}

const CHECKS = new Map(
  Object.entries(SHAPES).map(([type, shape]) => [type, checkOf({ n: "number", at: "time", ...shape })]),
);

/** `value` is what `line` parses to. */
export function checkShape(value: Json, line: string): JournalEvent {
  const check = isObject(value) && CHECKS.get(value.type as string);
  if (!check) throw new Error("it is not a journal event");
  // A level takes two characters, so most lines are too short to be too deep.
  if (line.length > 2 * MAX_JSON_DEPTH && isTooDeep(value, -ENVELOPE_DEPTH))
    throw new Error(`it is nested more than ${MAX_JSON_DEPTH} levels deep`);
  const problem = check(value);
  if (problem) throw new Error(value.type + problem);
  if (value.type === "run_ended" && !["completed", "failed", "aborted"].includes(value.status as string)) {
    throw new Error("run_ended.status is unknown");
  }
  return value as unknown as JournalEvent;
}
