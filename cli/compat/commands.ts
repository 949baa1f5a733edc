import { Argument, type Command, Option } from "commander";
import { UserError } from "../../guest/support/index.js";
import { habitsOf } from "./habits.js";
import { standsInFor, takeDefaults } from "./names.js";
import { addDoctorCommand } from "./odw/doctor.js";
import type { ListFlags } from "./odw/flags.js";
import { addFolderOptions, addOdwProjectOptions } from "./odw/flags.js";
import { addInitCommand } from "./odw/init.js";
import type { RunCommand } from "./odw/new-project.js";

/** Call last: every `workflow` command takes the flags of Codex Workflows' store. `run` is `workflow run`. */
export function addCompatCommands(workflow: Command, run: RunCommand): void {
  addInitCommand(workflow, run);
  addDoctorCommand(workflow);
  takeDefaults(workflow);
  for (const command of workflow.commands) {
    const scope = new Option("--storage-scope <scope>", "where a review's reports go: project is ./.codex-workflows");
    const store = [scope.choices(["codex-home", "project"]), new Option("--store-root <path>", "or below this folder")];
    // A run is found by its id wherever it is, so only a new run uses them.
    for (const option of store) command.addOption(option.hideHelp(command.name() !== "run"));
  }
}

export function addCompatListFlags(list: Command): Command {
  const kind = new Argument("[kind]", "only these, of an Open Dynamic Workflow project").choices([
    "workflows",
    "agents",
    "tools",
  ]);
  return addFolderOptions(addOdwProjectOptions(list))
    .addArgument(kind)
    .option("--dir <folder>", "look for that kind here");
}

/** Resolves to whether the flags asked for another system's listing, which has then been printed. */
export async function listedAsCompat(kind: string | undefined, flags: ListFlags): Promise<boolean> {
  const { report, strict, dir, workflowsDir, agentsDir, toolsDir } = flags;
  if (!(kind ?? report ?? strict ?? dir ?? workflowsDir ?? agentsDir ?? toolsDir) && standsInFor() !== "odw")
    return false;
  const { refusal } = await habitsOf("odw", flags);
  await (await import("./odw/list.js")).listResources(kind, flags).catch((error) => {
    throw error instanceof UserError && error.exitCode === 3 ? error : refusal(error);
  });
  return true;
}
