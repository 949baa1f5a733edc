import type { Command } from "commander";
import type { JobView } from "../../../daemon/api/views.js";
import { EXIT, UserError } from "../../../guest/support/index.js";
import { inProject, ofJob } from "../../link/client.js";
import { daemon } from "../../link/connection.js";
import { projectName } from "../../link/project-name.js";
import type { GlobalOptions } from "../../support/command.js";
import { onRun, wholeNumber } from "../../support/command.js";
import { escapeControls, printFields, printJson, warn } from "../../support/print.js";
import { Progress } from "../../views/text/progress.js";
import { attend } from "../jobs/attend.js";
import { PAYLOAD, readPayload } from "../jobs/payload.js";
import { JobWatcher } from "../jobs/watcher.js";
import { jobStatusText } from "./history.js";
import type { InvokeOptions } from "./invoke.js";
import { detachOption, repoOption, showStarted, startFor } from "./start.js";

export function addTriggerCommands(scheduler: Command): void {
  onRun(
    scheduler
      .command("trigger <scheduler> <trigger>")
      .description("fire one trigger now, and wait; Ctrl-C stops it")
      .option("--payload <json>", PAYLOAD)
      .option("--subject <number>", "the issue or pull request, for a trigger that watches those", wholeNumber(1))
      .addOption(repoOption())
      .addOption(detachOption())
      .option("--mock", "send every agent call to the mock provider"),
    "scheduler trigger reviewer nightly --mock",
    (options: TriggerOptions, name: string, trigger: string) => fire(name, trigger, options),
  );
  onRun(
    scheduler
      .command("retry <run>")
      .description("take a failed run up again where it failed, with its payload, and wait; Ctrl-C stops it")
      .addOption(detachOption()),
    "scheduler retry 9b1e44c07a2d",
    (options: TriggerOptions, run: string) => retry(run, options),
  );
  onRun(
    scheduler
      .command("stop <run>")
      .description("cancel a run that is queued or running")
      .option("--reason <text>", "kept with the run", "stopped by hand"),
    "scheduler stop 9b1e44c07a2d",
    (options: StopOptions, run: string) => stop(run, options),
  );
}

export interface TriggerOptions extends InvokeOptions {
  subject?: number;
}

export async function fire(scheduler: string, trigger: string, options: TriggerOptions): Promise<void> {
  const payload = await readPayload(options.payload);
  const project = await projectName(options);
  const start = await startFor(project, scheduler, { trigger, payload, subject: options.subject }, options);
  if (start) await seeThrough(start, options);
}

async function retry(reference: string, options: TriggerOptions): Promise<void> {
  const { id, runs } = await jobNamed(reference, options);
  const earlier = runs.map(({ run_id }) => run_id);
  const start = (): Promise<JobView> => daemon().ask(ofJob.retry.$post, { param: { job: id } });
  return options.detach ? showStarted(await start(), options) : seeThrough(start, options, earlier);
}

async function jobNamed(job: string, options: GlobalOptions): Promise<JobView> {
  return daemon().ask(inProject.jobs[":job"].$get, { param: { project: await projectName(options), job } });
}

/** The job's `earlier` runs are not shown again. */
async function seeThrough(
  start: () => Promise<JobView>,
  options: TriggerOptions,
  earlier: string[] = [],
): Promise<void> {
  const view = new JobWatcher(options.json ? undefined : new Progress(), earlier);
  const job = await attend(start, view).finally(() => view.progress?.close());
  view.warnings.forEach(warn);
  if (options.json) printJson(job);
  else printFields(fieldsOf(job));
  if (job.status !== "succeeded")
    throw new UserError(`the run ${job.status === "failed" ? "failed" : `was ${job.status}`}`, EXIT.failed);
}

export interface StopOptions extends GlobalOptions {
  reason: string;
}

export async function stop(reference: string, options: StopOptions): Promise<void> {
  const { id } = await jobNamed(reference, options);
  const reply = await daemon().ask(ofJob.stop.$post, { param: { job: id }, json: { reason: options.reason } });
  if (options.json) printJson(reply);
  else printFields({ ...fieldsOf(reply.run), "Stop requested": String(reply.stop_requested) });
}

function fieldsOf(job: JobView): Record<string, string | undefined> {
  const { id, agent_name, trigger_id, result_json, error } = job;
  const Result = result_json && escapeControls(result_json);
  return { Run: id, Agent: agent_name, Trigger: trigger_id, Status: jobStatusText(job), Result, Error: error };
}
