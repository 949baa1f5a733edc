import type { Command } from "commander";
import { LIMITS } from "../../guest/workflow/limits.js";
import type { RunCommandOptions } from "../actions/workflow-run.js";
import { onRun, wholeNumber } from "../command.js";

export function addWorkflowCommands(program: Command): void {
  const workflow = program.command("workflow").description("run workflows, with no daemon and no compose file");
  onRun(
    workflow
      .command("run <file>")
      .description("run a workflow in this folder; agents are read-only unless told otherwise")
      .option("--args <json>", "the script's args")
      .option("-p, --provider <name>", "for calls that name none (default: codex)")
      .option("--concurrency <n>", "calls at once", wholeNumber(1, LIMITS.concurrency[1]))
      .option("--run-id <id>", "the new run's id")
      .option("--resume <run-id>", "reuse the finished calls of this run")
      .option("--mock", "send every agent call to the mock provider"),
    `workflow run review.js --args '{"base": "main"}' --mock`,
    async (options: RunCommandOptions, file: string) => (await import("../actions/workflow-run.js")).run(file, options),
  );
}
