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
  /** Sends every agent call to `mock`. */
  mock: "AGENT_COMPOSE_MOCK",
} as const;

/** Below the state root. */
export const SYSTEM_PROMPT_FILE = "agents/system-prompts/system-prompt.txt";

/** A variable's value. Blank counts as unset. */
export function setting(name: string): string | undefined {
  return process.env[name]?.trim() || undefined;
}
