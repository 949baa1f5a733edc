import type { Activity, CallResult, Permissions, Usage } from "../journal/events.js";
import type { JsonObject } from "../support/json.js";
import type { ProgramSettings } from "./settings.js";

/** One attempt at an agent call. It is plain data, so that it can be run on another machine. */
export interface AgentRequest {
  provider: string;
  prompt: string;
  systemPrompt: string;
  model?: string;
  effort?: string;
  schema?: JsonObject;
  permissions: Permissions;
  /** A role's limits, in Claude Code's names for tools. Other programs are held by `permissions` alone. */
  roleTools?: { only?: string[]; never?: string[] };
  /** The folder that the agent works in. */
  cwd: string;
  /** The call's own folder, for raw output and for files that the provider is handed. */
  dir: string;
  /** Counts from 1. */
  attempt: number;
  label?: string;
  /** Its `agentType`. */
  role?: string;
  /** For a remote executor: the attempt's id, the same when a resume picks it up. */
  ticket?: string;
  /** For a remote executor: the call is isolated, and its changes are to come back as this branch. */
  branch?: string;
  timeoutMs?: number;
  idleTimeoutMs?: number;
  maxReplyBytes: number;
  /** What `providers` says of its program. */
  program?: ProgramSettings;
  /** The provider's session to go on with, from an attempt that was `continuable`. */
  continues?: string;
  /** Where the agent's MCP servers are listed, if it has any. The file is read where the call runs. */
  mcpFile?: string;
  passEnv?: string[];
  redactEnv?: string[];
  mockReply?: MockReply;
}

/** What `mock` is to do in place of making up an answer. */
export type MockReply = {
  text?: string;
  failure?: { code: FailureCode; message: string };
  delayMs?: number;
  /** Reported as if they had been used. */
  tokens?: number;
  tools?: number;
  /** Written below the call's folder. */
  files?: Record<string, string>;
};

/** The class of a failure decides what the engine does next: see `docs/providers.md`. */
export type FailureCode =
  "auth" | "missing-program" | "unknown-model" | "rate-limit" | "quota" | "cut-off" | "timeout" | "too-large" | "crash";

export interface ProviderFailure {
  code: FailureCode;
  message: string;
  /** When the provider says that it will answer again, in epoch milliseconds. */
  retryAt?: number;
}

export interface AttemptFacts {
  sessionId?: string;
  /** It failed after doing work that its session still holds. */
  continuable?: boolean;
  /** Each names a setting that the provider lacks, and what was done instead. */
  warnings?: string[];
  changes?: CallResult["changes"];
}

export type Attempt = AttemptFacts & ({ text: string; failure?: undefined } | { failure: ProviderFailure });

export interface AttemptHooks {
  signal: AbortSignal;
  onActivity(activity: Activity): void;
  onUsage(usage: Usage): void;
}
