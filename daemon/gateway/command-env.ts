import type { Environment } from "../../guest/meter/index.js";
import { servicesOf } from "../../guest/meter/index.js";
import { adapterOf, credentialVariablesOf } from "../../guest/providers/index.js";
import { isObject, nameMatches, Secrets, sandboxVariables } from "../../guest/support/index.js";
import { isDaemonKey, withoutCredentials } from "../compose/credentials.js";
import type { Deployment } from "../compose/deployment.js";
import { agentOf, sandboxEnvOf } from "../compose/deployment.js";
import { passedThrough } from "../compose/exposure.js";
import type { Store } from "../store/store.js";
import { modelSettingOf } from "./models.js";

/** The values below a part of the compose file that are marked `secret`, less the keys that the daemon holds. */
function markedIn(part: unknown, name: string = ""): string[] {
  if (typeof part !== "object" || part === null || isDaemonKey(name)) return [];
  if (isObject(part) && part.secret === true && typeof part.value === "string") return [part.value];
  return Object.entries(part).flatMap(([key, child]) => markedIn(child, key));
}

/** The secrets that an agent's sandbox is given, with `env` laid over its own variables. */
function secretValuesOf(deployment: Deployment, agent: string, env: Environment = {}): string[] {
  const { redact_env: patterns = [] } = deployment.spec;
  const given = Object.entries(withoutCredentials({ ...sandboxEnvOf(deployment, agent), ...env }));
  const matching = given.flatMap(([name, value]) => (nameMatches(name, patterns) ? [value] : []));
  return [...markedIn(agentOf(deployment, agent)), ...matching];
}

/** The secrets among the project's `variables`. The daemon masks them, and no sandbox may be told them even for that. */
function projectSecretsOf({ spec: { variables = {}, redact_env: patterns = [] } }: Deployment): string[] {
  const matching = Object.entries(variables).flatMap(([name, { value }]) =>
    nameMatches(name, patterns) && !isDaemonKey(name) ? value : [],
  );
  return [...markedIn(variables), ...matching];
}

/** For what the daemon itself records of an agent's jobs. */
export function secretsOf(deployment: Deployment, agent: string, more: string[] = []): Secrets {
  return new Secrets([...projectSecretsOf(deployment), ...secretValuesOf(deployment, agent), ...more]);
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
  const passedKeys = passed.flatMap(([name, value]) => (isDaemonKey(name) ? [value] : []));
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
  const ofAgents = Object.keys(deployment.spec.agents).flatMap((agent) => secretValuesOf(deployment, agent));
  return new Secrets([...projectSecretsOf(deployment), ...ofAgents]);
}
