import { type Command, Option } from "commander";
import type { InvokeOptions } from "../actions/invoke.js";
import type { PruneOptions } from "../actions/sandboxes.js";
import type { InspectOptions, ListOptions, LogsOptions, RunsOptions } from "../actions/scheduler.js";
import type { StopOptions, TriggerOptions } from "../actions/trigger.js";
import { duration, onRun, wholeNumber, words } from "../command.js";
import { watchOption } from "./views.js";

const actions = (): Promise<typeof import("../actions/scheduler.js")> => import("../actions/scheduler.js");
const PAYLOAD = "any JSON value, or @FILE, or - for standard input";
const oldAgentOption = (): Option => new Option("--agent <name>").hideHelp();

export function addSchedulerCommands(program: Command): void {
  const scheduler = program.command("scheduler").description("start schedulers and read their history");
  onRun(
    scheduler
      .command("invoke <scheduler>")
      .description("run a scheduler's main() or workflow now, and wait; Ctrl-C stops it")
      .option("--payload <json>", PAYLOAD)
      .addOption(watchOption())
      .option("--mock", "send every agent call to the mock provider"),
    `scheduler invoke incident_workflow --payload '{"incident": "checkout is slow"}'`,
    async (options: InvokeOptions, name: string) => (await import("../actions/invoke.js")).invoke(name, options),
  );
  onRun(
    scheduler
      .command("ls [agent]")
      .description("list triggers, with their schedule, next firing and last result")
      .option("--verbose", "also full trigger ids"),
    "scheduler ls",
    async (options: ListOptions, agent?: string) => (await actions()).list(agent, options),
  );
  onRun(
    scheduler
      .command("runs [scheduler]")
      .description("list invocations and trigger firings, newest first")
      .option("--trigger <trigger>", "only this trigger's")
      .option("--status <status>", "queued, running, succeeded, failed, canceled or skipped")
      .option("--limit <n>", "the newest n; 0 is all", wholeNumber(0))
      .addOption(oldAgentOption()),
    "scheduler runs --status failed",
    async (options: RunsOptions, name?: string) => (await actions()).runs(name, options),
  );
  onRun(
    scheduler
      .command("logs [run]")
      .description("print the log of scheduler runs, oldest first")
      .option("--run <run>", "only this scheduler run's")
      .option("--scheduler <scheduler>", "only this scheduler's")
      .option("--trigger <trigger>", "only this trigger's")
      .option("-n, --tail <n>", "the last n events; -1 is all", wholeNumber(-1))
      .addOption(oldAgentOption()),
    "scheduler logs --scheduler incident_workflow",
    async (options: LogsOptions, run?: string) => (await actions()).logs(run, options),
  );
  onRun(
    scheduler
      .command("trigger <scheduler> <trigger>")
      .description("fire one trigger now, and wait; Ctrl-C stops it")
      .option("--payload <json>", PAYLOAD)
      .option("-d, --detach", "print the run's id, and do not wait")
      .option("--mock", "send every agent call to the mock provider"),
    "scheduler trigger reviewer nightly --mock",
    async (options: TriggerOptions, name: string, trigger: string) =>
      (await import("../actions/trigger.js")).fire(name, trigger, options),
  );
  onRun(
    scheduler
      .command("inspect <reference>")
      .description("print a scheduler run, a scheduler or a trigger")
      .option("--scheduler <scheduler>", "the reference is one of this scheduler's triggers"),
    "scheduler inspect nightly --scheduler reviewer",
    async (options: InspectOptions, reference: string) => (await actions()).inspect(reference, options),
  );
  onRun(
    scheduler
      .command("stop <run>")
      .description("cancel a run that is queued or running")
      .option("--reason <text>", "kept with the run", "stopped by hand"),
    "scheduler stop 9b1e44c07a2d",
    async (options: StopOptions, run: string) => (await import("../actions/trigger.js")).stop(run, options),
  );
  onRun(
    scheduler
      .command("prune")
      .description("delete finished scheduler runs, with their logs and their workflows' journals")
      .option("--scheduler <scheduler>", "only this scheduler's")
      .option("--trigger <trigger>", "only this trigger's")
      .option("--status <list>", "only these: succeeded, failed, canceled, skipped", words)
      .option("--older-than <duration>", "only those that ended so long ago", duration)
      .option("--force", "delete them; without this they are only listed"),
    "scheduler prune --older-than 7d --force",
    async (options: PruneOptions) => (await import("../actions/sandboxes.js")).prune("job", options),
  );
}
