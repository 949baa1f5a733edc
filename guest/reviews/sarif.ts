import type { RunState } from "../journal/fold.js";
import { version } from "../support/bundle.js";
import type { Finding, Review } from "./read.js";

const LEVELS: Record<Finding["severity"], string> = { blocker: "error", high: "error", medium: "warning", low: "note" };

function locationOf(file: string, line: number | undefined): object {
  const uri = new URLSearchParams({ file })
    .toString()
    .slice("file=".length)
    .replaceAll("+", "%20")
    .replaceAll("%2F", "/");
  const region = line !== undefined && Number.isInteger(line) && line >= 1 ? { startLine: line } : undefined;
  return { physicalLocation: { artifactLocation: { uri, uriBaseId: "%SRCROOT%" }, region } };
}

/** SARIF 2.1.0. Refuted findings are left out, since code scanning would raise them as alerts. */
export function reviewSarif({ findings, failedCalls }: Review, { meta, header }: RunState): object {
  const ruleId = meta?.name ?? "review";
  const results = findings.map(({ summary, severity, verdict, file, line, evidence, repro, confidence }) => ({
    ruleId,
    level: LEVELS[severity],
    // In SARIF's plain text, brackets make a link and braces a placeholder.
    message: {
      text: [summary, ...evidence]
        .join("\n")
        .replace(/[[\]\\]/g, "\\$&")
        .replace(/[{}]/g, "$&$&"),
    },
    locations: file ? [locationOf(file, line)] : [],
    properties: { verdict, severity, confidence, repro },
  }));
  const rule = { id: ruleId, shortDescription: { text: meta?.description ?? ruleId } };
  const notifications = failedCalls.map(({ call, error }) => ({
    level: "error",
    message: { text: `${call}: ${error}` },
  }));
  return {
    $schema: "https://json.schemastore.org/sarif-2.1.0.json",
    version: "2.1.0",
    runs: [
      {
        tool: { driver: { name: "agent-compose", version: version(), rules: [rule] } },
        invocations: [{ executionSuccessful: failedCalls.length === 0, toolExecutionNotifications: notifications }],
        results,
        properties: { runId: header?.runId, mock: header?.options.mock === true },
      },
    ],
  };
}
