import type { SandboxRow } from "../store/sandboxes.js";
import type { Store } from "../store/store.js";

/** Says whether a sandbox keeps its container when it stops, and so what was written outside its folders. */
export function isRetained({ projects }: Store, { project, agent, driver, parent_id }: SandboxRow): boolean {
  const policy = projects.known(project).spec.agents[agent]?.sandbox?.stopped_runtime_policy;
  return driver === "docker" && !parent_id && policy === "retain";
}
