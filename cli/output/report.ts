import type { RunPlace } from "../../daemon/runs/places.js";
import { type CallState, type RunState, tokensOf } from "../../guest/journal/fold.js";
import { loadValue } from "../../guest/journal/values.js";
import type { Json } from "../../guest/support/json.js";
import { oneLine } from "../../guest/support/text.js";
import { formatCount, formatDuration } from "./print.js";
import { countsText, statusText, statusWord } from "./run-text.js";

/** In a fence that nothing inside can close, so that an agent's text is never taken for Markdown. */
function fenced(value: Json): string {
  const text = typeof value === "string" ? value : JSON.stringify(value, null, 2);
  const longest = (text.match(/`+/g) ?? []).reduce((most, run) => Math.max(most, run.length), 2);
  const fence = "`".repeat(longest + 1);
  return `${fence}${typeof value === "string" ? "" : "json"}\n${text}\n${fence}`;
}

const inline = (text: string): string => oneLine(text).replace(/[\\`*_[\]<>&|]/g, "\\$&");

function callSection(dir: string, { index, description, status, result, reason }: CallState): string[] {
  const facts = [
    description.key,
    reason && `not reused: ${reason}`,
    result?.changes && `changes on ${result.changes.branch}`,
  ];
  const outcome = result?.value ? loadValue(dir, result.value) : result?.error?.message;
  return [
    `### ${index}. ${inline(description.label)}: ${statusWord(status)}`,
    inline(facts.filter(Boolean).join("; ")),
    ...(outcome === undefined ? [] : [fenced(outcome)]),
  ];
}

/** A run as Markdown: how it stands, its result, and what each call gave. */
export function markdownReport({ runId, dir }: RunPlace, run: RunState): string {
  const facts = [
    `Run: ${inline(runId)}`,
    `Status: ${statusText(run)}`,
    `Calls: ${countsText(run)}`,
    `Tokens: ${formatCount(tokensOf(run.usage))}`,
    `Duration: ${formatDuration(run.lastEventAt - run.startedAt)}`,
  ];
  return [
    `# ${inline(run.meta?.name ?? runId)}`,
    facts.map((fact) => `- ${fact}`).join("\n"),
    ...(run.error ? ["## Error", fenced(run.error.message)] : []),
    ...(run.result ? ["## Result", fenced(loadValue(dir, run.result))] : []),
    ...(run.calls.length > 0 ? ["## Calls", ...run.calls.flatMap((call) => callSection(dir, call))] : []),
  ].join("\n\n");
}
