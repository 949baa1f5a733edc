import type { Activity, Permissions, Usage } from "../journal/events.js";
import type { FailureCode, ProviderFailure } from "../meter/failures.js";
import type { Account, Prices, Protocol } from "../meter/index.js";
import type { JsonObject } from "../support/json.js";
import type { Secrets } from "../support/secrets.js";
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
  timeoutMs?: number;
  idleTimeoutMs?: number;
  maxReplyBytes: number;
  /** What `providers` says of its program. */
  program?: ProgramSettings;
  /** The provider's session to go on with, from an attempt that was `continuable`. */
  continues?: string;
  /** Names the folder of its session, where that began in another run. By default `dir` does. */
  sessionKey?: string;
  billing?: Billing;
  /** Where the agent's MCP servers are listed, if it has any. The file is read where the call runs. */
  mcpFile?: string;
  allowEnv?: string[];
  passEnv?: string[];
  redactEnv?: string[];
  mockReply?: MockReply;
  keepsTrace?: boolean;
  /** The program gets these replies in the place of a model's. */
  recheck?: PackedTrace | Transcript;
}

/** The trace of one launch. See `trace/trace.ts`. */
export type PackedTrace = { protocol: Protocol; packed: string };

/** A program's own record of a launch: the model's replies and the tools' results, as its protocol has them. */
export type Transcript = { protocol: "openai" | "anthropic"; conversation: JsonObject[] };

/** Whom an attempt's requests are charged to, and how. */
export interface Billing {
  /** The first run of its chain of resumes. */
  run: string;
  workflow: string;
  prices?: Prices;
  /** For a worker, whose gateway keeps the run to it. */
  maxCost?: number;
  backOffMs: number;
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

export type { FailureCode, ProviderFailure };

export interface AttemptFacts {
  sessionId?: string;
  /** It failed after doing work that its session still holds. */
  continuable?: boolean;
  /** Each names a setting that the provider lacks, and what was done instead. */
  warnings?: string[];
  /** What its permissions kept it from doing, and what would allow that. */
  denied?: string[];
  /** The model said or did something in this attempt. */
  worked?: boolean;
  trace?: PackedTrace;
  /** The trace was made afterwards, so it holds only if no file changed during the call. */
  isFromTranscript?: boolean;
  whyNoTrace?: string;
  /** What a recheck found to differ. One that found nothing has the answer. */
  difference?: string;
}

export type Attempt = AttemptFacts & ({ text: string; failure?: undefined } | { failure: ProviderFailure });

export interface AttemptHooks {
  signal: AbortSignal;
  /** The run's own, where the attempt runs beside it. */
  secrets?: Secrets;
  onActivity(activity: Activity): void;
  onUsage(usage: Usage, model?: string): void;
  /** Holds a model request to the run's own cap. */
  admit?: Account["admit"];
}
