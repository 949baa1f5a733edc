export { SANDBOX_REMEDY, sandboxTrouble } from "./adapters/codex-sandbox.js";
export { MCP_FILE } from "./mcp.js";
export { payerHeaders } from "./metering.js";
export { mockAttempt } from "./mock/mock.js";
export { canRun, type NeededProgram, programsOf } from "./programs.js";
export type { AgentRequest, Attempt, AttemptHooks, Billing } from "./provider.js";
export {
  ADAPTERS,
  adapterOf,
  commandOf,
  credentialVariablesOf,
  DEFAULT_PROVIDER,
  MOCK,
  providerNamed,
  type ResolvedProvider,
  resolveProvider,
  unknownModelsOf,
} from "./registry.js";
export { EFFORTS, type ProgramSettings, type ProviderSettings } from "./settings.js";
export { type TranscriptEntry, transcriptOf } from "./transcript.js";
