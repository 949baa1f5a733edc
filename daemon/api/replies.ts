import type { JobProgress } from "../scheduler/progress.js";
import type { JobStatus, RunRow } from "../store/jobs.js";

// What the API answers, and `--json` prints. Programs read these shapes: add to them, and never change them.
// In them a job is called a run, as it is on the command line; the runs of workflows are under `runs` of each job.

export interface VersionReply {
  version: string;
  os: string;
  arch: string;
  compiled_drivers: string[];
  pid: number;
  started_at: string;
  uptime_ms: number;
  /** The address of its TCP listener. */
  listening?: string;
}

export interface ErrorReply {
  error: string;
  exit_code: number;
}

export interface ProjectView {
  id: string;
  name: string;
  short_id: string;
  source_path: string;
  current_revision: number;
  spec_hash: string;
  agent_count: number;
  scheduler_count: number;
}

export interface Change {
  action: "created" | "updated" | "unchanged" | "removed";
  resource_type: "project" | "project_agent" | "scheduler" | "sandbox";
  id: string;
  short_id: string;
  name: string;
  message?: string;
}

export interface UpReply {
  project: ProjectView;
  revision: { revision: number; spec_hash: string };
  applied: boolean;
  unchanged: boolean;
  changes: Change[];
  warnings: string[];
}

export interface DownReply {
  project: ProjectView;
  status: "down" | "unchanged" | "partial-failure";
  failed_sandbox_stops: number;
  changes: Change[];
}

export interface SandboxView {
  sandbox_id: string;
  sandbox_short_id: string;
  agent: string;
  status: string;
  title?: string;
  run_id?: string;
  run_short_id?: string;
  created_at?: string;
  updated_at?: string;
  driver: string;
  image?: string;
  workspace: string;
  /** `kept` is a sandbox that was left running by hand. */
  policy: "new" | "sticky" | "kept";
  stopped_runtime_policy: "remove";
  stopped_runtime_state?: "released";
  // Other names for three of the above, which `inspect` has.
  vm_status: string;
  workspace_path: string;
  guest_image?: string;
}

export interface TriggerView {
  agent_name: string;
  name?: string;
  trigger_id: string;
  trigger_short_id: string;
  kind: string;
  source: "declarative" | "script";
  scheduler_id: string;
  scheduler_short_id: string;
  scheduler_enabled: boolean;
  trigger_enabled: boolean;
  schedule: string;
  topic?: string;
  interval_ms?: number;
  next_fire_at?: string;
  last_fired_at?: string;
  last_run?: JobView;
}

export interface JobView {
  id: string;
  short_id: string;
  /** The same two again. */
  run_id: string;
  run_short_id: string;
  project_id: string;
  project_name: string;
  source: "scheduler" | "manual";
  agent_name: string;
  scheduler_id: string;
  trigger_id?: string;
  trigger_kind?: string;
  trigger_source: string;
  /** The time that its trigger was due. */
  slot?: string;
  status: JobStatus;
  mock?: boolean;
  event_id?: string;
  attempt: number;
  retry_at?: string;
  exit_code?: number;
  sandbox_ids: string[];
  /** The last of those. */
  sandbox_id?: string;
  sandbox_short_id?: string;
  started_at?: string;
  completed_at?: string;
  duration_ms?: number;
  error?: string;
  result_json?: string;
  payload_json?: string;
  runs: RunRow[];
}

export interface LogView {
  id: string;
  run_id: string;
  agent_name: string;
  scheduler_id: string;
  trigger_id?: string;
  type: string;
  level: string;
  message?: string;
  payload_json?: string;
  sandbox_id?: string;
  created_at?: string;
}

/** A line of a streamed reply. The last one has the result or the error. */
export type StreamLine<Progress, Result> = { progress: Progress } | { result: Result } | ErrorReply;

export type { JobProgress };
