import type { CallState, RunState } from "../journal/fold.js";
import { codeText, costText, tokensOf } from "../journal/index.js";
import { isAgentCall } from "../journal/outcome.js";
import { loadValue } from "../journal/values.js";
import { isObject } from "../support/json.js";
import { fenced, inline } from "../support/markdown.js";
import { plural } from "../support/text.js";
import type { Finding, Review } from "./read.js";

const SECTIONS: [title: string, verdict: Finding["verdict"]][] = [
  ["Confirmed findings", "confirmed"],
  ["Needs human review", "needs-human-review"],
  ["Not verified", "unverified"],
  ["Refuted", "false-positive"],
];

function tally(words: string[]): string {
  const counts = new Map<string, number>();
  for (const word of words) counts.set(word, (counts.get(word) ?? 0) + 1);
  return [...counts].map(([word, count]) => `${inline(word)} ${count}`).join(", ") || "none";
}

function memoryLine({ findings, fixed, dismissed }: Review): string {
  const count = (status: string): number => findings.filter((one) => one.status === status).length;
  if (count("new") + count("open") + fixed.length + dismissed.length === 0) return "";
  return `${count("new")} new, ${count("open")} still open, ${fixed.length} fixed, ${dismissed.length} dismissed.`;
}

const briefly = (findings: Finding[]): string[] =>
  findings.length > 0
    ? [
        findings
          .map(({ id, severity, summary, file }) => `- ${inline(`${severity}: ${summary} (${file}, ${id})`)}`)
          .join("\n"),
      ]
    : [];

function verdictLine({ findings, failedCalls }: Review): string {
  const confirmed = findings.filter(({ verdict }) => verdict === "confirmed").length;
  const open = findings.length - confirmed;
  const found = `${plural(confirmed, "confirmed finding")}${open ? `, and ${open} for a person to judge` : ""}.`;
  return `**${found}${failedCalls.length ? ` Incomplete: ${plural(failedCalls.length, "call")} failed.` : ""}**`;
}

function findingBlocks(
  { id, status, summary, severity, file, line, evidence, details, repro, foundBy }: Finding,
  index: number,
): string[] {
  const facts = [
    id && `Id: ${inline(id)}${status ? ` (${status === "new" ? "new" : "still open"})` : ""}`,
    file && `Place: ${inline(line ? `${file}:${line}` : file)}`,
    foundBy.length > 0 && `Found by: ${inline(foundBy.join(", "))}`,
    ...evidence.map((text) => `Evidence: ${inline(text)}`),
    details && `Details: ${inline(details)}`,
  ];
  return [
    `### ${index + 1}. ${severity}: ${inline(summary)}`,
    facts.flatMap((fact) => (fact ? `- ${fact}` : [])).join("\n"),
    ...(repro ? ["To reproduce:", fenced(repro)] : []),
  ];
}

function phaseTables(runDir: string, calls: CallState[]): string[] {
  const row = ({ description, status, usage, toolCount, result }: CallState): string => {
    const value = result?.value && loadValue(runDir, result.value);
    const findings = isObject(value) ? value.findings : value;
    const { label, provider, model, effort } = description;
    const count = Array.isArray(findings) ? findings.length : undefined;
    const cells = [label, status, provider, model, effort, tokensOf(usage), costText(usage), toolCount, count];
    return `| ${cells.map((cell) => inline(`${cell ?? "-"}`)).join(" | ")} |`;
  };
  const head = `| Agent | Status | Provider | Model | Reasoning | Tokens | Cost | Tool calls | Findings |\n${"| --- ".repeat(9)}|`;
  return [...new Set(calls.map(({ description }) => description.phase))].flatMap((phase) => [
    `### ${inline(phase) || "No phase"}`,
    [head, ...calls.filter(({ description }) => description.phase === phase).map(row)].join("\n"),
  ]);
}

/** `status` is given where the run's end is not folded in yet. */
export function reviewMarkdown(review: Review, runDir: string, run: RunState, status: string = run.status): string {
  const calls = run.calls.filter(isAgentCall);
  const all = [...review.findings, ...review.refuted];
  const done = calls.filter(({ result }) => result?.value).length;
  const counters = [
    `Run: ${inline(run.header?.runId ?? "")}`,
    ...(codeText(run) ? [`Code: ${inline(String(codeText(run)))}`] : []),
    `Status: ${status}`,
    `Agents: ${done} of ${calls.length} done, ${calls.filter(({ result }) => result?.error).length} failed`,
    `Tokens: ${tokensOf(run.usage)}`,
    `Cost: ${costText(run.usage)}`,
    `Tool calls: ${calls.reduce((sum, { toolCount }) => sum + toolCount, 0)}`,
    `Models: ${tally(calls.map(({ description: { provider, model } }) => `${provider}${model ? `/${model}` : ""}`))}`,
    `Findings: ${tally(all.map(({ verdict }) => verdict))}`,
  ];
  const isMock = calls.some(({ description }) => description.provider === "mock");
  const section = (title: string, blocks: string[]): string[] => (blocks.length > 0 ? [`## ${title}`, ...blocks] : []);
  const failures = review.failedCalls.map(({ call, error }) => `- ${inline(call)}: ${inline(error)}`).join("\n");
  return [
    `# ${inline(run.meta?.name ?? "Review")}`,
    inline(run.meta?.description ?? ""),
    counters.map((line) => `- ${line}`).join("\n"),
    isMock ? "> This ran on the mock provider. No code was read, and the findings are made up." : "",
    verdictLine(review),
    memoryLine(review),
    ...(review.summary ?? "").split(/\n\s*\n/).map(inline),
    ...SECTIONS.flatMap(([title, verdict]) =>
      section(title, all.filter((one) => one.verdict === verdict).flatMap(findingBlocks)),
    ),
    ...section("Fixed", briefly(review.fixed)),
    ...section("Dismissed", briefly(review.dismissed)),
    ...section("Failed calls", failures ? [failures] : []),
    ...section("Agents", phaseTables(runDir, calls)),
  ]
    .filter(Boolean)
    .join("\n\n");
}
