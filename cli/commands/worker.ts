import { type Command, Option } from "commander";
import type { WorkerCommandOptions } from "../actions/worker.js";
import { onRun, wholeNumber } from "../command.js";

export function addWorkerCommand(program: Command): void {
  onRun(
    program
      .command("worker")
      .description("take agent calls from Temporal, and run them in this compose file's sandboxes")
      .option("--concurrency <n>", "calls at once", wholeNumber(1, 1024), 4)
      .addOption(new Option("--driver <name>", "run every agent on this driver").choices(["docker", "local"]))
      .option("--profiles <module>", "a module whose default export names agents that run in this process"),
    "worker --concurrency 8",
    async (options: WorkerCommandOptions) => (await import("../actions/worker.js")).worker(options),
  );
}
