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

/** A job with its transcript. */
export interface JobDetails extends JobView {
  prompt?: string;
  output?: string;
  driver?: string;
  image_ref?: string;
  logs_command: string;
}

export interface AgentView {
  id: string;
  name: string;
  short_id: string;
  provider: string;
  model?: string;
  resolved_model?: string;
  model_source: "project" | "agent_env" | "daemon_default" | "provider_default";
  image?: string;
  driver: string;
  scheduler_enabled: boolean;
  enabled: boolean;
  display_name?: string;
  description?: string;
  input_schema?: object;
  output_schema?: object;
}

export interface SchedulerView {
  agent_name: string;
  scheduler_id: string;
  enabled: boolean;
  trigger_count: number;
}

export interface ProjectDetails {
  project: ProjectView;
  agents: AgentView[];
  schedulers: SchedulerView[];
}

export interface ProjectListing {
  id: string;
  name: string;
  short_id: string;
  config_file: string;
  project_dir: string;
  revision: number;
  spec_hash: string;
  agent_count: number;
  scheduler_count: number;
  service_count: null;
  running_run_count: number;
  latest_run_id?: string;
  created_at?: string;
  updated_at?: string;
  removed_at?: string;
}

export interface SandboxResult {
  sandbox_id: string;
  status: "stopped" | "resumed" | "removed";
}

export interface PruneReply {
  project: ProjectView;
  dry_run: boolean;
  /** Ids. */
  matched: string[];
  removed: string[];
  warnings: string[];
}

/** A folder on the daemon's machine. What a job wrote there was changed between the two times. */
export interface WorkspaceView {
  sandbox_id: string;
  path: string;
  from_ms?: number;
  until_ms?: number;
}

export interface ImageView {
  id: string;
  short_id: string;
  tags: string[];
  size_bytes: number;
  created_at?: string;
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
