import { resolve } from "node:path";
import { pathToFileURL } from "node:url";
import { executorVariablesIn } from "../../daemon/compose/executor.js";
import { importModule } from "../../guest/support/bundle.js";
import { messageOf, UserError } from "../../guest/support/errors.js";
import type { Profiles } from "../../guest/temporal/profile.js";
import { optional } from "../../guest/temporal/settings.js";
import { type UpOptions, upRequestOf } from "./compose.js";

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
  const { default: profiles = {} } = await importModule<{ default?: Profiles }>(pathToFileURL(file).href).catch(
    (error) => {
      throw new UserError(`cannot load the profiles ${file}: ${messageOf(error)}`);
    },
  );
  const values = Object.values({ ...profiles });
  if (values.length > 0 && values.every((profile) => typeof profile === "function")) return profiles;
  throw new UserError(`${file} must export its profiles by default, as in: export default adkProfiles({ writer })`);
}
