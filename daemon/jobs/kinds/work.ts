import { UserError } from "../../../guest/support/index.js";
import type { JobRequest } from "../../scheduler/queue.js";
import type { Ending, JobRow } from "../../store/jobs.js";
import type { Job } from "../job.js";
import type { SandboxRules } from "../job-sandboxes.js";
import type { Steps } from "../steps/step.js";

/** What a job does, by its kind. */
export interface Work {
  /** What its row has to hold for that. */
  columns: Pick<JobRow, "kind"> & Partial<JobRow>;
  /** Refuses a job that somebody asks for, where it is plain that it cannot work. */
  check?(request: JobRequest): void;
  sandboxes(job: Job): SandboxRules;
  /** Does the work, or goes on with it after a crash. */
  perform(steps: Steps): Promise<Ending>;
}

/** A retry would get the same input. */
export class BadInput extends UserError {}
