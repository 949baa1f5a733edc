import { homedir } from "node:os";
import { join } from "node:path";
import { setting } from "./environment.js";
import { homePath } from "./home.js";

export interface Paths {
  workspace: string;
  stateRoot: string;
  runtimeRoot: string;
  home: string;
}

/** A sandbox sets all four. On the host, the workspace is the current folder and state is kept in the home. */
export function currentPaths(): Paths {
  const either = (name: string): string | undefined => setting(name) ?? setting(`AGENT_COMPOSE_${name}`);
  return {
    workspace: either("WORKSPACE") ?? process.cwd(),
    stateRoot: either("STATE_ROOT") ?? homePath(),
    runtimeRoot: either("RUNTIME_ROOT") ?? join(homePath(), "runtime"),
    home: setting("HOME") ?? homedir(),
  };
}
