import type { Activity, Usage } from "../../journal/events.js";
import type { AgentRequest, Attempt } from "../../providers/provider.js";

// What a caller and its workers say to each other through Temporal. Recorded histories hold these names and shapes.

export const RUN_WORKFLOW = "agentComposeRun";
export const CALL_WORKFLOW = "agentComposeCall";
export const START_UPDATE = "start";
export const REPORT_SIGNAL = "report";
export const PROGRESS_QUERY = "progress";
/** The type of an activity's failure that no other attempt, on any worker, would escape. */
export const REFUSAL = "Refusal";

/** A value in place, or the name of its JSON in the shared store. */
export type Parcel<T> = { value: T } | { stored: string };

/** A commit's objects, as a git pack in the shared store. */
export interface PinnedWorkspace {
  commit: string;
  pack: string;
  /** The caller's folder within the repository. */
  prefix: string;
  /** The text of `.git/shallow`. */
  shallow: string;
}

/** An isolated call's commits, as a git pack in base64. */
export interface PackedChanges {
  head: string;
  status: string;
  pack: string;
}

export interface CallOrder {
  /** Names the agent of the worker's compose file. It may be left out where that has only one. */
  agent?: string;
  request: AgentRequest;
  /** What an earlier attempt at the same isolated call left. */
  changes?: PackedChanges;
}

/** The input of a call's workflow, and of its activity. */
export interface CallInput {
  /** The workflow's id. */
  id: string;
  label: string;
  heartbeatMs: number;
  /** The name in the store of a `PinnedWorkspace`, or of `null`. That it is there shows that the store is shared. */
  workspace: string;
  order: Parcel<CallOrder>;
}

export interface CallOutput {
  attempt: Attempt;
  activity: Activity[];
  usage?: Usage;
  /** The one that answered last. */
  model?: string;
  changes?: PackedChanges;
  /** The worker that ran it. */
  worker?: string;
}

/** What an attempt has used so far. A worker keeps it in the shared store, where it outlives the worker and a cancellation. */
export type Spent = Pick<CallOutput, "usage" | "model">;

export interface Progress {
  status: string;
  phase?: string;
  /** Calls by status, from the caller's journal. */
  counts: Record<string, number>;
  failedCount: number;
  tokens: number;
}

export interface Report {
  progress: Progress;
  /** The workflows of calls whose result the caller has. */
  ended: string[];
  /** The run is over. */
  last?: boolean;
}

/** What a run's workflow takes along when it continues as new. */
export interface RunMemory {
  open: string[];
  progress?: Progress;
}
