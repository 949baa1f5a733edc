import type { JobView } from "../../daemon/api/replies.js";
import { markInterrupted } from "../../guest/journal/fold.js";
import { UserError } from "../../guest/support/errors.js";
import { isObject, type Json } from "../../guest/support/json.js";
import type { GlobalOptions } from "../command.js";
import { daemon } from "../connection.js";
import { attend } from "../jobs/attend.js";
import { commandFor } from "../jobs/hints.js";
import { readPayload } from "../jobs/payload.js";
import { JobWatcher } from "../jobs/watcher.js";
import { escapeControls, formatDuration, print, printJson, safeJson, tell, warn } from "../output/print.js";
import { Progress } from "../output/progress.js";
import { summaryLines } from "../output/run-text.js";
import { projectName } from "../project-name.js";
import { jobStatusText } from "./scheduler.js";

export interface InvokeOptions extends GlobalOptions {
  payload?: string;
  mock?: boolean;
  watch?: boolean;
}

export async function invoke(scheduler: string, options: InvokeOptions): Promise<void> {
  const text = await readPayload(options.payload);
  const payload: Json | undefined = text === undefined ? undefined : JSON.parse(text);
  const project = await projectName(options);
  const view = new JobWatcher(options.json ? undefined : new Progress());
  const start = (): Promise<JobView> => daemon().invoke(project, scheduler, { payload: text, mock: options.mock });
  const watching = options.watch ? await import("./watch.js") : undefined;
  const following = watching?.canWatch() ? watching.watchJob(start, view, options) : attend(start, view);
  const job = await following.finally(() => view.progress?.close());

  const summaries = [...view.runs].flatMap(([runId, run]) => {
    markInterrupted(run);
    return summaryLines(runId, run, resumeCommand(job, runId, payload, options));
  });
  const { agent_name, status, duration_ms = 0, result_json, error, runs, mock, run_id } = job;
  view.warnings.forEach(warn);
  if (options.json) {
    const warnings = view.warnings.length > 0 ? view.warnings : undefined;
    printJson({ scheduler: agent_name, status, duration_ms, result_json, error, warnings, mock, job_id: run_id, runs });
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
  throw new UserError(`${agent_name} ${status === "failed" ? "failed" : `was ${status}`}: ${error}`, 1);
}

function resumeCommand(job: JobView, resumeRunId: string, payload: Json | undefined, options: InvokeOptions): string {
  const again = safeJson({ ...(isObject(payload) && payload), resumeRunId });
  const mock = options.mock ? ["--mock"] : [];
  return commandFor(options, "scheduler", "invoke", job.agent_name, ...mock, "--payload", again);
}
