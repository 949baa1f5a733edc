import { structuredPatch } from "diff";
import { stringify } from "yaml";
import type { RunState } from "../../../guest/journal/index.js";
import { loadValue } from "../../../guest/journal/index.js";
import type { Json } from "../../../guest/support/index.js";
import { canonicalJson, clip, isObject } from "../../../guest/support/index.js";
import type { Expectation } from "./test-file.js";
/** What a run did, in the terms of a test. */
export interface Observed {
  status: string;
  result?: Json;
  error?: string;
  calls: string[];
  /** Failed calls by their label, and branches that failed for a reason of their own by their scope. */
  failures: { label: string; message: string }[];
}

export function observe(runDir: string, run: RunState): Observed {
  const failedCalls = run.calls.flatMap(({ description: { label }, result }) =>
    result?.error ? { label, message: result.error.message } : [],
  );
  return {
    status: run.status,
    result: run.result && loadValue(runDir, run.result),
    error: run.error?.message,
    calls: run.calls.map(({ description }) => description.label),
    failures: [
      ...failedCalls,
      ...run.failedBranches.map(({ scope, error }) => ({ label: scope, message: error.message })),
    ],
  };
}

/** `value` less the keys that `pattern` does not have. */
function narrowed(value: Json | undefined, pattern: Json | undefined): Json | undefined {
  if (Array.isArray(value) && Array.isArray(pattern))
    return value.map((item, at) => narrowed(item, pattern[at]) ?? null);
  if (!isObject(value) || !isObject(pattern)) return value;
  const shared = Object.keys(pattern).filter((key) => Object.hasOwn(value, key));
  return Object.fromEntries(shared.map((key) => [key, narrowed(value[key], pattern[key]) ?? null]));
}

function difference(what: string, expected: Json, got: Json | undefined): string[] {
  if (canonicalJson(expected) === canonicalJson(got)) return [];
  const [before = "", after = ""] = [expected, got].map((value) =>
    value === undefined ? "" : stringify(value, { sortMapEntries: true, lineWidth: 0, aliasDuplicateObjects: false }),
  );
  const hunks = structuredPatch("", "", before, after, "", "", { context: 3, timeout: 2000 })?.hunks;
  const lines = hunks
    ?.map((hunk) => hunk.lines.map((line) => `  ${line[0]} ${line.slice(1)}`).join("\n"))
    .join("\n    …\n");
  return [`${what} (- expected, + got):\n${clip(lines ?? "  they have little in common", 20_000)}`];
}

/** Calls that run side by side have no order of their own. */
function labelsDifference(what: string, expected: number | string[] | undefined, got: string[]): string[] {
  if (typeof expected !== "number") return expected ? difference(what, expected.toSorted(), got.toSorted()) : [];
  return expected === got.length
    ? []
    : [`${what}: expected ${expected}, got ${got.length}: ${clip(got.join(", "), 2000)}`];
}

/** How a run differs from what was expected. Unless told otherwise, it must complete with no failure. */
export function differences(expected: Expectation, got: Observed): string[] {
  const { error, status = error === undefined ? "completed" : "failed", result, result_includes: part } = expected;
  if (got.status !== status)
    return [`status: expected ${status}, got ${got.status}${got.error ? `: ${got.error}` : ""}`];
  const failures = labelsDifference(
    "failures",
    expected.failures ?? (status === "completed" ? [] : undefined),
    got.failures.map(({ label }) => label),
  );
  const why = got.failures.slice(0, 10).map(({ label, message }) => `\n  ${label}: ${message}`);
  return [
    ...(error === undefined || got.error?.includes(error)
      ? []
      : [`error: expected it to hold "${error}", got: ${got.error}`]),
    ...(result === undefined ? [] : difference("result", result, got.result)),
    ...(part === undefined ? [] : difference("result", part, narrowed(got.result, part))),
    ...labelsDifference("calls", expected.calls, got.calls),
    ...failures.map((text) => text + why.join("")),
  ];
}
