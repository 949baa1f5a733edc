import type { Json } from "../support/json.js";
import type { Failure, JournalEvent, Meta, Reason, RunHeader, Usage } from "./events.js";
import { refusalEvent } from "./faults.js";
import {
  branchFailureText,
  type CallState,
  type CallStatus,
  emptyRun,
  fold,
  modelOfCall,
  type RunState,
  savedBy,
} from "./fold.js";
import { loadValue } from "./values.js";

// A run as the SDK and `--json` present it. Programs read these shapes: add to them, and never change them.

export interface AgentSummary {
  agentId: string;
  invocationKey: string;
  label: string;
  phase: string;
  provider: string;
  status: CallStatus;
}

export interface AgentRecord extends AgentSummary {
  schemaVersion: 1;
  index: number;
  model: string;
  effort: string;
  agentType: string;
  isolation: string;
  providerSessionId: string;
  worktreePath: string;
  gitStatus: string;
  inputHash: string;
  promptPreview: string;
  result?: Json;
  error?: Failure;
  usage?: Usage;
  /** What a reused call cost when it ran. */
  saved?: Usage;
  /** What its permissions kept it from doing, and what would allow that. */
  denied?: string[];
  /** Why a resume did not reuse it. */
  reason?: Reason;
  /** The branch that holds an isolated call's changes, and its commit. */
  branch?: string;
  worktreeHead?: string;
  /** The branches that `workflow fetch` makes of all else that its worktree held. */
  kept?: string[];
  /** The earlier run that paid for it, where it came from the cache. */
  cachedFrom?: string;
  /** It was reused because its program, run again, read the same as it had. */
  rechecked?: boolean;
  startedAt?: string;
  completedAt?: string;
  durationMs?: number;
}

/** A `shell()`, `tool()` or `approve()` call. */
export interface OtherCallRecord extends AgentRecord {
  kind: string;
}

export type Update = { runId: string } & (
  | { type: "workflow_start"; meta: Meta }
  | { type: "phase"; title: string }
  | { type: "log"; message: string }
  | { type: "agent_start" | "agent_end" | "agent_cached"; agent: AgentSummary }
  | { type: "workflow_complete"; status: "completed"; durationMs: number }
  | { type: "workflow_error"; status: "failed" | "aborted"; message: string }
);

interface OutcomeBase {
  runId: string;
  /** The code that it is about. */
  code?: RunHeader["code"];
  phases: string[];
  logs: string[];
  agents: AgentRecord[];
  steps: OtherCallRecord[];
  agentCount: number;

  /** Of the agent calls, those that were reused. */
  cachedCount: number;
  /** Failed calls, and branches that failed for a reason of their own. */
  failedCount: number;
  /** Failures that became `null`, and so were not the script's to catch. */
  unhandledCount: number;
  /** Tokens paid for in this run, and their cost. */
  usage: Usage;
  /** What its reused calls cost when they ran. */
  saved?: Usage;
  /** Every agent call went to the `mock` provider. */
  mock: boolean;
  durationMs: number;
  events: Update[];
  stderr: string;
}

export interface Completed<Result = Json> extends OutcomeBase {
  status: "completed";
  meta: Meta;
  result: Result;
}

export interface Unfinished<Status extends "failed" | "aborted" = "failed" | "aborted"> extends OutcomeBase {
  status: Status;
  meta?: Meta;
  error: Failure;
}

export type Outcome<Result = Json> = Completed<Result> | Unfinished;

export const isAgentCall = (call: CallState): boolean => call.description.kind === "agent";

