import { closeSync, fstatSync, readSync } from "node:fs";
import { dirname, join } from "node:path";
import type { CallState, Reason, RunState, Stored } from "../../../guest/journal/index.js";
import { callDirOf, ID, loadValue, openRunFile } from "../../../guest/journal/index.js";
import { clip, messageOf } from "../../../guest/support/index.js";
import type { CallDetail } from "./board.js";

const PREVIEW_LENGTH = 200;

const REASONS: Record<Reason, string> = {
  new: "the earlier run had no such call",
  "prompt changed": "its prompt changed",
  "settings changed": "its provider, model, schema or another setting changed",
  "failed before": "it failed in the earlier run",
  "never finished": "it never finished in the earlier run",
  "follows a call that wrote": "it follows a call that ran again and may have changed files",
  forced: "it was told to run again",
};

function reuseOf({ reused, reason, result }: CallState, { header }: RunState): string {
  if (reused) return `Reused from ${result?.origin.runId ?? header?.resumedFrom}: same prompt and settings.`;
  if (reason) return `Not reused: ${REASONS[reason] ?? reason}.`;
  return header?.resumedFrom ? "Not reused." : "Not reused: this run resumes no other.";
}

/** A reused call's prompt is with the run in which it ran. Where there is no file, the journal has its beginning. */
function promptOf(runDir: string, call: CallState, maxLength: number): string {
  const origin = call.reused ? call.result?.origin : undefined;
  const dir = origin && ID.test(origin.runId) ? join(dirname(runDir), origin.runId) : runDir;
  let fd: number;
  try {
    fd = openRunFile(dir, join(callDirOf("", origin?.index ?? call.index), "prompt.txt"));
  } catch {
    const known = call.question?.text ?? call.description.promptPreview;
    return known.length === PREVIEW_LENGTH ? `${known}… (only its beginning is stored)` : known;
  }
  try {
    const bytes = Buffer.alloc(Math.min(fstatSync(fd).size, 4 * maxLength));
    return bytes.toString("utf8", 0, readSync(fd, bytes));
  } finally {
    closeSync(fd);
  }
}

function within(text: string, maxLength: number): string {
  return text.length <= maxLength ? text : `${clip(text, maxLength)}\n(cut after ${maxLength} characters)`;
}

/** Text as it is, anything else as JSON. A value that cannot be read says so, and hides nothing else of the run. */
export function valueText(runDir: string, stored: Stored | undefined, maxLength: number): string | undefined {
  try {
    const value = stored && loadValue(runDir, stored);
    return stored && within(typeof value === "string" ? value : JSON.stringify(value, null, 2), maxLength);
  } catch (error) {
    return `(${messageOf(error)})`;
  }
}

export function callDetail(
  runDir: string,
  run: RunState,
  call: CallState,
  maxLength: number,
): Omit<CallDetail, "activity"> {
  const { result } = call;
  return {
    permissions: call.description.permissions,
    attempts: call.attempts,
    reuse: reuseOf(call, run),
    prompt: within(promptOf(runDir, call, maxLength), maxLength),
    result: valueText(runDir, result?.value, maxLength),
    error: result?.error?.message,
    denied: result?.denied?.join("\n"),
    branch: result?.changes?.branch,
  };
}
