import type { JobView, LogView } from "../../daemon/api/replies.js";
import { shortId } from "../../daemon/ids.js";
import { UserError } from "../../guest/support/errors.js";
import { plural } from "../../guest/support/text.js";
import type { GlobalOptions } from "../command.js";
import { daemon } from "../connection.js";
import { formatDuration, print, printJson, table } from "../output/print.js";
import { projectName } from "../project-name.js";

export interface ListOptions extends GlobalOptions {
  verbose?: boolean;
}

export async function list(agent: string | undefined, options: ListOptions): Promise<void> {
  const reply = await daemon().triggers(await projectName(options), agent);
  if (options.json) return printJson(reply);
  print(
    table(reply.triggers, {
      SCHEDULER: (trigger) => trigger.scheduler_short_id,
      AGENT: (trigger) => trigger.agent_name,
      TRIGGER: (trigger) => trigger.name ?? trigger.trigger_short_id,
      KIND: (trigger) => trigger.kind,
      SOURCE: (trigger) => trigger.source,
      ENABLED: (trigger) => trigger.scheduler_enabled && trigger.trigger_enabled,
      SCHEDULE: (trigger) => trigger.schedule,
      NEXT: (trigger) => trigger.next_fire_at,
      LAST: (trigger) => trigger.last_fired_at,
      "LAST RESULT": (trigger) => trigger.last_run && jobStatusText(trigger.last_run),
      "TRIGGER ID": options.verbose && ((trigger) => trigger.trigger_id),
    }),
  );
}

/** Never a plain "succeeded" over a run that failed, or that has failed calls. */
export function jobStatusText({ status, runs, mock }: JobView): string {
  const failures = runs.reduce((sum, run) => sum + (run.resumed_by ? 0 : run.failed_count), 0);
  const unfinished =
    status === "succeeded" ? runs.filter((run) => run.status !== "completed" && !run.resumed_by).length : 0;
  const notes = [
    unfinished && `${plural(unfinished, "run")} did not complete`,
    failures && plural(failures, "failure"),
    mock && "on mock",
  ].filter(Boolean);
  return notes.length > 0 ? `${status} (${notes.join(", ")})` : status;
}

export interface RunsOptions extends GlobalOptions {
  agent?: string;
  trigger?: string;
  status?: string;
  limit?: number;
}

export async function runs(
  scheduler: string | undefined,
  { agent, trigger, status, limit, ...options }: RunsOptions,
): Promise<void> {
  const reply = await daemon().jobs(await projectName(options), {
    scheduler: scheduler ?? agent,
    trigger,
    status,
    limit: limit || undefined,
  });
  if (options.json) return printJson(reply);
  print(
    table(reply.runs, {
      "RUN ID": (job) => job.run_short_id,
      AGENT: (job) => job.agent_name,
      TRIGGER: (job) => job.trigger_id && shortId(job.trigger_id),
      STATUS: jobStatusText,
      SANDBOXES: (job) => job.sandbox_ids.map(shortId).join(","),
      STARTED: (job) => job.started_at,
      DURATION: (job) => (job.duration_ms === undefined ? undefined : formatDuration(job.duration_ms)),
      "WORKFLOW RUNS": (job) => job.runs.map((run) => run.run_id).join(","),
    }),
  );
}

export interface LogsOptions extends GlobalOptions {
  run?: string;
  scheduler?: string;
  agent?: string;
  trigger?: string;
  tail?: number;
}

export async function logs(positional: string | undefined, options: LogsOptions): Promise<void> {
  const { run = positional, scheduler = options.agent, trigger, tail = -1 } = options;
  if (positional && options.run) throw new UserError("give the run once: as an argument or with --run");
  if (run && (scheduler || trigger)) throw new UserError("a run cannot be combined with --scheduler or --trigger");
  const reply = await daemon().logs(await projectName(options), {
    run,
    scheduler,
    trigger,
    limit: tail === -1 ? undefined : tail,
  });
  if (options.json) return printJson(reply);
  for (const event of reply.events) print(logLine(event));
}

function logLine({ created_at, level, type, agent_name, trigger_id, run_id, message, sandbox_id }: LogView): string {
  // Later lines of a message are indented, so that none can pass for an event of its own.
  const said = message?.trimEnd().replaceAll("\n", "\n    ");
  const where = `scheduler=${agent_name} trigger=${trigger_id?.slice(0, 12) ?? "-"} run=${shortId(run_id)}`;
  return [created_at, level.toUpperCase(), type, where, said, sandbox_id && `sandbox=${shortId(sandbox_id)}`]
    .filter(Boolean)
    .join(" ");
}

export interface InspectOptions extends GlobalOptions {
  scheduler?: string;
}

export async function inspect(reference: string, { scheduler, ...options }: InspectOptions): Promise<void> {
  const reply = await daemon().inspect(await projectName(options), { kind: "scheduler", reference, scheduler });
  if (options.json) return printJson(reply);
  const { definition, registered } = reply;
  const { stringify } = await import("yaml");
  print(
    stringify({ ...(reply[String(reply.resource)] as object), definition, registered }, { lineWidth: 0 }).trimEnd(),
  );
}
