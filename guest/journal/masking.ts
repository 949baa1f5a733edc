import { isDeepStrictEqual } from "node:util";
import { isObject, type Json } from "../support/json.js";
import type { Secrets } from "../support/secrets.js";
import type { EventBody, RunHeader } from "./events.js";

// Every text in an event is masked, unless it is listed here. So a new field is safe until somebody says otherwise.

/** These hold our own words, hashes and ids, which a secret could match only by chance. Values were masked as they were stored. */
const OUR_FIELDS = new Set([
  ...["type", "kind", "by", "level", "budgetOf", "masked", "dialect", "permissions", "isolation", "run_ended.status"],
  ...["runId", "firstRunId", "resumedFrom", "cachedFrom", "jobId", "sandboxId", "workspaceId", "id", "worktree"],
  ...[
    "tree",
    "plain",
    "commit",
    "ignored",
    "base",
    "head",
    "identity.content",
    "identity.prompt",
    "json",
    "blob",
    "sealed",
  ],
]);

/** The engine finds things by these, so it needs them whole. They are masked in the file, and sealed beside it. */
const EXACT_FIELDS = new Set([
  ...["workspace", "file", "cwd", "options", "inputs", "provider", "error.code", "error.name"],
  ...["snapshot.paths", "snapshot.branch", "state.branch", "changes.branch", "changes.status", "refs", "kept"],
  ...["identity.scope", "identity.name", "session.key", "read.key"],
]);

function maskFields<T extends EventBody>(event: T, secrets: Secrets, exactToo: boolean): T {
  const visit = (value: unknown, field: string, parent: string): unknown => {
    const isIn = (fields: Set<string>): boolean => fields.has(field) || fields.has(`${parent}.${field}`);
    if (isIn(OUR_FIELDS)) return value;
    if (isIn(EXACT_FIELDS)) return exactToo ? secrets.maskValue(value) : value;
    if (typeof value === "string")
      return field === "promptPreview" ? secrets.maskClipped(`${value}…`).slice(0, -1) : secrets.maskClipped(value);
    if (Array.isArray(value)) return value.map((item) => visit(item, field, parent));
    if (!isObject(value)) return value;
    return Object.fromEntries(Object.entries(value).map(([name, child]) => [name, visit(child, name, field)]));
  };
  return visit(event, event.type, "") as T;
}

/** Returns an event as the engine keeps it: its texts are masked, and the names by which it finds things are not. */
export function maskTexts<T extends EventBody>(event: T, secrets: Secrets): T {
  return secrets.isEmpty ? event : maskFields(event, secrets, false);
}

/** Returns what `maskTexts` gave as it may be written and shown. That is the same object if no name held a secret. */
export function maskNames<T extends EventBody>(event: T, secrets: Secrets): T {
  if (secrets.isEmpty) return event;
  const line = JSON.stringify(event);
  if (secrets.mask(line) === line) return event;
  const masked = maskFields(event, secrets, true);
  return JSON.stringify(masked) === line ? event : masked;
}

/** Which of a run's inputs held a secret, and so cannot be taken from the journal by a resume. */
export function maskedInputs(inputs: { script: string; args?: Json }, secrets: Secrets): RunHeader["masked"] {
  if (secrets.isEmpty) return undefined;
  const names = (["script", "args"] as const).filter(
    (name) => !isDeepStrictEqual(secrets.maskValue(inputs[name]), inputs[name]),
  );
  return names.length > 0 ? names : undefined;
}
