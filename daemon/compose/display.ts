import { isKey, nameMatches } from "../../guest/support/index.js";
import type { McpServerSpec } from "./equipment.js";
import type { AgentSpec, ComposeSpec, EnvSpec } from "./schema.js";
import type { ServiceSpec } from "./services.js";
import { kindOf } from "./triggers.js";

const MASK = "********";

const withoutPasswords = (text: string): string => text.replace(/(:\/\/[^\s/:]*:)[^\s/]*(?=@)/g, `$1${MASK}`);

const shownValue = (name: string, value: string, patterns: string[]): string =>
  isKey(name) || nameMatches(name, patterns) ? MASK : withoutPasswords(value);

function masked(env: EnvSpec | undefined, patterns: string[] = []): EnvSpec | undefined {
  const entries = Object.entries(env ?? {}).map(([name, one]) => [
    name,
    { ...one, value: one.secret ? MASK : shownValue(name, one.value, patterns) },
  ]);
  return env && Object.fromEntries(entries);
}

const SECRET_KEYS = ["username", "password", "token", "signature_secret", "signing_key", "private_key"];

function mapValues<T>(map: Record<string, T> | undefined, change: (value: T) => T): Record<string, T> | undefined {
  return map && Object.fromEntries(Object.entries(map).map(([name, value]) => [name, change(value)]));
}

/** A source or a webhook, without what it logs in with. */
function withoutLogin<T extends object>(given: T): T {
  const entries = Object.entries(given).map(([key, value]) => {
    if (key === "url") return [key, value && withoutPasswords(value.replace(/(?<=^https?:\/\/)[^/]*(?=@)/i, MASK))];
    if (key === "app") return [key, value && withoutLogin(value)];
    if (key === "repositories") return [key, value?.map(withoutLogin)];
    return [key, value && SECRET_KEYS.includes(key) ? MASK : value];
  });
  return Object.fromEntries(entries) as T;
}

/** The project as a compose file, with its defaults spelled out and its secrets masked. */
export function asComposeFile(spec: ComposeSpec): ComposeSpec {
  const patterns = spec.redact_env ?? [];
  const server = (one: McpServerSpec): McpServerSpec => ({
    ...withoutLogin(one),
    env: masked(one.env, patterns),
    headers: masked(one.headers, [...patterns, "authorization"]),
  });
  const service = ({ environment, ...one }: ServiceSpec): ServiceSpec => {
    const entries = Object.entries(environment ?? {}).map(([name, value]) => [name, shownValue(name, value, patterns)]);
    return { ...one, environment: environment && Object.fromEntries(entries) };
  };
  const agent = (one: AgentSpec): AgentSpec => ({
    ...one,
    env: masked(one.env, patterns),
    workspace: one.workspace && withoutLogin(one.workspace),
    publish: one.publish && withoutLogin(one.publish),
    mcp_servers: one.mcp_servers?.map(server),
    services: mapValues(one.services, service),
    skills: one.skills?.map(withoutLogin),
  });
  return {
    ...spec,
    variables: masked(spec.variables, patterns),
    workspaces: mapValues(spec.workspaces, withoutLogin),
    mcp_servers: mapValues(spec.mcp_servers, server),
    webhooks: mapValues(spec.webhooks, withoutLogin),
    // A chat service's address is all that it takes to post there.
    notify: spec.notify?.map((one) => ({ ...withoutLogin(one), url: `${new URL(one.url).origin}/${MASK}` })),
    agents: mapValues(spec.agents, agent) ?? {},
  };
}

/** A map as a list sorted by its keys, each of which goes under `field`. */
function named<T extends object>(map: Record<string, T> | undefined, field: string = "name"): T[] | undefined {
  return (
    map &&
    Object.keys(map)
      .sort()
      .map((key) => ({ [field]: key, ...(map[key] as T) }))
  );
}

/** The same for programs: maps become arrays, sorted by name. */
export function asConfigJson(given: ComposeSpec): object {
  const spec = asComposeFile(given);
  return {
    ...spec,
    providers: named(spec.providers),
    variables: named(spec.variables),
    workspaces: named(spec.workspaces, "key"),
    volumes: named(spec.volumes, "key"),
    mcp_servers: named(spec.mcp_servers)?.map(serverJson),
    webhooks: named(spec.webhooks),
    agents: named(spec.agents)?.map(agentJson),
  };
}

function serverJson(server: McpServerSpec): object {
  return { ...server, env: named(server.env), headers: named(server.headers) };
}

function agentJson({ env, driver, scheduler, ...agent }: AgentSpec): object {
  return {
    ...agent,
    driver: { name: driver.local ? "local" : "docker", ...driver },
    env: named(env),
    services: named(agent.services),
    mcp_servers: agent.mcp_servers?.map(serverJson),
    scheduler: scheduler && {
      ...scheduler,
      triggers: scheduler.triggers?.map((trigger) => ({ ...trigger, kind: kindOf(trigger) })),
    },
  };
}
