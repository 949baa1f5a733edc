import { isObject, isTooDeep, MAX_JSON_DEPTH } from "../support/json.js";
import type { JournalEvent } from "./events.js";

// A table rather than zod: every resume reads a journal, and loading zod would take longer than the rest of it.
// A key that ends in "?" may be absent. Fields that are not listed pass, so that a later release can add some.
type Shape = "string" | "number" | "boolean" | [Shape] | { [key: string]: Shape };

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
  wrote: "boolean",
  generation: "number",
  spent: "number",
  origin: { runId: "string", index: "number" },
};

const SHAPES: Record<JournalEvent["type"], Shape> = {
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
  run_parked: { provider: "string", until: "number", reason: "string" },
  run_woke: { provider: "string" },
  run_ended: { status: "string", "result?": STORED, "error?": FAILURE },
};

// A stored value may be as deep as any other, and sits this far inside its line.
const ENVELOPE_DEPTH = 5;

export function checkShape(value: unknown): JournalEvent {
  if (!isObject(value) || typeof value.type !== "string" || !Object.hasOwn(SHAPES, value.type)) {
    throw new Error("it is not a journal event");
  }
  if (isTooDeep(value, -ENVELOPE_DEPTH)) throw new Error(`it is nested more than ${MAX_JSON_DEPTH} levels deep`);
  check(value, { n: "number", at: "number" }, value.type);
  check(value, SHAPES[value.type as JournalEvent["type"]], value.type);
  if (value.type === "run_ended" && !["completed", "failed", "aborted"].includes(value.status as string)) {
    throw new Error("run_ended.status is unknown");
  }
  return value as unknown as JournalEvent;
}

function check(value: unknown, shape: Shape, path: string): void {
  if (typeof shape === "string") {
    if (typeof value !== shape) throw new Error(`${path} is not a ${shape}`);
  } else if (Array.isArray(shape)) {
    if (!Array.isArray(value)) throw new Error(`${path} is not a list`);
    for (const item of value) check(item, shape[0], path);
  } else {
    if (!isObject(value)) throw new Error(`${path} is not an object`);
    for (const key in shape) {
      const name = key.endsWith("?") ? key.slice(0, -1) : key;
      if (name === key || value[name] !== undefined) check(value[name], shape[key] as Shape, `${path}.${name}`);
    }
  }
}
