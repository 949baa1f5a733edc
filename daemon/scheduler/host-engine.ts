import { join } from "node:path";
import type { RunOptions } from "../../guest/journal/events.js";
import { bundlePath } from "../../guest/support/bundle.js";
import { executorVariablesIn, temporalOptionsOf } from "../compose/executor.js";
import { agentOf, profilesOf } from "../deployment.js";
import type { Deployment } from "../store/projects.js";
import type { Job } from "./job.js";

// Where a project has an executor, workers run the calls and the engine stays on the host, in a local sandbox.

/** The deployment as that sandbox sees it. An agent's network and volumes are for its workers' containers. */
export function onHost(deployment: Deployment, name: string): Deployment {
  const { spec, settings } = deployment;
  const agent = { ...agentOf(deployment, name), network: undefined, volumes: undefined };
  return { ...deployment, settings: { ...settings, driver: "local" }, spec: { ...spec, agents: { [name]: agent } } };
}

export function hostEngineOf({ deployment, row, store, services }: Job): {
  argv: string[];
  env: Record<string, string>;
  options: RunOptions;
} {
  const temporal = temporalOptionsOf(deployment);
  return {
    // The installed package, and not the guest's copy: only from there do Temporal's packages resolve.
    argv: [process.execPath, bundlePath("engine.cjs")],
    env: executorVariablesIn(store.projects.credentials(deployment.name)),
    options: {
      executor: "temporal",
      temporal: { ...temporal, store: temporal.store ?? join(services.home.path, "store"), agent: row.agent },
      allowShell: false,
      agentProfiles: profilesOf(deployment.spec),
    },
  };
}
