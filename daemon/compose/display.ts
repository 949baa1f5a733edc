import { nameMatches } from "../../guest/support/secrets.js";
import { isModelKey } from "../gateway/credentials.js";
import type { AgentSpec, ComposeSpec, EnvSpec } from "./schema.js";
import { kindOf } from "./triggers.js";

const MASK = "********";

function masked(env: EnvSpec | undefined, patterns: string[] = []): EnvSpec | undefined {
  const entries = Object.entries(env ?? {}).map(([name, one]) => [
    name,
    one.secret || isModelKey(name) || nameMatches(name, patterns) ? { ...one, value: MASK } : one,
  ]);
  return env && Object.fromEntries(entries);
}

/** The project as a compose file, with its defaults spelled out and its secrets masked. */
export function asComposeFile(spec: ComposeSpec): ComposeSpec {
  const agents = Object.entries(spec.agents).map(([name, agent]) => [
    name,
    { ...agent, env: masked(agent.env, spec.redact_env) },
  ]);
  return { ...spec, variables: masked(spec.variables, spec.redact_env), agents: Object.fromEntries(agents) };
}

function named<T extends object>(map: Record<string, T> | undefined): (T & { name: string })[] | undefined {
  return (
    map &&
    Object.keys(map)
      .sort()
      .map((name) => ({ name, ...(map[name] as T) }))
  );
}

/** The same for programs: maps become arrays, sorted by name. */
export function asConfigJson(spec: ComposeSpec): object {
  const { name, variables, agents, providers, redact_env } = asComposeFile(spec);
  return {
    name,
    providers: named(providers),
    redact_env,
    variables: named(variables),
    agents: named(agents)?.map(agentJson),
  };
}

function agentJson({ env, driver, scheduler, ...agent }: AgentSpec): object {
  return {
    ...agent,
    driver: { name: driver.local ? "local" : "docker", ...driver },
    env: named(env),
    scheduler: scheduler && {
      ...scheduler,
      triggers: scheduler.triggers?.map((trigger) => ({ ...trigger, kind: kindOf(trigger) })),
    },
  };
}
