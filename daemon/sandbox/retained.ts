import type { SandboxRow } from "../store/sandboxes.js";
import type { Store } from "../store/store.js";

/** Says whether a sandbox keeps its container when it stops, and so what was written outside its folders. */
export function isRetained({ projects }: Store, { project, agent, driver }: SandboxRow): boolean {
  return (
    driver === "docker" && projects.known(project).spec.agents[agent]?.sandbox?.stopped_runtime_policy === "retain"
  );
}
