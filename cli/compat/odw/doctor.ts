import type { Command } from "commander";
import type { GlobalOptions } from "../../support/command.js";
import { onRun } from "../../support/command.js";
import { addOdwProjectOptions } from "./flags.js";

export function addDoctorCommand(workflow: Command): void {
  onRun(
    addOdwProjectOptions(workflow.command("doctor")).description(
      "check an Open Dynamic Workflow project and its providers",
    ),
    "workflow doctor --profile ci",
    async (options: GlobalOptions) => (await import("./check-project.js")).checkProject(options),
  );
}
