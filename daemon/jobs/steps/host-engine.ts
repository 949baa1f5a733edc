import { join } from "node:path";
import type { RunOptions } from "../../../guest/workflow/index.js";
import { profilesOf } from "../../compose/deployment.js";
import { executorVariablesIn, temporalOptionsOf } from "../../compose/executor.js";
import type { Job } from "../job.js";

// Where a project has an executor, workers run the calls and the engine stays on the host, in a local sandbox.

export function hostEngineOf({ deployment, row, store, services }: Job): {
  env: Record<string, string>;
  options: RunOptions;
} {
  const temporal = temporalOptionsOf(deployment);
  return {
    env: executorVariablesIn(store.projects.credentials(deployment.name)),
    options: {
      executor: "temporal",
      temporal: { ...temporal, store: temporal.store ?? join(services.home.path, "store"), agent: row.agent },
      allowShell: false,
      agentProfiles: profilesOf(deployment.spec),
    },
  };
}
