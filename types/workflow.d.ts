// The globals of a native workflow. Begin a file with: /// <reference types="agent-compose/workflow" />

type Json = null | boolean | number | string | Json[] | { [key: string]: Json };

interface CallOptions {
  /** A stable name, used once in its branch. */
  key?: string;
  label?: string;
  phase?: string;
  /** For one attempt. Waiting for a slot does not count. */
  timeoutMs?: number;
}

interface AgentOptions extends CallOptions {
  /** A JSON Schema. The call then resolves to the parsed, validated reply. */
  schema?: object;
  provider?: string;
  model?: string;
  effort?: "minimal" | "low" | "medium" | "high" | "xhigh" | "max";
  permissions?: "read-only" | "workspace-write" | "full";
  /** Gives the call a private checkout of HEAD. Its changes come back as a branch. */
  isolation?: "worktree";
  agentType?: string;
  retries?: number;
  idleTimeoutMs?: number;
}

interface ShellOptions extends CallOptions {
  cwd?: string;
  env?: Record<string, string>;
  stdin?: string;
  idleTimeoutMs?: number;
  maxOutputBytes?: number;
  rejectOnFailure?: boolean;
}

interface ShellResult {
  stdout: string;
  stderr: string;
  /** Both streams, in the order in which they came. */
  output: string;
  exitCode: number;
  success: boolean;
  stdoutTruncated?: true;
  stderrTruncated?: true;
  outputTruncated?: true;
}

interface ToolCall {
  definition: string;
  args: unknown;
  id?: string;
  label?: string;
  timeoutMs?: number;
}

interface LoopRound {
  loopId: string;
  label: string;
  roundIndex: number;
  roundNumber: number;
  signal: { aborted: boolean };
  agent: typeof agent;
  shell: typeof shell;
  tool: typeof tool;
  workflow: typeof workflow;
  log: typeof log;
  sleep(ms: number): Promise<void>;
  agentId(suffix?: string): string;
  toolId(suffix?: string): string;
}

interface Loop<State, Mode> {
  label: string;
  initialState: State;
  options: { maxRounds: number; timeoutMs?: number } & Mode;
  run(state: State, round: LoopRound): Awaitable<{ done: boolean; nextState: State }>;
}

interface Settled {
  ok: boolean;
  status: "succeeded" | "failed" | "timed_out" | "cancelled" | "max_rounds";
  error?: { name: string; message: string; code?: string };
}

type Awaitable<T> = T | Promise<T>;
type Stage<Previous, Item, Next> = (previous: Previous, item: Item, index: number) => Awaitable<Next>;

declare function agent<Reply = Json>(prompt: string, options: AgentOptions & { schema: object }): Promise<Reply>;
declare function agent(prompt: string, options?: AgentOptions): Promise<string>;

/** A branch that throws gives `null`, and is counted in the run's `failedCount`. */
declare function parallel<T>(branches: (() => Awaitable<T>)[]): Promise<(T | null)[]>;

/** Each item goes through the stages at its own pace. One whose stage throws gives `null`. */
declare function pipeline<I, A>(items: I[], a: Stage<I, I, A>): Promise<(A | null)[]>;
declare function pipeline<I, A, B>(items: I[], a: Stage<I, I, A>, b: Stage<A, I, B>): Promise<(B | null)[]>;
declare function pipeline<I, A, B, C>(
  items: I[],
  a: Stage<I, I, A>,
  b: Stage<A, I, B>,
  c: Stage<B, I, C>,
): Promise<(C | null)[]>;
declare function pipeline<I>(items: I[], ...stages: Stage<never, I, unknown>[]): Promise<unknown[]>;

declare function loop<State>(loop: Loop<State, { failureMode?: "throw" }>): Promise<State>;
declare function loop<State>(
  loop: Loop<State, { failureMode: "settled" }>,
): Promise<Settled & { finalState: State; roundsCompleted: number }>;

declare function tool<Output = Json>(call: ToolCall & { failureMode?: "throw" }): Promise<Output>;
declare function tool<Output = Json>(
  call: ToolCall & { failureMode: "settled" },
): Promise<Settled & { value?: Output }>;

/** Text runs in bash. An array runs with no shell, and so needs no quoting. */
declare function shell(command: string | string[], options?: ShellOptions): Promise<ShellResult>;

declare function approve<const Choice extends string>(
  question: string,
  options: CallOptions & { choices: Choice[]; default?: NoInfer<Choice> },
): Promise<Choice>;
declare function approve(question: string, options?: CallOptions & { default?: boolean }): Promise<boolean>;

declare function workflow<Result = Json>(
  child: string | { script: string } | { scriptPath: string },
  args?: unknown,
): Promise<Result>;

declare function phase(title: string): void;
declare function phase<T>(title: string, body: () => Awaitable<T>): Promise<T>;
declare function log(...values: unknown[]): void;

declare const args: unknown;
declare const cwd: string;
declare const budget: { total: number | null; spent(): number; remaining(): number };
