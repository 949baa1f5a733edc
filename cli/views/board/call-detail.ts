import { closeSync, fstatSync, readSync } from "node:fs";
import { dirname, join } from "node:path";
import type { CallState, Reason, RunState, Stored } from "../../../guest/journal/index.js";
import { callDirOf, ID, loadValue, openRunFile } from "../../../guest/journal/index.js";
import { clip, isObject, type Json, messageOf, plain, visible } from "../../../guest/support/index.js";
import type { BoardCall, CallDetail } from "./board.js";

const PREVIEW_LENGTH = 200;

const REASONS: Partial<Record<Reason, string>> = {
  "follows other calls than it did": "a call before it ran anew, so the answer may not cover what is asked now",
  "its output was not kept": "the ignored files that it made were too large to keep",
  new: "the earlier run had no such call",
  "prompt changed": "its prompt changed",
  "settings changed": "its provider, model, schema or another setting changed",
  "failed before": "it failed in the earlier run",
  "never finished": "it never finished in the earlier run",
  "follows a call that wrote": "it follows a call that ran again and may have changed files",
  "no such answer was given": "the daemon has no record of the answer that the journal holds",
  forced: "it was told to run again",
};

function reuseOf({ reused, reason, result, isRechecking, isRechecked }: CallState, { header }: RunState): string {
  if (isRechecking) return "Being rechecked: its program is reading today's files, with the model's recorded replies.";
  if (isRechecked) return `Rechecked, and reused from ${result?.details?.cachedFrom}: all that it read is as it was.`;
  if (result?.details?.cachedFrom && !result.details.isRechecked)
    return `Reused from the cache of ${result.details.cachedFrom}: same prompt, settings and input files.`;
  if (reused) return `Reused from ${result?.origin.runId ?? header?.resumedFrom}: same prompt and settings.`;
  if (reason) return `Not reused: ${REASONS[reason] ?? reason}.`;
  return header?.resumedFrom ? "Not reused." : "Not reused: this run resumes no other.";
}

/** A reused call's files are with the run in which it ran. */
export function originOf(runDir: string, call: CallState): { dir: string; index: number } {
  const origin = call.reused ? call.result?.origin : undefined;
  return origin && ID.test(origin.runId)
    ? { dir: join(dirname(runDir), origin.runId), index: origin.index }
    : { dir: runDir, index: call.index };
}

/** The beginning of a file in a call's folder, if it is there. */
export function textOfFile(runDir: string, index: number, name: string, maxBytes: number): string | undefined {
  let fd: number;
  try {
    fd = openRunFile(runDir, join(callDirOf("", index), name));
  } catch {
    return undefined;
  }
  try {
    const bytes = Buffer.alloc(Math.min(fstatSync(fd).size, maxBytes));
    return bytes.toString("utf8", 0, readSync(fd, bytes));
  } finally {
    closeSync(fd);
  }
}

/** Where there is no file, the journal has its beginning. */
function promptOf(runDir: string, call: CallState, maxLength: number): string {
  const { dir, index } = originOf(runDir, call);
  const known = call.question?.text ?? call.description.promptPreview;
  return (
    textOfFile(dir, index, "prompt.txt", 4 * maxLength) ??
    (known.length === PREVIEW_LENGTH ? `${known}… (only its beginning is stored)` : known)
  );
}

function within(text: string, maxLength: number): string {
  return text.length <= maxLength ? text : `${clip(text, maxLength)}\n(cut after ${maxLength} characters)`;
}

/** As a terminal would leave it: with no escapes, and of a line that was drawn again only the last state. */
export function shownText(text: string): string {
  const lines = text.split(/\r*\n/).map((line) => line.split("\r").findLast(Boolean) ?? "");
  return plain(lines.join("\n"));
}

export function shownQuestion({ question }: Pick<CallState, "question">): BoardCall["question"] {
  return question && { ...question, text: visible(question.text), detail: question.detail && visible(question.detail) };
}

export function textOf(value: Json | undefined): string {
  if (typeof value === "string") return shownText(value);
  return JSON.stringify(value, (_key, part) => (typeof part === "string" ? shownText(part) : part), 2);
}

export function resultOf(runDir: string, { description, result }: CallState, maxLength: number): Partial<CallDetail> {
  try {
    const value = result?.value && loadValue(runDir, result.value);
    if (value === undefined) return {};
    if (description.kind === "shell" && isObject(value))
      return { result: within(textOf(value.output ?? ""), maxLength), exitCode: Number(value.exitCode) };
    return { result: within(textOf(value), maxLength), isProse: typeof value === "string" };
  } catch (error) {
    return { result: `(${messageOf(error)})` };
  }
}

/** Text as it is, anything else as JSON. A value that cannot be read says so, and hides nothing else of the run. */
export function valueText(runDir: string, stored: Stored | undefined, maxLength: number): string | undefined {
  try {
    const value = stored && loadValue(runDir, stored);
    return stored && within(textOf(value), maxLength);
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
    prompt: within(shownText(promptOf(runDir, call, maxLength)), maxLength),
    ...resultOf(runDir, call, maxLength),
    error: result?.error && shownText(result.error.message),
    denied: result?.details?.denied && shownText(result.details.denied.join("\n")),
    branch: result?.saved?.changes?.branch,
  };
}
