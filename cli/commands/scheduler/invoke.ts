import type { Command } from "commander";
import type { JobView } from "../../../daemon/api/views.js";
import { markInterrupted } from "../../../guest/journal/index.js";
import type { Json } from "../../../guest/support/index.js";
import { EXIT, isObject, UserError } from "../../../guest/support/index.js";
import { projectName } from "../../link/project-name.js";
import type { GlobalOptions } from "../../support/command.js";
import { onRun } from "../../support/command.js";
import { commandFor } from "../../support/hints.js";
import { escapeControls, formatDuration, print, printJson, safeJson, tell, warn } from "../../support/print.js";
import { Progress } from "../../views/text/progress.js";
import { summaryLines } from "../../views/text/run-text.js";
import { attend } from "../jobs/attend.js";
import { PAYLOAD, readPayload } from "../jobs/payload.js";
import { canWatch, watchJob, watchOption } from "../jobs/watch.js";
import { JobWatcher } from "../jobs/watcher.js";
import { jobStatusText } from "./history.js";
import { detachOption, repoOption, startFor } from "./start.js";

export function addInvokeCommand(scheduler: Command): void {
  onRun(
    scheduler
      .command("invoke <scheduler>")
      .description("run a scheduler's main() or workflow now, and wait; Ctrl-C stops it")
      .option("--payload <json>", PAYLOAD)
      .addOption(repoOption())
      .addOption(detachOption().conflicts("watch"))
      .addOption(watchOption())
      .option("--mock", "send every agent call to the mock provider"),
    `scheduler invoke incident_workflow --payload '{"incident": "checkout is slow"}'`,
    (options: InvokeOptions, name: string) => invoke(name, options),
  );
}

export interface InvokeOptions extends GlobalOptions {
  payload?: string;
  mock?: boolean;
  watch?: boolean;
  detach?: boolean;
  repo?: string[];
}

export async function invoke(scheduler: string, options: InvokeOptions): Promise<void> {
  const text = await readPayload(options.payload);
  const payload: Json | undefined = text === undefined ? undefined : JSON.parse(text);
  const project = await projectName(options);
  const start = await startFor(project, scheduler, { payload: text }, options);
  if (!start) return;
  const view = new JobWatcher(options.json ? undefined : new Progress());
  const following = options.watch && canWatch() ? watchJob(start, view, options) : attend(start, view);
  const job = await following.finally(() => view.progress?.close());

  const summaries = [...view.runs].flatMap(([runId, run]) => {
    markInterrupted(run);
    return summaryLines(runId, run, resumeCommand(job, runId, payload, options));
  });
  const { agent_name, status, duration_ms = 0, result_json, error, runs, mock, run_id } = job;
  view.warnings.forEach(warn);
  if (options.json) {
    const warnings = view.warnings.length > 0 ? view.warnings : undefined;
    printJson({
      scheduler: agent_name,
      status,
      duration_ms,
      result_json,
      error,
      warnings,
      mock,
      job_id: run_id,
      runs,
      usage: job.usage,
    });
  } else if (status === "succeeded") {
    const result = result_json === undefined ? [] : [`Result: ${escapeControls(result_json)}`];
    print(
      [
        `Scheduler: ${agent_name}`,
        `Status: ${jobStatusText(job)}`,
        `Duration: ${formatDuration(duration_ms)}`,
        ...result,
        ...summaries,
      ].join("\n"),
    );
  }
  if (status === "succeeded") return;
  summaries.forEach(tell);
  throw new UserError(`${agent_name} ${status === "failed" ? "failed" : `was ${status}`}: ${error}`, EXIT.failed);
}

function resumeCommand(job: JobView, resumeRunId: string, payload: Json | undefined, options: InvokeOptions): string {
  const again = safeJson({ ...(isObject(payload) && payload), resumeRunId });
  const mock = options.mock ? ["--mock"] : [];
  return commandFor(options, "scheduler", "invoke", job.agent_name, ...mock, "--payload", again);
}
