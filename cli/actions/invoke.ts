import type { JobProgress, JobView } from "../../daemon/api/replies.js";
import { shortId } from "../../daemon/ids.js";
import { emptyRun, fold, markInterrupted, type RunState } from "../../guest/journal/fold.js";
import { messageOf, UserError } from "../../guest/support/errors.js";
import { isObject, type Json, parseJson } from "../../guest/support/json.js";
import { oneLine, shellQuote } from "../../guest/support/text.js";
import { abortOnSignals } from "../../guest/workflow/signals.js";
import type { GlobalOptions } from "../command.js";
import { daemon } from "../connection.js";
import { escapeControls, formatDuration, print, printJson, safeJson, tell, warn } from "../output/print.js";
import { Progress } from "../output/progress.js";
import { summaryLines } from "../output/run-text.js";
import { projectName } from "../project-name.js";
import { jobStatusText } from "./scheduler.js";

export interface InvokeOptions extends GlobalOptions {
  payload?: string;
  mock?: boolean;
}

export async function invoke(scheduler: string, options: InvokeOptions): Promise<void> {
  const payload = options.payload === undefined ? undefined : parseJson(options.payload, "--payload");
  const project = await projectName(options);
  const client = daemon();
  const { signal } = abortOnSignals();
  const started = await client.invoke(project, scheduler, { payload: options.payload, mock: options.mock });

  const view = new JobWatcher(options.json ? undefined : new Progress());
  const stop = (): void => {
    view.progress?.line("Stopping the job and its agents…");
    process.once("SIGINT", () => process.exit(130));
    client.stopJob(started.run_id, String(signal.reason)).catch((error) => warn(messageOf(error)));
  };
  if (signal.aborted) stop();
  signal.addEventListener("abort", stop);
  const job = await client
    .followJob(started.run_id, (progress) => view.take(progress))
    .finally(() => view.progress?.close());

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

/** The lines of a job's log that are shown as they come. */
const TOLD = ["log", "run.waiting", "run.retrying", "run.recovered", "workflow.resuming"].map(
  (type) => `scheduler.${type}`,
);

/** Folds a job's progress into the state of its runs, and shows it if there is anywhere to. */
class JobWatcher {
  readonly runs = new Map<string, RunState>();
  /** Those that were not shown as they came. */
  readonly warnings: string[] = [];

  constructor(readonly progress?: Progress) {}

  take(news: JobProgress): void {
    if (news.type === "unreadable") {
      this.warnings.push(news.message);
    } else if (news.type === "event") {
      const { runId, event } = news;
      const run = this.runs.get(runId) ?? emptyRun();
      this.runs.set(runId, run);
      fold(run, event);
      this.progress?.event(event, run);
      if (!this.progress && event.type === "log" && event.level === "warn") this.warnings.push(event.message);
    } else if (news.type === "output") {
      return;
    } else if (TOLD.includes(news.logType)) {
      this.progress?.line(oneLine(news.message ?? ""));
    } else if (news.logType.startsWith("scheduler.sandbox.")) {
      const what = news.logType.slice("scheduler.sandbox.".length);
      this.progress?.line(`Sandbox ${shortId(news.sandboxId ?? "")} ${news.message ?? what}`);
    }
  }
}

function resumeCommand(
  job: JobView,
  resumeRunId: string,
  payload: Json | undefined,
  { file, projectName, mock }: InvokeOptions,
): string {
  const target = projectName ? ["-p", projectName] : file ? ["-f", file] : [];
  const again = safeJson({ ...(isObject(payload) && payload), resumeRunId });
  return [
    "agent-compose",
    ...target,
    "scheduler",
    "invoke",
    job.agent_name,
    ...(mock ? ["--mock"] : []),
    "--payload",
    again,
  ]
    .map(shellQuote)
    .join(" ");
}
