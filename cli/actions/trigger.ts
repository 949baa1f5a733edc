import type { JobView } from "../../daemon/api/replies.js";
import { UserError } from "../../guest/support/errors.js";
import type { GlobalOptions } from "../command.js";
import { daemon } from "../connection.js";
import { attend } from "../jobs/attend.js";
import { commandFor } from "../jobs/hints.js";
import { readPayload } from "../jobs/payload.js";
import { JobWatcher } from "../jobs/watcher.js";
import { escapeControls, printFields, printJson, warn } from "../output/print.js";
import { Progress } from "../output/progress.js";
import { projectName } from "../project-name.js";
import type { InvokeOptions } from "./invoke.js";
import { jobStatusText } from "./scheduler.js";

export interface TriggerOptions extends InvokeOptions {
  detach?: boolean;
}

export async function fire(scheduler: string, trigger: string, options: TriggerOptions): Promise<void> {
  const payload = await readPayload(options.payload);
  const project = await projectName(options);
  const start = (): Promise<JobView> => daemon().invoke(project, scheduler, { trigger, payload, mock: options.mock });
  if (options.detach) {
    const job = await start();
    const [inspect_command, stop_command] = ["inspect", "stop"].map((verb) =>
      commandFor(options, "scheduler", verb, job.short_id),
    );
    if (options.json) return printJson({ ...job, inspect_command, stop_command });
    return printFields({ Run: job.id, Status: job.status, Inspect: inspect_command, Stop: stop_command });
  }
  const view = new JobWatcher(options.json ? undefined : new Progress());
  const job = await attend(start, view).finally(() => view.progress?.close());
  view.warnings.forEach(warn);
  if (options.json) printJson(job);
  else printFields(fieldsOf(job));
  if (job.status !== "succeeded")
    throw new UserError(`the run ${job.status === "failed" ? "failed" : `was ${job.status}`}`, 1);
}

export interface StopOptions extends GlobalOptions {
  reason: string;
}

export async function stop(reference: string, options: StopOptions): Promise<void> {
  const client = daemon();
  const { id } = await client.inspect<JobView>(await projectName(options), { kind: "run", reference });
  const reply = await client.stopJob(id, options.reason);
  if (options.json) printJson(reply);
  else printFields({ ...fieldsOf(reply.run), "Stop requested": String(reply.stop_requested) });
}

function fieldsOf(job: JobView): Record<string, string | undefined> {
  const { id, agent_name, trigger_id, result_json, error } = job;
  const Result = result_json && escapeControls(result_json);
  return { Run: id, Agent: agent_name, Trigger: trigger_id, Status: jobStatusText(job), Result, Error: error };
}
