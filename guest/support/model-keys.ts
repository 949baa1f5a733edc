/** The variables that hold a key for each model protocol. The first that is set counts. */
export const PROTOCOL_KEYS = {
  openai: ["LLM_API_KEY", "OPENAI_API_KEY", "CODEX_API_KEY"],
  anthropic: ["ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"],
  gemini: ["GEMINI_API_KEY", "GOOGLE_API_KEY"],
};

/** Every variable that holds a model key, those included that no gateway route takes. */
export const MODEL_KEYS = [
  ...Object.values(PROTOCOL_KEYS).flat(),
  "OPENROUTER_API_KEY",
  "AZURE_OPENAI_API_KEY",
  "CLAUDE_CODE_OAUTH_TOKEN",
  "COPILOT_GITHUB_TOKEN",
  "COPILOT_PROVIDER_API_KEY",
  "CURSOR_API_KEY",
];
