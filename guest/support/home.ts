import { homedir } from "node:os";
import { join, resolve } from "node:path";

/** The folder that holds everything agent-compose keeps on this machine. */
export function homePath(): string {
  const { AGENT_COMPOSE_HOME, XDG_STATE_HOME } = process.env;
  return resolve(AGENT_COMPOSE_HOME || join(XDG_STATE_HOME || join(homedir(), ".local", "state"), "agent-compose"));
}
