import { type Command, Option } from "commander";
import { takeDefaults } from "./names.js";
import { addDoctorCommand } from "./odw/doctor.js";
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
