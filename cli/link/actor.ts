import { AsyncLocalStorage } from "node:async_hooks";

/** The daemon's page acts for many people in one process. */
export const actingFor = new AsyncLocalStorage<string>();

/** Returns the name under which answers, dismissals, stops and retries are recorded. */
export function actor(): string {
  const { AGENT_COMPOSE_BY, USER, LOGNAME } = process.env;
  return actingFor.getStore() ?? (AGENT_COMPOSE_BY || USER || LOGNAME || "the command line's user");
}