export function outcomeOf(runId: string, runDir: string, run: RunState, events: Update[], stderr: string): Outcome {
  const agents = run.calls.filter(isAgentCall).map((call) => recordOf(runDir, call));
  const base: OutcomeBase = {
    runId,
    code: run.header?.code,
    phases: [...run.phases],
    logs: run.logs,
    agents,
    steps: run.calls
      .filter((call) => !isAgentCall(call))
      .map((call) => ({ kind: call.description.kind, ...recordOf(runDir, call) })),
    agentCount: agents.length,
    cachedCount: run.calls.filter((call) => isAgentCall(call) && call.status === "cached").length,
    failedCount: run.failedCount,
    unhandledCount: run.unhandled.length,
    usage: run.usage,
    saved: savedBy(run),
    mock: run.header?.options.mock === true,
    durationMs: run.lastEventAt - run.startedAt,
    events,
    stderr,
  };
  if (run.status === "completed" && run.meta && run.result) {
    return { status: "completed", meta: run.meta, result: loadValue(runDir, run.result), ...base };
  }
  const error = run.error ?? { message: "the engine ended before the run did" };
  return { status: run.status === "aborted" ? "aborted" : "failed", meta: run.meta, error, ...base };
}

/** For a request that was refused before a run existed. */
export function refusedOutcome(runId: string, refusal: unknown): Unfinished {
  const [run, event] = [emptyRun(), refusalEvent(refusal)];
  fold(run, event);
  return outcomeOf(runId, "", run, [updateOf(runId, run, event) as Update], "") as Unfinished;
}

function summaryOf({ index, description, status }: CallState): AgentSummary {
  const { key, label, phase, provider = "" } = description;
  return { agentId: `a${index}`, invocationKey: key, label, phase, provider, status };
}

export function recordOf(runDir: string, call: CallState): AgentRecord {
  const { description, result, startedAt, endedAt } = call;
  const { saved, details } = result ?? {};
  const time = (at: number | undefined): string | undefined => (at === undefined ? at : new Date(at).toISOString());
  return {
    schemaVersion: 1,
    index: call.index,
    ...summaryOf(call),
    model: modelOfCall(call) ?? "",
    effort: description.effort ?? "",
    agentType: description.agentType ?? "",
    isolation: description.isolation ?? "",
    providerSessionId: details?.sessionId ?? "",
    worktreePath: "",
    gitStatus: saved?.changes?.status ?? "",
    branch: saved?.changes?.branch,
    worktreeHead: saved?.changes?.head,
    kept: saved?.kept && Object.keys(saved.kept),
    cachedFrom: details?.cachedFrom,
    rechecked: call.isRechecked,
    inputHash: `sha256:${call.identity.content}`,
    promptPreview: description.promptPreview,
    result: result?.value && loadValue(runDir, result.value),
    error: result?.error,
    usage: call.usage,
    saved: call.reused ? result?.usage : undefined,
    denied: details?.denied,
    reason: call.reason,
    startedAt: time(startedAt),
    completedAt: time(endedAt),
    durationMs: endedAt === undefined ? undefined : endedAt - (startedAt ?? endedAt),
  };
}

/** The progress event that stands for a journal event, if any does. `run` has that event folded in. */
export function updateOf(runId: string, run: RunState, event: JournalEvent): Update | undefined {
  switch (event.type) {
    case "script_loaded":
      return { type: "workflow_start", runId, meta: event.meta };
    case "phase":
      return { type: "phase", runId, title: event.title };
    case "log":
      return { type: "log", runId, message: event.message };
    case "branch_failed":
      return { type: "log", runId, message: branchFailureText(event.scope, event.error) };
    case "call_started":
    case "call_ended":
    case "call_skipped":
    case "call_reused": {
      const call = run.calls[event.index - 1];
      if (!call || !isAgentCall(call) || (event.type === "call_started" && call.attempts > 1)) return undefined;
      const type = event.type === "call_started" ? "agent_start" : call.reused ? "agent_cached" : "agent_end";
      return { type, runId, agent: summaryOf(call) };
    }
    case "run_ended":
      return event.status === "completed"
        ? { type: "workflow_complete", runId, status: event.status, durationMs: event.at - run.startedAt }
        : { type: "workflow_error", runId, status: event.status, message: event.error?.message ?? event.status };
    default:
      return undefined;
  }
}
