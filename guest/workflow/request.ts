import { randomUUID } from "node:crypto";
import type { RunOptions } from "../journal/events.js";
import type { Json } from "../support/json.js";

/** Everything that starts a run. It is plain data, since it is often sent to the engine's own process. */
export interface RunRequest {
  runId: string;
  /** An absolute path. It is read unless `source` is given. */
  file?: string;
  source?: string;
  /** When absent, a resume keeps those of the run that it resumes. */
  args?: Json;
  workspace: string;
  stateRoot: string;
  options: RunOptions;
  resume?: ResumeRequest;
}

export interface ResumeRequest {
  runId: string;
  /** Take over that run's options where none is given, and its script: the file as it is now, else the stored copy. */
  inherit?: boolean;
  /** Keys of calls to run again although they finished. */
  rerun?: string[];
  /** Like `rerun`, but what comes after these calls runs again as well. */
  redo?: string[];
  /** Reuse results even after a newer call wrote. */
  reuseAll?: boolean;
  /** Reuse nothing: only the script, its args and its options are taken over. */
  afresh?: boolean;
  /** Replay up to the first call that would run, and record nothing. */
  dryRun?: boolean;
}

export function newRunId(): string {
  return `run_${randomUUID()}`;
}
