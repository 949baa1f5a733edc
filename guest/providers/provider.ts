import type { Activity, Permissions, Usage } from "../journal/events.js";
import type { JsonObject } from "../support/json.js";

/** One attempt at an agent call. It is plain data, so that it can be run on another machine. */
export interface AgentRequest {
  provider: string;
  prompt: string;
  systemPrompt: string;
  model?: string;
  effort?: string;
  schema?: JsonObject;
  permissions: Permissions;
  /** The folder that the agent works in. */
  cwd: string;
  /** The call's own folder, for raw output and for files that the provider is handed. */
  dir: string;
  /** Counts from 1. */
  attempt: number;
  timeoutMs?: number;
  idleTimeoutMs?: number;
  maxReplyBytes: number;
}

/** The class of a failure decides what the engine does next: see `docs/workflows.md`. */
export type FailureCode =
  "auth" | "missing-program" | "unknown-model" | "rate-limit" | "quota" | "cut-off" | "timeout" | "too-large" | "crash";

export interface ProviderFailure {
  code: FailureCode;
  message: string;
  /** When the provider says that it will answer again, in epoch milliseconds. */
  retryAt?: number;
}

export type ProviderEvent =
  | { type: "session"; id: string }
  /** The answer so far. The last one stands. */
  | { type: "text"; text: string }
  | { type: "activity"; activity: Activity }
  /** Tokens since the last such event. */
  | { type: "usage"; usage: Usage }
  | { type: "failure"; failure: ProviderFailure }
  /** The program's own word that it finished well. */
  | { type: "success" };

export type Attempt = { sessionId?: string } & ({ text: string; failure?: undefined } | { failure: ProviderFailure });

export interface AttemptHooks {
  signal: AbortSignal;
  onActivity(activity: Activity): void;
  onUsage(usage: Usage): void;
}

/** Where calls run. A failed attempt resolves; the promise rejects only when the run itself cannot go on. */
export interface Executor {
  run(request: AgentRequest, hooks: AttemptHooks): Promise<Attempt>;
}

export interface Launch {
  command: string;
  args: string[];
  /** Laid over the engine's own environment. */
  env?: Record<string, string>;
  stdin: string;
}

/** A coding-agent program: how to start it, and how to read what it prints. */
export interface Adapter {
  /** What to run to get the program. */
  install: string;
  /** The model that the environment asks for, for calls that name none. */
  defaultModel?(env: NodeJS.ProcessEnv): string | undefined;
  launch(request: AgentRequest, env: NodeJS.ProcessEnv): Launch;
  /** Makes the reader of one launch's lines of standard output. */
  parser(): (line: string) => ProviderEvent[];
}
