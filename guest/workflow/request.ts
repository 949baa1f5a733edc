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
  /** This is like `rerun`, but what comes after these calls runs again as well. */
  redo: z.array(z.string()).optional(),
  /**
   * Which results are reused. By default (`checked`) they are those that are still true; `all` skips the checks, and
   * `none` takes over only the script, its args and its options. The last two are the daemon's, and check as the run
   * before them did: it resumes a run `after-loss` of its engine, or `after-wait` for a person, when every result that
   * the script had got stands, failures too.
   */
  reuse: z.enum(["checked", "all", "none", "after-loss", "after-wait"]).optional(),
  /**
   * Which code the resume works on. By default (`current`) it is the workspace as it is. `restore` also puts back the
   * run's missing changes on the host. In a sandbox, `latest` asks for today's source with those changes on top, and
   * `own` says that the daemon chose the sandbox, so all in it may be made as the run left it.
   */
  code: z.enum(["current", "restore", "latest", "own"]).optional(),
});
export type ResumeRequest = z.output<typeof resumeRequest>;

export const isByDaemon = ({ reuse }: Pick<ResumeRequest, "reuse">): boolean =>
  reuse === "after-loss" || reuse === "after-wait";

export function newRunId(): string {
  return `run_${randomUUID()}`;
}
