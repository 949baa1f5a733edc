import type { Environment } from "../../guest/meter/index.js";
import { servicesOf } from "../../guest/meter/index.js";
import { adapterOf, credentialVariablesOf } from "../../guest/providers/index.js";
import { isObject, nameMatches, Secrets, sandboxVariables } from "../../guest/support/index.js";
import { isModelKey, withoutCredentials } from "../compose/credentials.js";
import type { Deployment } from "../compose/deployment.js";
import { agentOf, declaredEnvOf } from "../compose/deployment.js";
import { passedThrough } from "../compose/exposure.js";
import type { Store } from "../store/store.js";
import { modelSettingOf } from "./models.js";

/** The values below a part of the compose file that are marked `secret`, less model keys. */
function markedIn(part: unknown, name: string = ""): string[] {
  if (typeof part !== "object" || part === null || isModelKey(name)) return [];
  if (isObject(part) && part.secret === true && typeof part.value === "string") return [part.value];
  return Object.entries(part).flatMap(([key, child]) => markedIn(child, key));
}

/** The secrets that an agent's sandbox is given, with `env` laid over its own variables. */
function secretValuesOf(deployment: Deployment, agent: string, env: Environment = {}): string[] {
  const { variables, redact_env: patterns = [] } = deployment.spec;
  const given = Object.entries(withoutCredentials({ ...declaredEnvOf(deployment, agent), ...env }));
  const matching = given.flatMap(([name, value]) => (nameMatches(name, patterns) ? [value] : []));
  return [...markedIn(variables), ...markedIn(agentOf(deployment, agent)), ...matching];
}

/** For what the daemon itself records of an agent's jobs. */
export function secretsOf(deployment: Deployment, agent: string, more: string[] = []): Secrets {
  return new Secrets([...secretValuesOf(deployment, agent), ...more]);
}

/** What a command in an agent's sandbox is told of providers and secrets. `env` is the command's own. */
export function accessEnvOf(
  store: Store,
  deployment: Deployment,
  agent: string,
  env?: Environment,
  moreSecrets: string[] = [],
): Record<string, string> {
  const { spec } = deployment;
  const { upstreamOf, env: held } = modelSettingOf(store, deployment.name, agent);
  const variables = passedThrough(spec, agentOf(deployment, agent)).map(adapterOf).flatMap(credentialVariablesOf);
  const passed = variables.flatMap((name) => (held[name] ? [[name, held[name]] as const] : []));
  const passedKeys = passed.flatMap(([name, value]) => (isModelKey(name) ? [value] : []));
  const secrets = [...secretValuesOf(deployment, agent, env), ...passedKeys, ...moreSecrets];

  return {
    ...(held.LLM_API_PROTOCOL && { LLM_API_PROTOCOL: held.LLM_API_PROTOCOL }),
    ...sandboxVariables({
      providers: spec.providers,
      prices: spec.prices,
      secrets,
      passedCredentials: passed.length > 0 ? Object.fromEntries(passed) : undefined,
      services: servicesOf(upstreamOf),
    }),
  };
}

/** For what belongs to no one agent, as an event does. */
export function secretsOfProject(deployment: Deployment): Secrets {
  return new Secrets(Object.keys(deployment.spec.agents).flatMap((agent) => secretValuesOf(deployment, agent)));
}
