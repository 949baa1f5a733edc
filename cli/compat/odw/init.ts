import type { Command } from "commander";
import { Option } from "commander";
import { onRun } from "../../support/command.js";
import { addFolderOptions, reportOption } from "./flags.js";

import type { InitFlags, RunCommand } from "./new-project.js";

export function addInitCommand(workflow: Command, run: RunCommand): void {
  onRun(
    addFolderOptions(workflow.command("init"))
      .description("write an Open Dynamic Workflow project here; agent-compose init writes a compose project")
      .option("-y, --yes", "ask nothing")
      .option("-p, --provider <name>", "its default provider (default: mock)")
      .option("--force", "replace files that are there")
      .addOption(new Option("--strict", "fail if any is there").conflicts("force"))
      .option("--run-smoke-test", "then run its example on mock")
      .addOption(reportOption()),
    "workflow init --yes --run-smoke-test",
    async (options: InitFlags) => (await import("./new-project.js")).init(options, run),
  );
}
