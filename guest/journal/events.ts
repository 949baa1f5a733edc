import type { RoutingOptions } from "../providers/settings.js";
import type { Json, JsonObject } from "../support/json.js";

/** Raise this when an older reader would misread a journal, and teach the reader the older form. */
export const JOURNAL_VERSION = 1;

/** A value in the journal: in place when it is small, else in `values/<blob>.json` beside it. */
export type Stored = { json: Json } | { blob: string; bytes: number };

export interface Usage {
  /** Cached input included. */
  inputTokens: number;
  cachedInputTokens: number;
  /** Reasoning included. */
  outputTokens: number;
}

export interface Failure {
  message: string;
  name?: string;
  /** The class of failure, such as `auth`, `timeout` or `schema`. */
  code?: string;
  /** Frames of the user's own script. */
  stack?: string;
}

export interface Meta {
  name: string;
  description: string;
  whenToUse?: string;
  phases?: { title: string; detail?: string; model?: string }[];
}

export type Permissions = "read-only" | "workspace-write" | "full";

export interface TemporalOptions {
  address?: string;
  namespace?: string;
  taskQueue?: string;
  /** A folder that the caller and all workers share, or `s3://bucket/prefix`. */
  store?: string;
  /** How long a worker may be silent before its calls go to another. */
  heartbeatMs?: number;
  /** The workers' agent that takes the calls. */
  agent?: string;
}

/** Names an attempt that runs on another machine, so that a resume can find it again. */
export interface Ticket {
  id: string;
  generation: number;
}

/** An agent that a WorkflowSpec may name. What it leaves out is the run's own. */
export type AgentProfile = {
  description?: string;
  provider?: string;
  model?: string;
  systemPrompt?: string;
  /** A JSON Schema for its replies. */
  schema?: JsonObject;
  permissions?: Permissions;
};

/** What the caller chose for a run. A resume takes them over, except where it is told otherwise. */
export interface RunOptions extends RoutingOptions {
  concurrency?: number;
  tokenBudget?: number;
  permissions?: Permissions;
  /** Sends every agent call to `mock`, whatever the script says. */
  mock?: boolean;
  dialect?: string;
  /** Settings that only one dialect reads, such as the profile of an Open Dynamic Workflow project. */
  dialectOptions?: JsonObject;
  /** The profiles that a WorkflowSpec may use. In a sandbox the default is the project's agents. */
  agentProfiles?: Record<string, AgentProfile>;
  /** For Codex Workflows files and built-in reviews: where a run's reports are put. `storeRoot` beats the scope. */
  storageScope?: "codex-home" | "project";
  storeRoot?: string;
  /** Searched before the workspace for child workflows, tools and roles. */
  projectDir?: string;
  /** Where agent calls run. Default: `local`. */
  executor?: "local" | "temporal";
  temporal?: TemporalOptions;
  allowShell?: boolean;
  /** Ends the run before any call that could write. It is the word of whoever starts it, so no resume takes it over. */
  refuseWrites?: boolean;
  failFast?: boolean;
  maxAgentCalls?: number;
  maxValueBytes?: number;
  scriptMemoryBytes?: number;
  scriptSliceMs?: number;
  callTimeoutMs?: number;
  idleTimeoutMs?: number;
  /** The first wait after a rate limit. It doubles from there. */
  backoffMs?: number;
  /** The longest that a parked run sleeps before it tries again. */
  parkMs?: number;
}

/** What a resume matches a call by. */
export interface CallIdentity {
  /** The call's key less its last segment. */
  scope: string;
  /** The `key` that the script gave it. */
  name?: string;
  /** A hash of everything that shapes the answer. */
  content: string;
  /** Which call of this name and content it is in its scope, from 0. */
  occurrence: number;
  /** A hash of the prompt alone, by which a retry is recognised. */
  prompt: string;
}

/** What people are shown of a call. */
export interface CallDescription {
  kind: string;
  key: string;
  label: string;
  phase: string;
  promptPreview: string;
  provider?: string;
  model?: string;
  effort?: string;
  agentType?: string;
  isolation?: string;
  permissions?: Permissions;
}

