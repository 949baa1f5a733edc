import { FORMATS } from "../dialects/formats.js";
import type { RunRequest } from "../workflow/request.js";
import { type FinishedRun, type RunHooks, runWorkflow } from "../workflow/run.js";

/**
 * The one way to start an engine. A command that waits for its run calls this itself; all others have it called in a
 * process of its own, by `engineLaunch`.
 */
export function runEngine(request: RunRequest, hooks: RunHooks = {}): Promise<FinishedRun> {
  return runWorkflow(request, FORMATS, hooks);
}
