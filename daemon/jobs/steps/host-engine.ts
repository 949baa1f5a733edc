import { join } from "node:path";
import type { RunOptions } from "../../../guest/workflow/index.js";
import { driverOf } from "../../compose/agent-image.js";
import { profilesOf } from "../../compose/deployment.js";
import { executorVariablesIn, temporalOptionsOf, workerEnvironmentOf } from "../../compose/executor.js";
import type { Job } from "../job.js";

// Where a project has an executor, workers run the calls and the engine stays on the host, in a local sandbox.

/** A worker's jobs share its sandbox, so an untrusted job stays with the daemon where that can keep it apart. */
export function usesWorkers({ deployment, agent, isUntrusted }: Job): boolean {
  return deployment.spec.executor !== undefined && !(isUntrusted && driverOf(agent, deployment.settings) === "docker");
}

export function hostEngineOf({ deployment, row, store, services, agent }: Job): {
  env: Record<string, string>;
  options: RunOptions;
} {
  const temporal = temporalOptionsOf(deployment);
  return {
    env: executorVariablesIn(store.projects.credentials(deployment.name)),
    options: {
      executor: "temporal",
      temporal: {
        ...temporal,
        store: temporal.store ?? join(services.home.path, "store"),
        agent: row.agent,
        environment: workerEnvironmentOf(agent),
      },
      allowShell: false,
      agentProfiles: profilesOf(deployment.spec),
    },
  };
}
