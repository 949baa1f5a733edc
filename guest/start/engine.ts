import { FORMATS } from "../dialects/formats.js";
import type { RunState } from "../journal/index.js";
import { hasDaemon } from "../support/index.js";
import type { RunRequest } from "../workflow/request.js";
import type { FinishedRun, RunHooks } from "../workflow/run.js";
import { runWorkflow } from "../workflow/run.js";
import { StandingReporter } from "./standing.js";

/**
 * The one way to start an engine. A command that waits for its run calls this itself; all others have it called in a
 * process of its own, by `engineLaunch`.
 */
export async function runEngine(request: RunRequest, hooks: RunHooks = {}): Promise<FinishedRun> {
  if (!hasDaemon() || request.resume?.dryRun) return runWorkflow(request, FORMATS, hooks);
  const reporter = new StandingReporter();
  let latest: RunState | undefined;
  const onEvent: RunHooks["onEvent"] = (event, run) => {
    latest = run;
    reporter.take(run);
    hooks.onEvent?.(event, run);
  };
  return runWorkflow(request, FORMATS, { ...hooks, onEvent }).finally(() => reporter.close(latest));
}
