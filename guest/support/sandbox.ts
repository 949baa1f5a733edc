// A sandbox tells its programs about itself through environment variables. This file alone knows their names and
// forms. A program reads them once, as it starts, and passes each part what it needs.

export interface SetUpCommand {
  command: string;
  /** Globs for the files that it depends on. */
  inputs?: string[];
}

/** Where a sandbox's workspace came from. */
export interface WorkspaceSource {
  /** The source's folder, from the workspace. */
  target: string;
  /** Commits and trees that the daemon's mirror has. */
  known?: string[];
  /** The folder that holds what set-up made, at the workspace's own path. */
  setUp?: string;
  setUpCommand?: SetUpCommand;
  /** A tree of the files that `include` names. */
  included?: string;
  /** This changes with the image, and with the set-up's command and inputs. */
  environment?: string;
  /** The folder of the agent's pool of checkouts for worktrees, if the sandbox may use one. */
  pool?: string;
  /** Tracked files that no checkout gets, since they hold the project's keys. */
  withheld?: string[];
  /** It is a stranger's code, with no container around it. So no agent may do more than read. */
  onlyReads?: boolean;
  /** Other jobs work in it too. */
  isShared?: boolean;
  /** It is the user's own folder, which nothing may restore. */
  isMounted?: boolean;
}

/** On the host, every field is absent. */
export interface SandboxSettings {
  id?: string;
  jobId?: string;
  /** The agent's runs are here, shared by all its sandboxes. */
  runsDir?: string;
  /** Live engines listen here when they cannot in their run's folder. */
  socketsDir?: string;
  /** A file made here, named by a run's id, tells the supervisor that its command started that run. */
  noticesDir?: string;
  /** The supervisor touches this file for as long as it holds a model request because the daemon is away. */
  holdingFile?: string;
  /** The agent's skills are here, a folder each, to be copied into `HOME`. */
  skillsDir?: string;
  /** This changes whenever the sandbox's `services` start afresh, with none of their data. It is absent if there are none. */
  servicesId?: string;
  isContainer?: boolean;
  /** Every agent call goes to `mock`. */
  isRehearsal?: boolean;
  /** The scheduler's `allow_failures`. */
  allowFailures?: string;
  source?: WorkspaceSource;
  /** The supervisor's relay to the gateway, and the placeholder that it takes for a key. */
  gatewayUrl?: string;
  token?: string;
  /** The values to mask. */
  secrets?: string[];
  /** The providers that log in by themselves instead of using the gateway, and their real keys and endpoints. */
  passthrough?: string[];
  passedCredentials?: Record<string, string>;
  /** The compose file's `providers` and `prices`. */
  providers?: Record<string, object>;
  prices?: Record<string, { input: number; output: number }>;
  /** The origin of each model service that the gateway has a key or an endpoint for, by its protocol. */
  services?: Record<string, string | undefined>;
}

interface Form {
  write(value: never): string;
  read(text: string): unknown;
}

const TEXT: Form = { write: String, read: String };
const FLAG: Form = { write: () => "1", read: () => true };
const WORDS: Form = { write: (words: string[]) => words.join(","), read: (text) => text.split(",") };
const JSON_TEXT: Form = { write: JSON.stringify, read: JSON.parse };

const VARIABLES: Record<keyof SandboxSettings, [name: string, form: Form]> = {
  id: ["SANDBOX_ID", TEXT],
  jobId: ["AGENT_COMPOSE_JOB_ID", TEXT],
  runsDir: ["AGENT_COMPOSE_RUNS_DIR", TEXT],
  socketsDir: ["AGENT_COMPOSE_SOCKETS_DIR", TEXT],
  noticesDir: ["AGENT_COMPOSE_NOTICES_DIR", TEXT],
  holdingFile: ["AGENT_COMPOSE_HOLDING_FILE", TEXT],
  skillsDir: ["AGENT_COMPOSE_SKILLS_DIR", TEXT],
  servicesId: ["AGENT_COMPOSE_SERVICES_ID", TEXT],
  isContainer: ["AGENT_COMPOSE_ISOLATED", FLAG],
  isRehearsal: ["AGENT_COMPOSE_MOCK", FLAG],
  allowFailures: ["AGENT_COMPOSE_ALLOW_FAILURES", TEXT],
  source: ["AGENT_COMPOSE_PROVENANCE", JSON_TEXT],
  gatewayUrl: ["AGENT_COMPOSE_GATEWAY_URL", TEXT],
  token: ["AGENT_COMPOSE_SANDBOX_TOKEN", TEXT],
  secrets: ["AGENT_COMPOSE_SECRETS", JSON_TEXT],
  passthrough: ["AGENT_COMPOSE_PASSTHROUGH", WORDS],
  passedCredentials: ["AGENT_COMPOSE_PASSED_CREDENTIALS", JSON_TEXT],
  providers: ["AGENT_COMPOSE_PROVIDER_SETTINGS", JSON_TEXT],
  prices: ["AGENT_COMPOSE_PRICES", JSON_TEXT],
  services: ["AGENT_COMPOSE_MODEL_SERVICES", JSON_TEXT],
};

/** These variables hold the values of other variables. */
export const SECRET_LIST_VARIABLES = [VARIABLES.secrets[0], VARIABLES.passedCredentials[0]];

export function readSandbox(env: Record<string, string | undefined> = process.env): SandboxSettings {
  const settings: Record<string, unknown> = {};
  for (const [field, [name, form]] of Object.entries(VARIABLES)) {
    const text = env[name]?.trim();
    if (text) settings[field] = form.read(text);
  }
  return settings;
}

/** Returns the variables that `readSandbox` turns back into `settings`. A false or empty setting gets none. */
export function sandboxVariables(settings: SandboxSettings): Record<string, string> {
  return Object.fromEntries(
    Object.entries(settings).flatMap(([field, value]) => {
      const [name, form] = VARIABLES[field as keyof SandboxSettings];
      return value && value.length !== 0 ? [[name, form.write(value as never)]] : [];
    }),
  );
}
