import type { Command } from "commander";
import { Option } from "commander";
import { stringify } from "yaml";
import type { JobView, LogView, TriggerView } from "../../../daemon/api/views.js";
import { shortId } from "../../../daemon/support/ids.js";
import { clip, oneLine, plural, UserError } from "../../../guest/support/index.js";
import { formatUsd } from "../../../guest/support/money/index.js";
import { inProject } from "../../link/client.js";
import { daemon } from "../../link/connection.js";
import { projectName } from "../../link/project-name.js";
import type { GlobalOptions } from "../../support/command.js";
import { duration, onRun, wholeNumber, words } from "../../support/command.js";
import { formatDuration, print, printJson, table, warn } from "../../support/print.js";
import { beforeOption, limitOption, type Paging, pagesOf, tellOfOlder } from "../paging.js";
import type { PruneOptions } from "../sandboxes/sandboxes.js";
import { prune } from "../sandboxes/sandboxes.js";

const USUAL_TAIL = 500;

const oldAgentOption = (): Option => new Option("--agent <name>").hideHelp();

export function addHistoryCommands(scheduler: Command): void {
  onRun(
    scheduler
      .command("ls [agent]")
      .description("list triggers, with their schedule, next firing and last result")
      .option("--verbose", "also full trigger ids"),
    "scheduler ls",
    (options: ListOptions, agent?: string) => list(agent, options),
  );
  onRun(
    scheduler
      .command("runs [scheduler]")
      .description("list invocations and trigger firings, newest first")
      .option("--trigger <trigger>", "only this trigger's")
      .option("--status <status>", "queued, running, succeeded, failed, canceled or skipped")
      .addOption(limitOption(100))
      .addOption(beforeOption())
      .addOption(oldAgentOption()),
    "scheduler runs --status failed",
    (options: RunsOptions, name?: string) => runs(name, options),
  );
  onRun(
    scheduler
      .command("logs [run]")
      .description("print the log of scheduler runs, oldest first")
      .option("--run <run>", "only this scheduler run's")
      .option("--scheduler <scheduler>", "only this scheduler's")
      .option("--trigger <trigger>", "only this trigger's")
      .option(
        "-n, --tail <n>",
        `the last n events; -1 is all (default: ${USUAL_TAIL}, or all of one run)`,
        wholeNumber(-1),
      )
      .addOption(beforeOption())
      .addOption(oldAgentOption()),
    "scheduler logs --scheduler incident_workflow",
    (options: LogsOptions, run?: string) => logs(run, options),
  );
  onRun(
    scheduler
      .command("inspect <reference>")
      .description("print a scheduler run, a scheduler or a trigger")
      .option("--scheduler <scheduler>", "the reference is one of this scheduler's triggers"),
    "scheduler inspect nightly --scheduler reviewer",
    (options: InspectOptions, reference: string) => inspect(reference, options),
  );
  onRun(
    scheduler
      .command("prune")
      .description("delete finished scheduler runs, with their logs and their workflows' journals")
      .option("--scheduler <scheduler>", "only this scheduler's")
      .option("--trigger <trigger>", "only this trigger's")
      .option("--status <list>", "only these: succeeded, failed, canceled, skipped", words)
      .option("--older-than <duration>", "only those that ended so long ago", duration)
      .option("--include-changes", "also those with a change that was neither published nor fetched")
      .option("--force", "delete them; without this they are only listed"),
    "scheduler prune --older-than 7d --force",
    (options: PruneOptions) => prune("job", options),
  );
}

export interface ListOptions extends GlobalOptions {
  verbose?: boolean;
}

export async function list(agent: string | undefined, options: ListOptions): Promise<void> {
  const reply = await daemon().ask(inProject.triggers.$get, {
    param: { project: await projectName(options) },
    query: { scheduler: agent },
  });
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
  printSubjects(reply.triggers);
}

