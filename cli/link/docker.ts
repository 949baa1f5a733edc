import { withoutCredentials } from "../../daemon/compose/credentials.js";
import { dockerHostIn } from "../../daemon/support/docker-config.js";
import { setting } from "../../guest/support/index.js";

/** Which engine this user means, and what leads to their registry logins. Another machine's daemon goes by its own. */
export function dockerOfUser(isNeeded: boolean = true): { dockerHost?: string; userEnv?: Record<string, string> } {
  if (!isNeeded || setting("AGENT_COMPOSE_HOST")) return { dockerHost: process.env.DOCKER_HOST || undefined };
  return { dockerHost: dockerHostIn(), userEnv: withoutCredentials(process.env) };
}
