import { SERVICE_KEYS } from "./model-services.js";

/** The variables that hold a key for each model protocol. The first that is set counts. */
export const PROTOCOL_KEYS = {
  openai: ["LLM_API_KEY", "OPENAI_API_KEY", "CODEX_API_KEY"],
  anthropic: ["ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"],
  gemini: ["GEMINI_API_KEY", "GOOGLE_API_KEY"],
};

/** The keys that the daemon holds: those of the gateway, and the logins that can be passed through. */
export const DAEMON_KEYS = [
  ...Object.values(PROTOCOL_KEYS).flat(),
  "OPENROUTER_API_KEY",
  "AZURE_OPENAI_API_KEY",
  "CLAUDE_CODE_OAUTH_TOKEN",
  "COPILOT_GITHUB_TOKEN",
  "COPILOT_PROVIDER_API_KEY",
  "CURSOR_API_KEY",
];

export const FORGE_TOKENS = [
  ...["GH_TOKEN", "GITHUB_TOKEN", "GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN", "GH_PAT", "GITHUB_PAT"],
  ...["GITHUB_PERSONAL_ACCESS_TOKEN", "CODEX_GITHUB_PERSONAL_ACCESS_TOKEN"],
  ...["GITLAB_TOKEN", "GL_TOKEN", "GITLAB_ACCESS_TOKEN", "GITLAB_PRIVATE_TOKEN", "GITLAB_PERSONAL_ACCESS_TOKEN"],
  // GitLab's CI puts a job's token into all four.
  ...["CI_JOB_TOKEN", "CI_REPOSITORY_URL", "CI_REGISTRY_PASSWORD", "CI_DEPENDENCY_PROXY_PASSWORD"],
  ...["GITEA_TOKEN", "GITEA_SERVER_TOKEN", "FORGEJO_TOKEN"],
];

/** Logins that one program reads, and that are its own only on the host. */
export const PROGRAM_KEYS = {
  claude: [
    "ANTHROPIC_FOUNDRY_API_KEY",
    "ANTHROPIC_FOUNDRY_AUTH_TOKEN",
    "ANTHROPIC_IDENTITY_TOKEN",
    "CLAUDE_CODE_OAUTH_REFRESH_TOKEN",
  ],
  codex: ["CODEX_ACCESS_TOKEN"],
  copilot: ["COPILOT_PROVIDER_BEARER_TOKEN"],
};

/** Every variable that a supported program reads a model service's key from. */
export const MODEL_KEYS = [
  ...new Set([...DAEMON_KEYS, ...Object.values(PROGRAM_KEYS).flat(), ...[...SERVICE_KEYS.values()].flat()]),
].filter((name) => !FORGE_TOKENS.includes(name));

const KEYS = new Set([...MODEL_KEYS, ...FORGE_TOKENS]);

/** Whether a variable holds a model key or a forge token. */
export const isKey = (name: string): boolean => KEYS.has(name);