function printSubjects(triggers: TriggerView[]): void {
  const all = triggers.flatMap(({ subjects = [], agent_name }) => subjects.map((one) => ({ ...one, agent_name })));
  const shown = table(all, {
    SUBJECT: ({ number }) => `#${number}`,
    AGENT: ({ agent_name }) => agent_name,
    TITLE: ({ title }) => clip(oneLine(title), 40),
    "PULL REQUEST": ({ pull }) => pull && `#${pull}`,
    JOBS: ({ job_count }) => job_count,
    COST: ({ cost_usd }) => formatUsd(cost_usd),
    STATUS: ({ standing }) => standing,
  });
  if (all.length > 0) print(`\n${shown}`);
  for (const { agent_name, error, failing_since } of triggers)
    if (error) warn(`${agent_name} has not been able to follow its forge since ${failing_since}: ${error}`);
}

const AWAITED = { answer: "an answer", turn: "its turn", sandbox: "a sandbox" };

/** Never a plain "succeeded" over a run that failed, or that has failed calls. */
export function jobStatusText({
  status,
  runs,
  mock,
  waiting_for,
  parked,
}: Pick<JobView, "status" | "runs" | "mock" | "waiting_for" | "parked">): string {
  const failures = runs.reduce((sum, run) => sum + (run.resumed_by ? 0 : run.failed_count), 0);
  const unfinished =
    status === "succeeded" ? runs.filter((run) => run.status !== "completed" && !run.resumed_by).length : 0;
  const notes = [
    unfinished && `${plural(unfinished, "run")} did not complete`,
    failures && plural(failures, "failure"),
    mock && "on mock",
  ].filter(Boolean);
  const words = waiting_for ? `waiting for ${AWAITED[waiting_for]}` : parked ? "parked" : status;
  return notes.length > 0 ? `${words} (${notes.join(", ")})` : words;
}

export interface RunsOptions extends GlobalOptions, Paging {
  agent?: string;
  trigger?: string;
  status?: string;
}

export async function runs(
  scheduler: string | undefined,
  { agent, trigger, status, limit, before, ...options }: RunsOptions,
): Promise<void> {
  const param = { project: await projectName(options) };
  const pages = await pagesOf(limit || Infinity, before, (page) =>
    daemon().ask(inProject.jobs.$get, { param, query: { scheduler: scheduler ?? agent, trigger, status, ...page } }),
  );
  const reply = { ...pages[0], runs: pages.flatMap((page) => page.runs), next_before: tellOfOlder(pages, options) };
  if (options.json) return printJson(reply);
  print(
    table(reply.runs, {
      "RUN ID": (job) => job.run_short_id,
      AGENT: (job) => job.agent_name,
      TRIGGER: (job) => job.trigger_id && shortId(job.trigger_id),
      SUBJECT: reply.runs.some(({ subject }) => subject) && (({ subject }) => subject && `#${subject.number}`),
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
  before?: string;
}

export async function logs(positional: string | undefined, options: LogsOptions): Promise<void> {
  const { run = positional, scheduler = options.agent, trigger, tail = run ? -1 : USUAL_TAIL } = options;
  if (positional && options.run) throw new UserError("give the run once: as an argument or with --run");
  if (run && (scheduler || trigger)) throw new UserError("a run cannot be combined with --scheduler or --trigger");
  const param = { project: await projectName(options) };
  const pages = await pagesOf(tail === -1 ? Infinity : tail, options.before, (page) =>
    daemon().ask(inProject.logs.$get, { param, query: { run, scheduler, trigger, ...page } }),
  );
  const events = pages.toReversed().flatMap((page) => page.events);
  const reply = { ...pages[0], events, next_before: tellOfOlder(pages, options, "--tail -1") };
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
  const reply = await daemon().ask(inProject.inspection.$get, {
    param: { project: await projectName(options) },
    query: { kind: "scheduler", reference, scheduler },
  });
  if (options.json) return printJson(reply);
  const { definition, registered } = reply;
  const resource = new Map<string, unknown>(Object.entries(reply)).get(String(reply.resource)) as object;
  print(stringify({ ...resource, definition, registered }, { lineWidth: 0 }).trimEnd());
}
