// Time limits that other runners take from variables. Those of `up` come first, and then the daemon's own.
import { DURATION_RULE, MAX_DELAY_MS, parseDuration, UserError } from "../../guest/support/index.js";
import { agentOf, type Definition } from "./deployment.js";
import type { Environment } from "./interpolate.js";

const VARIABLES = ["SCHEDULER_RUN_TIMEOUT", "AGENT_TIMEOUT", "LLM_TIMEOUT"] as const;

type Variable = (typeof VARIABLES)[number];

function checked(name: string, text: string): string {
  if ((parseDuration(text) ?? Infinity) <= MAX_DELAY_MS) return text;
  throw new UserError(`${name} is "${text}", and must be ${DURATION_RULE}, of at most 24 days`);
}

export function timeLimitsIn(env: Environment): Record<string, string> | undefined {
  const given = VARIABLES.flatMap((name) => (env[name]?.trim() ? [[name, checked(name, env[name])]] : []));
  return given.length > 0 ? Object.fromEntries(given) : undefined;
}

function limitOf({ settings }: Definition, name: Variable): string | undefined {
  return settings.timeLimits?.[name] ?? process.env[name];
}

export function limitMsOf(definition: Definition, name: Variable): number | undefined {
  return parseDuration(limitOf(definition, name) ?? "");
}

/** As a duration. The variable is for triggers alone, and leaves an invoke its time. */
export function jobTimeoutOf(
  definition: Definition,
  job: { agent: string; trigger_id: string | null },
): string | undefined {
  const { timeout, run_timeout } = agentOf(definition, job.agent).scheduler ?? {};
  return timeout ?? run_timeout ?? (job.trigger_id ? limitOf(definition, "SCHEDULER_RUN_TIMEOUT") : undefined);
}
