// The globals of an Open Dynamic Workflow script, shared agent or tool.

type OdwJson = null | boolean | number | string | OdwJson[] | { [key: string]: OdwJson };
type OdwValues = Record<string, OdwJson>;
type OdwError = { name: string; message: string; code?: string; cause?: OdwError };
type OdwTimes = { startedAt: string; finishedAt: string; durationMs: number };
type OdwSettled = OdwTimes & { status: "succeeded" | "failed" | "timed_out" | "cancelled"; error?: OdwError };
type OdwFailureMode = "throw" | "settled";

interface OdwAgentCall {
  prompt: string;
  id?: string;
  label?: string;
  provider?: string;
  model?: string | null;
  thinkingEffort?: "off" | "minimal" | "low" | "medium" | "high" | "xhigh";
  schema?: object;
  structuredOutput?: { transport: "auto" | "prompt" | "validate-only" };
  permissions?: { mode: "dangerously-full-access" };
  retry?:
    | false
    | {
        maxAttempts?: number;
        delayMs?: number;
        backoff?: "exponential" | "fixed";
        maxDelayMs?: number;
        jitter?: boolean;
        disableDelay?: boolean;
      };
  timeoutMs?: number;
  cwd?: string;
  metadata?: OdwValues;
}

type OdwEnvelope<T = OdwJson> = { id: string; provider: string; model?: string; durationMs: number } & (
  | { ok: true; status: "succeeded"; text: string; json?: T }
  | { ok: false; status: "failed" | "timed_out" | "cancelled" | "skipped"; error: OdwError }
);

interface OdwStepContext {
  agent: typeof agent;
  log: typeof log;
  signal: AbortSignal;
  sleep(ms: number): Promise<void>;
  agentId(suffix?: string): string;
}

interface OdwStage {
  name: string;
  run(
    input: never,
    ctx: OdwStepContext & { pipelineId: string; itemIndex: number; stageIndex: number; stageName: string },
  ): unknown;
  concurrency?: number;
  timeoutMs?: number;
}

interface OdwRound extends OdwStepContext {
  loopId: string;
  roundIndex: number;
  roundNumber: number;
  workflow: typeof workflow;
  tool: typeof tool;
  toolId(suffix?: string): string;
}

declare function agent<T = OdwJson>(
  call: OdwAgentCall | { definition: string; [variable: string]: unknown },
): Promise<OdwEnvelope<T>>;
declare function parallel<T extends (() => unknown)[] | Record<string, () => unknown>>(
  tasks: T,
): Promise<{ [K in keyof T]: T[K] extends () => infer R ? Awaited<R> : never }>;
declare function pipeline<T = OdwJson>(
  items: unknown[],
  stages: OdwStage[],
  options?: {
    strategy?: "item-streaming" | "stage-barrier";
    concurrency?: number;
    stageConcurrency?: Record<string, number>;
    preserveOrder?: boolean;
    failFast?: boolean;
    label?: string;
  },
): Promise<(OdwSettled & { itemIndex: number; value?: T; failedStage?: string; stages: object[] })[]>;
declare function loop<State, Result = State>(input: {
  label: string;
  initialState: State;
  options: { maxRounds: number; failureMode?: OdwFailureMode; timeoutMs?: number };
  run(state: State, ctx: OdwRound): { done: boolean; nextState: State } | Promise<{ done: boolean; nextState: State }>;
}): Promise<Result>;
declare function tool<T = OdwValues>(call: {
  definition: string;
  args: unknown;
  id?: string;
  label?: string;
  timeoutMs?: number;
  failureMode?: OdwFailureMode;
}): Promise<T>;
declare function workflow<T = OdwJson>(call: {
  name: string;
  args?: object;
  failureMode?: OdwFailureMode;
  timeoutMs?: number;
  concurrency?: number;
}): Promise<T>;
declare function phase(name: string): void;
declare function log(message: string, data?: unknown): void;

declare const args: Readonly<OdwValues>;
declare const cwd: string;
declare const runId: string;
declare const artifactsDir: string;
declare const signal: AbortSignal;
declare const context: {
  get<T = OdwJson>(path: string): T | undefined;
  has(path: string): boolean;
  set(path: string, value: unknown): void;
  delete(path: string): boolean;
  merge(path: string, value: object): void;
  append(path: string, value: unknown): void;
  snapshot(options?: { metadata?: boolean }): OdwValues;
  scope<T>(prefix: string, fn: () => T): Promise<Awaited<T>>;
};

declare function defineTool<T extends { id: string; description: string; inputSchema: object }>(definition: T): T;
declare function defineAgent<T extends { id: string }>(definition: T): T;
