import { resolve } from "node:path";
import type { Command } from "commander";
import { UserError } from "../../../guest/support/index.js";
import { addCompatCommands } from "../../compat/commands.js";
import { addChangeCommands } from "./changes.js";
import { addLibraryCommands } from "./library.js";
import { addPlanCommand } from "./plan.js";
import { addReadCommands } from "./read.js";
import { addStartCommands, run } from "./run.js";
import { addSteerCommands } from "./steer.js";
import { addTestCommand } from "./test.js";
import { addValidateCommand } from "./validate.js";

export function addWorkflowCommands(program: Command): void {
  const workflow = program.command("workflow").description("run workflows, and read and steer their runs");
  for (const add of [
    addStartCommands,
    addValidateCommand,
    addTestCommand,
    addReadCommands,
    addChangeCommands,
    addSteerCommands,
    addLibraryCommands,
    addPlanCommand,
  ])
    add(workflow);
  addCompatCommands(workflow, run);
  workflow.commands.forEach(addFolderOption);
}

function addFolderOption(command: Command): void {
  command.option("--cwd <folder>", "work in this folder").hook("preAction", () => {
    const { cwd } = command.opts<{ cwd?: string }>();
    try {
      if (cwd !== undefined) process.chdir(cwd);
    } catch {
      throw new UserError(`--cwd: ${resolve(String(cwd))} is not a folder`);
    }
  });
}
