import { DEFAULT_PROVIDER } from "../../guest/providers/index.js";
import { didYouMean, MODEL_KEYS, UserError } from "../../guest/support/index.js";
import type { AgentProfile, RunOptions } from "../../guest/workflow/index.js";
import { agentsFor } from "./repositories.js";
import type { AgentSpec, ComposeSpec, EnvSpec, Project, SchedulerSpec } from "./schema.js";
import type { Trigger } from "./triggers.js";

/** What `up` found out beside the file. */
export interface Settings {
  /** Replaces every agent's own. */
  driver?: "docker" | "local";
  dockerHost?: string;
  defaultImage?: string;
  defaultModel?: string;
  timeLimits?: Record<string, string>;
  /** These variables stand for the `proxies` of Docker's client settings. */
  proxies?: Record<string, string>;
}

/** An image that lacks only `providers` still runs the engine on its own Node. */
export type GuestNeed = "node" | "providers";

/** One revision of a project. */
export interface Definition extends Project {
  settings: Settings;
  /** By agent. */
  triggers: Record<string, Trigger[]>;
  /** By agent: the folder that holds its skills, named by their content. */
  skills: Record<string, string>;
  /** By agent: what its image lacks, and takes from the guest image. */
  guestNeeds?: Record<string, GuestNeed>;
}

export interface Deployment extends Definition {
  name: string;
  revision: number;
  hash: string;
  removed: boolean;
}

export function agentOf({ spec }: Pick<Definition, "spec">, name: string): AgentSpec {
  const agent = Object.hasOwn(spec.agents, name) ? spec.agents[name] : undefined;
  if (agent) return agent;
  const [first] = agentsFor(spec, name);
  if (first) throw new UserError(`${name} has a list of repositories: name one with it, as in ${first}`);
  throw new UserError(`${spec.name} has no agent "${name}".${didYouMean(name, Object.keys(spec.agents))}`);
}

/** Returns the deployment with other settings for one agent. */
export function withAgent(deployment: Deployment, name: string, agent: AgentSpec): Deployment {
  return { ...deployment, spec: { ...deployment.spec, agents: { ...deployment.spec.agents, [name]: agent } } };
}

export function schedulersOf({ spec }: Definition): [agent: string, scheduler: SchedulerSpec][] {
  return Object.entries(spec.agents).flatMap(([name, { scheduler }]) => (scheduler ? [[name, scheduler]] : []));
}

/** Whether its triggers fire. */
export function isArmed(deployment: Definition, agent: string): boolean {
  const { enabled, scheduler } = agentOf(deployment, agent);
  return enabled && scheduler?.enabled === true;
}

/** The project's variables under the agent's own, model keys included. */
export function declaredEnvOf({ spec }: Definition, agent: string): Record<string, string> {
  const merged = { ...spec.variables, ...spec.agents[agent]?.env };
  return Object.fromEntries(Object.entries(merged).map(([name, { value }]) => [name, value]));
}

/** Those that may enter its sandboxes. The project's secrets and model keys stay out, unless the agent sets them too. */
export function sandboxEnvOf(deployment: Deployment, agent: string): Record<string, string> {
  const { variables = {}, agents } = deployment.spec;
  const mayEnter = (name: string): boolean =>
    Object.hasOwn(agents[agent]?.env ?? {}, name) || !(variables[name]?.secret || MODEL_KEYS.includes(name));
  return Object.fromEntries(Object.entries(declaredEnvOf(deployment, agent)).filter(([name]) => mayEnter(name)));
}

/** An agent's MCP servers, as the providers in its sandbox read them. */
export function mcpConfigOf({ mcp_servers = [] }: AgentSpec): object {
  const values = (env: EnvSpec | undefined): object | undefined =>
    env && Object.fromEntries(Object.entries(env).map(([name, { value }]) => [name, value]));
  const servers = mcp_servers.map(({ name, env, headers, ...server }) => [
    name,
    { ...server, env: values(env), headers: values(headers) },
  ]);
  return { mcp_servers: Object.fromEntries(servers) };
}

/** The agent's model is a name of the agent's provider, and means nothing to another. */
export function withAgentDefaults(agent: AgentSpec, options: RunOptions): RunOptions {
  const provider = options.provider ?? agent.provider;
  const isOwn = (provider ?? DEFAULT_PROVIDER) === (agent.provider ?? DEFAULT_PROVIDER);
  return { ...options, provider, model: options.model ?? ((isOwn && agent.model) || undefined) };
}

/** A project's agents, as the profiles that a WorkflowSpec may name. */
export function profilesOf({ agents }: ComposeSpec): Record<string, AgentProfile> {
  const profileOf = (agent: AgentSpec): AgentProfile => ({
    description: agent.description,
    provider: agent.provider ?? (agent.model ? DEFAULT_PROVIDER : undefined),
    model: agent.model || undefined,
    systemPrompt: agent.system_prompt ?? "",
    schema: agent.output_schema,
  });
  return Object.fromEntries(
    Object.entries(agents).flatMap(([name, agent]) => (agent.enabled ? [[name, profileOf(agent)]] : [])),
  );
}
