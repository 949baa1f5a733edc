import { resolve } from "node:path";
import { pathToFileURL } from "node:url";
import { type Command, Option } from "commander";
import { executorVariablesIn } from "../../daemon/compose/executor.js";
import type { Profiles } from "../../guest/executors/temporal/index.js";
import { optional } from "../../guest/executors/temporal/index.js";
import { messageOf, UserError } from "../../guest/support/index.js";
import { onRun, wholeNumber } from "../support/command.js";
import { type UpOptions, upRequestOf } from "./project/up.js";

export function addWorkerCommand(program: Command): void {
  onRun(
    program
      .command("worker")
      .description("take agent calls from Temporal, and run them in this compose file's sandboxes")
      .option("--concurrency <n>", "calls at once", wholeNumber(1, 1024), 4)
      .addOption(new Option("--driver <name>", "run every agent on this driver").choices(["docker", "local"]))
      .option("--profiles <module>", "a module whose default export names agents that run in this process"),
    "worker --concurrency 8",
    (options: WorkerCommandOptions) => worker(options),
  );
}

export interface WorkerCommandOptions extends UpOptions {
  concurrency: number;
  profiles?: string;
}

export async function worker(options: WorkerCommandOptions): Promise<void> {
  const { runWorker } = await optional(import("../../daemon/worker/worker.js"));
  const profiles = options.profiles === undefined ? {} : await loadProfiles(resolve(options.profiles));
  const request = await upRequestOf(options);
  Object.assign(process.env, executorVariablesIn(request.credentials)); // They may be in the project's .env.
  await runWorker(request, { concurrency: options.concurrency, profiles });
  process.exit(); // A profile may have left something open.
}

async function loadProfiles(file: string): Promise<Profiles> {
  const { default: profiles = {} } = await import(pathToFileURL(file).href).catch((error) => {
    throw new UserError(`cannot load the profiles ${file}: ${messageOf(error)}`);
  });
  const values = Object.values({ ...profiles });
  if (values.length > 0 && values.every((profile) => typeof profile === "function")) return profiles;
  throw new UserError(`${file} must export its profiles by default, as in: export default adkProfiles({ writer })`);
}
