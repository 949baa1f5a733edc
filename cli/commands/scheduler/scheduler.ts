import type { Command } from "commander";
import { addHistoryCommands } from "./history.js";
import { addInvokeCommand } from "./invoke.js";
import { addTriggerCommands } from "./trigger.js";

export function addSchedulerCommands(program: Command): void {
  const scheduler = program.command("scheduler").description("start schedulers and read their history");
  for (const add of [addInvokeCommand, addTriggerCommands, addHistoryCommands]) add(scheduler);
}
