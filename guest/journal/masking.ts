import { isDeepStrictEqual } from "node:util";
import { isObject, type Json } from "../support/json.js";
import type { Secrets } from "../support/secrets.js";
import type { EventBody, RunHeader } from "./events.js";

/** The fields of events that hold people's and agents' text. The rest are ours, and a resume depends on them. */
const FREE_TEXT = new Set([
  "message",
  "stack",
  "text",
  "title",
  "detail",
  "description",
  "label",
  "phase",
  "promptSuffix",
  "denied",
  "systemPrompt",
]);

/** An event as it may be stored and shown. Values in it were masked when they were stored. */
export function maskEvent<T extends EventBody>(event: T, secrets: Secrets): T {
  const visit = (value: unknown, field: string): unknown => {
    if (typeof value === "string") {
      if (field === "promptPreview") return secrets.maskClipped(`${value}…`).slice(0, -1);
      return FREE_TEXT.has(field) || (field === "reason" && event.type !== "call_asked")
        ? secrets.maskClipped(value)
        : value;
    }
    if (field === "answers") return secrets.maskValue(value);
    if (Array.isArray(value)) return value.map((item) => visit(item, field));
    if (!isObject(value) || field === "json") return value;
    return Object.fromEntries(Object.entries(value).map(([name, child]) => [name, visit(child, name)]));
  };
  return secrets.isEmpty ? event : (visit(event, "") as T);
}

/** Which of a run's inputs held a secret, and so cannot be taken from the journal by a resume. */
export function maskedInputs(inputs: { script: string; args?: Json }, secrets: Secrets): RunHeader["masked"] {
  if (secrets.isEmpty) return undefined;
  const names = (["script", "args"] as const).filter(
    (name) => !isDeepStrictEqual(secrets.maskValue(inputs[name]), inputs[name]),
  );
  return names.length > 0 ? names : undefined;
}
