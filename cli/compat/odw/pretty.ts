// `--report pretty`, and the blocks of `--verbose`, laid out as scripts that read Open Dynamic Workflow's output expect.

import { type OdwEvent, objectOf } from "../../../guest/dialects/odw/index.js";
import { type Json, type JsonObject, oneLine } from "../../../guest/support/index.js";
import { safeJson } from "../../support/print.js";

const MARKS: Record<string, string> = {
  succeeded: "✓",
  failed: "✕",
  timed_out: "⏱",
  cancelled: "⏹",
  skipped: "-",
  max_rounds: "✕",
};
const ENDED = /\.(completed|failed|timed_out|cancelled|skipped|max_rounds|cache_hit)$/;

const seconds = (ms: Json | undefined): string => (typeof ms === "number" ? `${(ms / 1000).toFixed(1)}s` : "");
const indented = (text: string, by: number): string => text.replace(/^(?=.)/gm, " ".repeat(by));
const shown = (value: Json): string => (typeof value === "string" ? value : safeJson(value, 2));
const providerText = ({ provider, model }: JsonObject): string => `${provider}${model ? `/${model}` : ""}`;

function lineOf(kind: string, payload: JsonObject, isCached: boolean): string | undefined {
  const { status = isCached ? "succeeded" : "", label, durationMs } = payload;
  const time =
    status === "succeeded" || kind !== "agent"
      ? seconds(durationMs)
      : `${String(status).replace("_", " ")} after ${seconds(durationMs)}`;
  const isUnrestricted = objectOf(payload.permissions).mode === "dangerously-full-access";
  const parts: Record<string, unknown[]> = {
    agent: [label ?? payload.agentId, providerText(payload), isUnrestricted && "⚠ full-access", isCached && "(cache)"],
    tool: isCached ? [] : [`${label ?? payload.definition}${payload.cache ? " (cache)" : ""}`],
    pipeline: [`Pipeline${label ? ` ${label}` : ""}`],
    loop: [`loop ${label}`, `${payload.roundsCompleted}/${payload.maxRounds} rounds`],
    "workflow.invocation": payload.depth ? [`workflow ${payload.workflowName}`] : [],
  };
  return parts[kind]?.length
    ? `  ${MARKS[String(status)]} ${[...parts[kind], time]
        .filter(Boolean)
        .map((part) => oneLine(String(part)))
        .join("  ")}`
    : undefined;
}

export function prettyLine({ type, payload, runId }: OdwEvent): string | undefined {
  switch (type) {
    case "workflow.resolved":
      return `◇ ${payload.workflowName}\n  file: ${payload.workflowFileRelative}\n  run:  ${runId}\n\nExecution`;
    case "phase.started":
      return `  → ${oneLine(String(payload.name))}`;
    case "workflow.log":
      return payload.level
        ? undefined
        : `  • ${payload.message}${payload.data === undefined ? "" : `\n${indented(`data: ${safeJson(payload.data, 2)}`, 4)}`}`;
    case "agent.attempt.failed":
      return `    attempt ${payload.attempt} failed: ${oneLine(String(objectOf(payload.error).message))}`;
    default:
      return ENDED.test(type) ? lineOf(type.replace(ENDED, ""), payload, type.endsWith("cache_hit")) : undefined;
  }
}

export function verboseBlock({ type, payload, sequence, timestamp }: OdwEvent): string | undefined {
  if (!type.startsWith("agent.verbose.")) return undefined;
  const { label = payload.agentId, status, error, stdout, stderr } = payload;
  const isResult = type.endsWith("result");
  const lines = isResult
    ? { "Exit code": `${payload.exitCode ?? null}`, Error: objectOf(error).message }
    : { Provider: providerText(payload), CWD: payload.cwd, "Thinking effort": payload.thinkingEffort };
  const blocks = isResult
    ? { stdout: stdout || "(empty)", stderr: stderr || "(empty)", "Normalized response": payload.normalized }
    : { Prompt: payload.prompt };
  const paths = Object.entries(objectOf(payload.artifacts)).map(
    ([name, path]) => `${name.replace(/Path$/, "")}: ${path}`,
  );
  return [
    isResult ? `Agent result: ${label} ${status} ${seconds(payload.durationMs)}` : `Agent command: ${label}`,
    ...Object.entries({
      Event: `#${sequence} ${timestamp}`,
      ...lines,
      Permissions: objectOf(payload.permissions).mode,
    }).flatMap(([name, value]) => (value ? `  ${name}: ${value}` : [])),
    ...Object.entries({ ...blocks, Metadata: payload.metadata, Artifacts: paths.join("\n") }).flatMap(
      ([name, value]) => (value === undefined ? [] : `  ${name}:\n${indented(shown(value), 4)}`),
    ),
  ].join("\n");
}

export function prettySummary(report: JsonObject): string {
  const listOf = (kind: string): JsonObject[] => [report[kind] ?? []].flat().map(objectOf);
  const counts = (kind: string): string =>
    Object.keys(MARKS)
      .flatMap((status) => {
        const count = listOf(kind).filter((one) => one.status === status).length;
        return count > 0 ? `${count} ${status.replace("_", " ")}` : [];
      })
      .join(", ") || "0";
  const [limit, profile] = [objectOf(report.limitSummary), objectOf(report.profile)];
  const facts = {
    status: report.status,
    workflows: counts("workflows"),
    agents: counts("agents"),
    loops: counts("loops"),
    duration: seconds(report.durationMs),
    limits:
      limit.limits &&
      `agent calls ${limit.agentCalls}/${objectOf(limit.limits).maxAgentCalls}${limit.exceeded ? " exceeded" : ""}`,
    profile:
      profile.selected &&
      `${profile.selected} (${String(profile.source).replace("-", " ")}${profile.profilesPath ? `: ${profile.profilesPath}` : ""})`,
  };
  const failed = ["agents", "workflows", "loops", "tools"]
    .flatMap(listOf)
    .flatMap(({ error, artifacts, artifactPath }) =>
      error ? `    - ${artifactPath ? `${artifactPath}/error.json` : objectOf(artifacts).stderrPath}` : [],
    );
  const paths =
    report.status === "succeeded"
      ? [`  ${report.artifactsDir}`]
      : [`  run:    ${report.artifactsDir}`, `  report: ${report.reportPath}`, `  events: ${report.eventsPath}`];
  return [
    "\nSummary",
    ...Object.entries(facts).flatMap(([name, value]) => (value ? `  ${`${name}:`.padEnd(11)}${value}` : [])),
    ...(report.artifactsDir ? ["\nArtifacts", ...paths, ...(failed.length > 0 ? ["  failed:", ...failed] : [])] : []),
  ].join("\n");
}
