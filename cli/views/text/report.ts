import type { CallState, RunState } from "../../../guest/journal/index.js";
import { codeText, loadValue, tokensOf } from "../../../guest/journal/index.js";
import { fenced, inline } from "../../../guest/support/index.js";
import type { RunLocation } from "../../runs/locations.js";
import { formatCount, formatDuration } from "../../support/print.js";
import { callCostText, countsText, deniedText, runCostText, statusText, statusWord } from "./run-text.js";

function callSection(dir: string, call: CallState): string[] {
  const { index, description, status, result, reason } = call;
  const facts = [
    description.key,
    callCostText(call),
    deniedText(result),
    call.isRechecked && "rechecked",
    reason && `not reused: ${reason}`,
    result?.saved?.changes && `changes on ${result.saved.changes.branch}`,
  ];
  const outcome = result?.value ? loadValue(dir, result.value) : result?.error?.message;
  return [
    `### ${index}. ${inline(description.label)}: ${statusWord(status)}`,
    inline(facts.filter(Boolean).join("; ")),
    ...(outcome === undefined ? [] : [fenced(outcome)]),
  ];
}

/** A run as Markdown: how it stands, its result, and what each call gave. */
export function markdownReport({ runId, dir }: RunLocation, run: RunState): string {
  const facts = [
    `Run: ${inline(runId)}`,
    ...(codeText(run) ? [`Code: ${inline(String(codeText(run)))}`] : []),
    `Status: ${statusText(run)}`,
    `Calls: ${countsText(run)}`,
    `Tokens: ${formatCount(tokensOf(run.usage))}`,
    `Cost: ${runCostText(run)}`,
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