/** How a call came out: with a `value` or an `error`. */
export interface CallResult {
  value?: Stored;
  error?: Failure;
  usage?: Usage;
  sessionId?: string;
  /** From the start of its first attempt. */
  durationMs?: number;
  /** The failures of the attempts before its last. */
  retried?: Failure[];
  /** It was allowed to write and used a tool. */
  wrote: boolean;
  /** How many resumes preceded the run that it ran in. */
  generation: number;
  /** The tokens spent when it ended, as the script's `budget` saw them. */
  spent: number;
  /** The run and call whose folder has its prompt and raw output. */
  origin: { runId: string; index: number };
  /** Where an isolated call's changes went. */
  changes?: { branch: string; head: string; status: string };
}

/** A call of an earlier run, as a resume knows it. One with no result never finished. */
export interface CallRecord {
  identity: CallIdentity;
  key: string;
  result?: CallResult;
  /** It failed, and the script then sent the same prompt again with success. */
  overcome?: boolean;
  /** Its attempt that was under way when the engine died. */
  ticket?: Ticket;
}

/** Why a call of a resumed run was not reused. */
export type Reason =
  | "new"
  | "prompt changed"
  | "settings changed"
  | "failed before"
  | "never finished"
  | "follows a call that wrote"
  | "forced";

export interface Activity {
  kind: "message" | "tool" | "notice";
  text: string;
}

export interface Question {
  text: string;
  choices: string[];
  default?: string;
}

export interface RunHeader {
  version: number;
  runId: string;
  generation: number;
  resumedFrom?: string;
  /** The run that began this chain of resumes. */
  firstRunId: string;
  jobId?: string;
  sandboxId?: string;
  workspace: string;
  /** Absent when the script was given as text. */
  file?: string;
  script?: Stored;
  args?: Stored;
  /** Those of the two from which a secret was taken out. */
  masked?: ("script" | "args")[];
  options: RunOptions;
  /** Tokens that earlier runs of the chain spent. */
  spentBefore: number;
}

export type EndStatus = "completed" | "failed" | "aborted";

export type EventBody =
  | ({ type: "run_started" } & RunHeader)
  | { type: "call_carried"; record: CallRecord }
  | { type: "script_loaded"; meta: Meta; dialect: string }
  | { type: "phase"; title: string }
  /** Something that a dialect keeps for its own reports. */
  | { type: "note"; kind: string; value: Stored }
  /** A reading of the clock, or the seed of random numbers. A resume carries them over, and gives them again. */
  | { type: "read"; key: string; value: number }
  | { type: "log"; message: string; level?: "warn" }
  /** `counted` is false when a failed call in the branch already stands for it. */
  | { type: "branch_failed"; scope: string; error: Failure; counted: boolean }
  | {
      type: "call_asked";
      index: number;
      identity: CallIdentity;
      description: CallDescription;
      /** The carried record that it matched, by position. */
      claims?: number;
      /** Its claimed record's result is used, and it does not run. */
      reused?: boolean;
      reason?: Reason;
      /** The carried record that stood at its key, when it matched none. */
      displaces?: number;
      /** The attempt that it picks up. */
      ticket?: Ticket;
    }
  | { type: "call_started"; index: number; ticket?: Ticket }
  | { type: "call_activity"; index: number; activity: Activity }
  | { type: "call_usage"; index: number; usage: Usage }
  | { type: "call_retrying"; index: number; error: Failure }
  | { type: "call_waiting"; index: number; question: Question }
  | { type: "call_reused"; index: number }
  | { type: "call_ended"; index: number; result: CallResult }
  | { type: "call_skipped"; index: number }
  | { type: "run_paused"; paused: boolean }
  | { type: "run_parked"; provider: string; until: number; reason: string }
  | { type: "run_woke"; provider: string }
  | { type: "run_ended"; status: EndStatus; result?: Stored; error?: Failure };

/** One line. `n` counts lines from 1, so that a lost one shows; `at` is in epoch milliseconds. */
export type JournalEvent = EventBody & { n: number; at: number };
