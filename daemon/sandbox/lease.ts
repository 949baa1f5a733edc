import type { Provenance } from "../../guest/code/index.js";
import type { Deployment } from "../compose/deployment.js";
import type { SandboxRow } from "../store/sandboxes.js";
import type { Origin } from "../workspaces/origin.js";
import type { GuestPaths } from "./driver.js";
import type { SupervisorClient } from "./supervisor-client.js";

export type SandboxNews = "created" | "resumed" | "waiting" | "refreshed" | "set_up" | "conflict";

export interface SandboxRequest {
  id: string;
  deployment: Deployment;
  agent: string;
  policy: SandboxRow["policy"];
  title?: string;
  jobId?: string;
  /** Takes it as it is if it is running, even where its settings have changed since. */
  asItIs?: boolean;
  /** The job does not count as the last to have used it. */
  isVisit?: boolean;
  /** For a new workspace: what it is made from, in place of the source as it is now. */
  origin?: Origin;
  /** For a new workspace: an event's commit. */
  checkout?: string;
  /** A workspace that is there follows its source, unless another job is in it. */
  follows?: boolean;
  signal?: AbortSignal;
  onChange?(what: SandboxNews, message?: string): void;
  /** Told of a run that holds what a sticky workspace could not carry over. */
  onRun?(runId: string): void;
}

/** A running sandbox. */
export interface Lease {
  id: string;
  supervisor: SupervisorClient;
  paths: GuestPaths;
  provenance?: Provenance;
}
