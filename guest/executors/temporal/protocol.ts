import type { CheckoutState, Pin, StoreFiles, WorktreeSpec } from "../../code/index.js";
import type { Activity, Usage } from "../../journal/events.js";
import type { CommandOutcome } from "../../process/index.js";
import type { AgentRequest, Attempt } from "../../providers/provider.js";
import type { CommandRequest } from "../executor.js";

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

export interface PinnedWorkspace {
  commit: string;
  pin: Pin;
  /** The name in the shared store of its objects, as `StoreFiles`. */
  pack: string;
  /** The caller's folder within the repository. */
  prefix: string;
}

export type RemoteWork = { request: AgentRequest } | { commandRequest: CommandRequest };

export type RemoteCall = RemoteWork & {
  /** Names the agent of the worker's compose file. It may be left out where that has only one. */
  agent?: string;
  worktree?: WorktreeSpec;
  /** What the worktree has beyond the pinned commit. */
  objects?: StoreFiles;
};

/** The input of a call's workflow, and of its activity. */
export interface CallInput {
  /** The workflow's id. */
  id: string;
  label: string;
  heartbeatMs: number;
  /** The name in the store of a `PinnedWorkspace`, or of `null`. That it is there shows that the store is shared. */
  workspace: string;
  order: Parcel<RemoteCall>;
}

export interface CallOutput {
  result: Attempt | CommandOutcome;
  activity: Activity[];
  usage?: Usage;
  /** The one that answered last. */
  model?: string;
  /** How its worktree was left, and the objects that this added. */
  checkout?: CheckoutState;
  objects?: StoreFiles;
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
  cost?: string;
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
