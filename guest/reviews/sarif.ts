import type { RunState } from "../journal/fold.js";
import { codeText } from "../journal/index.js";
import { version } from "../support/bundle.js";
import { clip, sha256 } from "../support/index.js";
import type { Finding, Review } from "./read.js";

const LEVELS: Record<Finding["severity"], string> = { blocker: "error", high: "error", medium: "warning", low: "note" };

/** GitHub takes no more from one run. Findings come gravest first. */
const MAX_RESULTS = 25_000;

/** GitHub refuses a result with no place, so one with no file is put at the repository's top, and one with no line at the first. */
function locationOf(file: string, line: number | undefined): object {
  const uri = new URLSearchParams({ file })
    .toString()
    .slice("file=".length)
    .replaceAll("+", "%20")
    .replaceAll("%2F", "/");
  const region = { startLine: line !== undefined && Number.isInteger(line) && line >= 1 ? line : 1 };
  return { physicalLocation: { artifactLocation: { uri, uriBaseId: "%SRCROOT%" }, region } };
}

/** SARIF 2.1.0. Refuted findings are left out, since code scanning would raise them as alerts. */
export function reviewSarif({ findings, failedCalls }: Review, { meta, header }: RunState): object {
  const ruleId = meta?.name ?? "review";
  const results = findings
    .slice(0, MAX_RESULTS)
    .map(({ id, status, summary, severity, verdict, file, line, evidence, repro, confidence }) => ({
      ruleId,
      level: LEVELS[severity],
      // In SARIF's plain text, brackets make a link and braces a placeholder.
      message: {
        text: [summary, ...evidence]
          .join("\n")
          .replace(/[[\]\\]/g, "\\$&")
          .replace(/[{}]/g, "$&$&"),
      },
      locations: [locationOf(file || ".", line)],
      partialFingerprints: { primaryLocationLineHash: `${id ?? sha256(`${file} ${summary}`).slice(0, 16)}:1` },
      baselineState: status && (status === "new" ? "new" : "unchanged"),
      properties: { verdict, severity, confidence, repro },
    }));
  const about = { text: clip(meta?.description || ruleId, 1024) };
  const rule = { id: ruleId, shortDescription: about, fullDescription: about, help: about };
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
        properties: { runId: header?.runId, code: codeText({ header }), mock: header?.options.mock === true },
      },
    ],
  };
}
