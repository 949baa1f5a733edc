import { join } from "node:path";
import type { JournalEvent, RunHeader } from "../../journal/events.js";
import type { CallState } from "../../journal/fold.js";
import { tokensOf } from "../../journal/index.js";
import { loadValue } from "../../journal/values.js";
import { reviewFiles, storeRootOf } from "../../reviews/files.js";
import { type Files, folderName, writeFiles } from "../../support/files.js";
import { isObject } from "../../support/json.js";
import type { EndedRun } from "../../workflow/script/dialect.js";
import { eventsOf, isoTime, promptOf } from "../ended-run.js";
import type { AgentDefinition, CwfDefinition } from "./definition.js";

// The folder that Codex Workflows keeps for a run. It is written from the journal when the run ends, and never read.

const RUN_STATUSES = { completed: "completed", failed: "failed", aborted: "stopped" };

function statusOf(call: CallState | undefined): string {
  if (call?.result?.value) return "completed";
  if (call?.result) return call.result.error?.code === "stopped" ? "cancelled" : "failed";
  return call?.startedAt ? "cancelled" : "pending";
}

function agentRecord(runDir: string, phaseId: string, agent: AgentDefinition, call: CallState | undefined) {
  const id = `${phaseId}:${agent.id}`;
  const reply = call?.result?.value && loadValue(runDir, call.result.value);
  const findings = isObject(reply) ? reply.findings : reply;
  const { provider, model, effort } = call?.description ?? {};
  return {
    id,
    phaseId,
    title: `${phaseId}:${agent.title}`,
    model,
    reasoningEffort: effort,
    actualAdapter: provider && (provider === "mock" ? "simulate" : "exec"),
    sandbox: agent.sandbox,
    status: statusOf(call),
    tokens: tokensOf(call?.result?.usage),
    tools: call?.toolCount ?? 0,
    elapsedMs: call?.result?.durationMs ?? 0,
    attempts: call?.attempts ?? 0,
    result: reply && JSON.stringify(reply),
    findings: (Array.isArray(findings) ? findings : []).map((one) => ({
      evidence: [],
      model,
      ...Object(one),
      agentId: id,
      phaseId,
    })),
    error: call?.result?.error?.message,
    startedAt: isoTime(call?.startedAt),
    completedAt: isoTime(call?.endedAt),
  };
}

function eventOf(event: JournalEvent, calls: CallState[]): object | undefined {
  const call = "index" in event ? calls[event.index - 1] : undefined;
  const agentId = call?.description.key;
  switch (event.type) {
    case "run_started":
      return { type: "run_started" };
    case "run_paused":
      return { type: event.paused ? "run_paused" : "run_resumed" };
    case "run_ended":
      return { type: `run_${RUN_STATUSES[event.status]}`, error: event.error?.message };
    case "phase":
      return { type: "phase_started", phaseId: event.title };
    case "call_started":
      return { type: "agent_started", agentId };
    case "call_retrying":
      return { type: "agent_retried", agentId, error: event.error.message };
    case "call_ended":
    case "call_reused":
    case "call_skipped":
      return statusOf(call) === "pending" ? undefined : { type: `agent_${statusOf(call)}`, agentId };
    default:
      return undefined;
  }
}

export function leaveStore(definition: CwfDefinition, ended: EndedRun): string | undefined {
  const { run, runDir, last } = ended;
  const header = run.header as RunHeader;
  const { runId, workspace: cwd, options } = header;
  const storage = { storageScope: options.storageScope ?? "codex-home", storeRoot: storeRootOf(header) };
  const dir = join(storage.storeRoot, "runs", runId);
  const files: Files = reviewFiles(ended);
  const finalReportPath = files["final.md"] ? join(dir, "final.md") : undefined;

  const calls = new Map(run.calls.map((call) => [call.description.key, call]));
  const agents = definition.phases.flatMap((phase) =>
    phase.agents.map((agent) => agentRecord(runDir, phase.id, agent, calls.get(`${phase.id}:${agent.id}`))),
  );
  for (const agent of agents) {
    const call = calls.get(agent.id);
    if (!call) continue;
    files[`agents/${folderName(agent.id)}/prompt.md`] = promptOf(runDir, call);
    files[`agents/${folderName(agent.id)}/result.json`] = agent;
  }
  const countsOf = (some: typeof agents) => ({
    totalAgents: some.length,
    completedAgents: some.filter(({ status }) => status === "completed").length,
    failedAgents: some.filter(({ status }) => status === "failed").length,
  });
  const phases = definition.phases.map(({ id, title }) => {
    const counts = countsOf(agents.filter(({ phaseId }) => phaseId === id));
    const cutShort = !finalReportPath && id === run.phase ? RUN_STATUSES[last.status] : undefined;
    return {
      id,
      title,
      status: !run.phases.has(id) ? "pending" : (cutShort ?? (counts.failedAgents ? "failed" : "completed")),
      ...counts,
    };
  });
  const sum = (field: "tokens" | "tools"): number => agents.reduce((total, agent) => total + agent[field], 0);
  const { name, version, description } = definition;
  const events = eventsOf(ended).flatMap((event) => {
    const told = eventOf(event, run.calls);
    return told ? `${JSON.stringify({ ...told, runId, at: isoTime(event.at) })}\n` : [];
  });

  writeFiles(dir, {
    ...files,
    "script.workflow.js": header.script && loadValue(runDir, header.script),
    "manifest.json": {
      // A secret in the file is masked in the stored script, and must not come back by way of its definition.
      definition: header.masked?.includes("script") ? undefined : definition,
      args: header.args ? loadValue(runDir, header.args) : {},
      launch: options,
      storage,
    },
    "events.jsonl": events.join(""),
    "status.json": {
      ...{ id: runId, name, version, description, workflowPath: header.file, cwd, ...storage },
      status: RUN_STATUSES[last.status],
      startedAt: isoTime(run.startedAt),
      completedAt: isoTime(run.lastEventAt),
      phases,
      agents,
      totals: {
        ...countsOf(agents),
        runningAgents: 0,
        tokens: sum("tokens"),
        tools: sum("tools"),
        elapsedMs: run.lastEventAt - run.startedAt,
      },
      finalReportPath,
      error: last.error?.message,
    },
  });
  return finalReportPath && `report: ${finalReportPath}`;
}
