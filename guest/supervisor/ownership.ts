import { spawnSync } from "node:child_process";
import { join } from "node:path";
import { setting } from "../support/environment.js";
import type { SandboxSettings } from "../support/index.js";
import { SUPERVISOR_ENV } from "./protocol.js";

/** The guest is root and the daemon may not be. This makes a run the daemon's, to read and to delete. */
export function handOverRun(runId: string, { runsDir }: SandboxSettings): void {
  const owner = setting(SUPERVISOR_ENV.owner);
  if (owner && runsDir) spawnSync("chown", ["-hR", owner, join(runsDir, runId)]);
}
