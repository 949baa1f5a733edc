import { resolve } from "node:path";
import type { Command } from "commander";
import { setting, UserError } from "../../../guest/support/index.js";
import { addCompatCommands } from "../../compat/commands.js";
import { REMOTE_OPTIONS } from "../../link/remote-commands.js";
import { addGroups, type Groups } from "../../support/groups.js";

const GROUPS: Groups = [
  ["run resume", async () => (await import("./run.js")).addStartCommands],
  ["validate", async () => (await import("./validate.js")).addValidateCommand],
  ["test", async () => (await import("./test.js")).addTestCommand],
  ["runs status watch logs report prune", async () => (await import("./read.js")).addReadCommands],
  ["diff fetch dismiss", async () => (await import("./changes.js")).addChangeCommands],
  ["pause stop stop-agent restart-agent questions approve", async () => (await import("./steer.js")).addSteerCommands],
  ["allow", async () => (await import("./allow.js")).addAllowCommand],
  ["list save", async () => (await import("./library.js")).addLibraryCommands],
  ["plan", async () => (await import("./plan.js")).addPlanCommand],
];

export async function addWorkflowCommands(program: Command, words: string[]): Promise<void> {
  const workflow = program.command("workflow").description("run workflows, and read and steer their runs");
  await addGroups(workflow, GROUPS, words);
  addCompatCommands(workflow, async (file, flags) => (await import("./run.js")).run(file, flags));
  workflow.commands.forEach(addFolderOption);
  workflow.hook("preAction", (_workflow, command) => {
    if (setting("AGENT_COMPOSE_HOST") && Object.hasOwn(REMOTE_OPTIONS, command.name()))
      command.action(async () => (await import("./remote.js")).runRemotely(command));
  });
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
