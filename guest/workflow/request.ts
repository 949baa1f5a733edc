import { randomUUID } from "node:crypto";
import * as z from "zod";
import { ID } from "../journal/location.js";
import type { Json } from "../support/json.js";
import type { RunOptions } from "./options.js";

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

export const resumeRequest = z.strictObject({
  runId: z.string().regex(ID),
  /** Take over that run's options where none is given, and its script: the file as it is now, else the stored copy. */
  inherit: z.boolean().optional(),
  /** Keys of calls to run again although they finished. */
  rerun: z.array(z.string()).optional(),
  /** Like `rerun`, but what comes after these calls runs again as well. */
  redo: z.array(z.string()).optional(),
  /** On the host, put back the run's changes where they are missing. */
  restore: z.boolean().optional(),
  /** In a sandbox, take the source as it is now, with the run's changes on top. */
  latest: z.boolean().optional(),
  /** The daemon chose the sandbox for this resume, so all in it may be made as the run left it. */
  ownCode: z.boolean().optional(),
  /** It takes up a run that was lost. */
  byDaemon: z.boolean().optional(),
  /** Reuse results even after a newer call wrote, or files changed. */
  reuseAll: z.boolean().optional(),
  /** Go on from a run that was set aside: every result stands, and failures too. */
  asItStood: z.boolean().optional(),
  /** Reuse nothing: only the script, its args and its options are taken over. */
  afresh: z.boolean().optional(),
  /** Replay up to the first call that would run, and record nothing. */
  dryRun: z.boolean().optional(),
});
export type ResumeRequest = z.output<typeof resumeRequest>;

export function newRunId(): string {
  return `run_${randomUUID()}`;
}
