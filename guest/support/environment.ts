/** The variables by which a sandbox tells the engine where it is. On the host none is set. */
export const SANDBOX_ENV = {
  sandboxId: "SANDBOX_ID",
  jobId: "AGENT_COMPOSE_JOB_ID",
  /** The agent's runs, shared by all its sandboxes. */
  runsDir: "AGENT_COMPOSE_RUNS_DIR",
  /** Where live engines listen, when that cannot be their run's folder. */
  socketsDir: "AGENT_COMPOSE_SOCKETS_DIR",
  /** A file made here, named by a run's id, tells the supervisor that its command started that run. */
  noticesDir: "AGENT_COMPOSE_NOTICES_DIR",
  /** Touched by the supervisor for as long as it holds a model request because the daemon is away. */
  holdingFile: "AGENT_COMPOSE_HOLDING_FILE",
  /** Set where the sandbox is a container, and so a boundary. */
  isolated: "AGENT_COMPOSE_ISOLATED",
  /** A `Provenance` as JSON, where the agent has a workspace. */
  provenance: "AGENT_COMPOSE_PROVENANCE",
  /** Sends every agent call to `mock`. */
  mock: "AGENT_COMPOSE_MOCK",
  /** The supervisor's relay to the gateway, and the placeholder that it takes for a key. */
  gatewayUrl: "AGENT_COMPOSE_GATEWAY_URL",
  token: "AGENT_COMPOSE_SANDBOX_TOKEN",
  /** A JSON list of the values to mask. */
  secrets: "AGENT_COMPOSE_SECRETS",
  /** The providers that log in by themselves instead of using the gateway, with commas between. */
  passthrough: "AGENT_COMPOSE_PASSTHROUGH",
  /** Their real keys and endpoints, as a JSON object. */
  passedCredentials: "AGENT_COMPOSE_PASSED_CREDENTIALS",
  /** The compose file's `providers`, as JSON. */
  providers: "AGENT_COMPOSE_PROVIDER_SETTINGS",
  /** The protocols that the gateway has a key or an endpoint for, each with its service's origin, as JSON. */
  services: "AGENT_COMPOSE_MODEL_SERVICES",
  /** The compose file's `prices`, as JSON. */
  prices: "AGENT_COMPOSE_PRICES",
  /** The agent's skills, a folder each, to be copied into `HOME`. */
  skillsDir: "AGENT_COMPOSE_SKILLS_DIR",
} as const;

/** Below the state root. */
export const SYSTEM_PROMPT_FILE = "agents/system-prompts/system-prompt.txt";
/** Below the state root: the project's agents, as profiles for a WorkflowSpec. */
export const PROFILES_FILE = "agents/profiles.json";

/** A variable's value. Blank counts as unset. */
export function setting(name: string): string | undefined {
  return process.env[name]?.trim() || undefined;
}
