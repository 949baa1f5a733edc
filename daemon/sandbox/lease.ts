import type { WorkspaceSource } from "../../guest/support/index.js";
import type { Deployment } from "../compose/deployment.js";
import type { SandboxRow } from "../store/sandboxes.js";
import type { Origin } from "../workspaces/origin.js";
import type { GuestPaths } from "./driver.js";
import type { SupervisorClient } from "./supervisor-client.js";

export type SandboxChange = "created" | "resumed" | "waiting" | "refreshed" | "set_up" | "conflict";

export interface SandboxRequest {
  id: string;
  deployment: Deployment;
  agent: string;
  policy: SandboxRow["policy"];
  title?: string;
  jobId?: string;
  /** It is for a worktree of a run in this other sandbox. */
  parentId?: string;
  /** Its checkout is unlike those of the agent's pool. */
  isUnpooled?: boolean;
  /** A running sandbox is taken as it is, even where its settings have changed since. */
  keepsRunning?: boolean;
  /** The job does not count as the last to have used it. */
  isVisit?: boolean;
  /** A new workspace is made from this, and not from the source as it is now. */
  origin?: Origin;
  /** A new workspace is made at this commit, which an event or a pull request has named. */
  checkout?: string;
  /** That commit is a stranger's. */
  isStrangers?: boolean;
  /** Unless another job is in it, a workspace that is there follows its source, or with `false` only its set-up. */
  follows?: boolean;
  /** Resolves to the name of the result of set-up for a workspace. `SetUps` fills this in. */
  setUp?(origin: Origin): Promise<string>;
  /** A set-up's sandbox has its workspace made at this path, which is another's. */
  root?: string;
  signal?: AbortSignal;
  onChange?(what: SandboxChange, message?: string): void;
  /** This is told of a run that holds what a sticky workspace could not carry over. */
  onRun?(runId: string): void;
}

/** A running sandbox. */
export interface Lease {
  id: string;
  supervisor: SupervisorClient;
  paths: GuestPaths;
  source?: WorkspaceSource;
}

/** How a sandbox stands when it is asked for. */
export interface SandboxFacts {
  isRunning: boolean;
  /** Somebody has deleted its workspace. */
  wasLost: boolean;
  keepsRunning: boolean;
  /** Its programs understand this daemon's requests. */
  isCompatible: boolean;
  /** Another job is working in it. */
  isShared: boolean;
}

/** Says whether a sandbox is used without a look at its settings, which can mean pulling an image. */
export const isTakenAsItIs = ({ isRunning, wasLost, keepsRunning, isCompatible }: SandboxFacts): boolean =>
  isRunning && keepsRunning && isCompatible && !wasLost;

/** `isCurrent` says that its driver, image and settings are still those that it was made with. */
export function planLease(
  { isRunning, wasLost, keepsRunning, isShared }: SandboxFacts,
  isCurrent: boolean,
): "reuse" | "wait" | "start" {
  if (isRunning && !wasLost && (isCurrent || (keepsRunning && isShared))) return "reuse";
  return isRunning && isShared ? "wait" : "start";
}
