import { type Command, Option } from "commander";
import type { InvokeOptions } from "../actions/invoke.js";
import type { ListOptions, LogsOptions, RunsOptions } from "../actions/scheduler.js";
import { onRun, wholeNumber } from "../command.js";

const actions = (): Promise<typeof import("../actions/scheduler.js")> => import("../actions/scheduler.js");
const oldAgentOption = (): Option => new Option("--agent <name>").hideHelp();

export function addSchedulerCommands(program: Command): void {
  const scheduler = program.command("scheduler").description("start schedulers and read their history");
  onRun(
    scheduler
      .command("invoke <scheduler>")
      .description("run a scheduler's main() or workflow now, and wait; Ctrl-C stops it")
      .option("--payload <json>", "any JSON value")
      .option("--mock", "send every agent call to the mock provider"),
    `scheduler invoke incident_workflow --payload '{"incident": "checkout is slow"}'`,
    async (options: InvokeOptions, name: string) => (await import("../actions/invoke.js")).invoke(name, options),
  );
  onRun(
    scheduler
      .command("ls [agent]")
      .description("list triggers, with their next firing")
      .option("--verbose", "also full trigger ids"),
    "scheduler ls",
    async (options: ListOptions, agent?: string) => (await actions()).list(agent, options),
  );
  onRun(
    scheduler
      .command("runs [scheduler]")
      .description("list invocations and trigger firings, newest first")
      .option("--trigger <trigger>", "only this trigger's")
      .option("--status <status>", "running, succeeded, failed, canceled or skipped")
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
}
