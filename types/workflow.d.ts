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
  /** The files that it looks at, as globs. A resume reuses it for as long as they are unchanged. */
  inputs?: string[];
  /** An age such as "30d". A read-only call then takes an earlier run's answer to the same prompt and input files. */
  cache?: string;
  agentType?: string;
  retries?: number;
  idleTimeoutMs?: number;
}

interface ShellOptions extends CallOptions {
  /** The files that it looks at, as globs. An empty list says that none matters. */
  inputs?: string[];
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

/** Commits on top of a base, kept with the run that made them. */
interface Change {
  base: string;
  commit: string;
  /** A branch of the workspace's repository that holds it. */
  branch: string;
  files: { path: string; status: "added" | "modified" | "deleted" }[];
  /** At most 1 MB of it. A cut says so, and names the files that it leaves out. */
  diff: string;
}

/** A private checkout, set up. Its calls run in turn. */
interface Worktree {
  base: string;
  agent: typeof agent;
  shell: typeof shell;
  /** All that has changed in it so far, or `null`. */
  change(): Promise<Change | null>;
}

/** It starts from the workspace's HEAD, or from a ref or a change. What is made in a `scratch` one is no change. */
declare function worktree(
  options?: Omit<CallOptions, "timeoutMs"> & { base?: string | Pick<Change, "commit">; scratch?: boolean },
): Promise<Worktree>;

/** A change that conflicts, or that makes `check` fail, is rejected. With `resolve`, an agent gets each conflict. */
declare function merge(
  changes: (Change | null | undefined)[],
  options?: { check?: string | string[]; resolve?: boolean; timeoutMs?: number },
): Promise<{ change: Change | null; merged: Change[]; rejected: { change: Change; reason: string }[] }>;

/** `publish()` rejects with this when a person says no. */
interface Declined extends Error {
  code: "declined";
  by: string;
  /** What they said should change. It may be empty. */
  words: string;
}

/**
 * Pushes a change, and opens or updates the branch's pull request. With a plain git remote, `url` is `null`.
 * `message` is the subject of what was left uncommitted, by default the title.
 */
declare function publish(
  change: Pick<Change, "base" | "commit">,
  options: Omit<CallOptions, "timeoutMs"> & {
    branch: string;
    title: string;
    body?: string;
    message?: string;
    draft?: boolean;
  },
): Promise<{ branch: string; commit: string; url: string | null }>;

/** The same call of a later run updates its comment. `replyTo` answers one comment, once. `on` is needed only on GitLab. */
declare function comment(
  number: number,
  body: string,
  options?: Omit<CallOptions, "timeoutMs"> & { on?: "issue" | "pull"; replyTo?: string | number },
): Promise<{ url: string | null }>;

interface ReviewComment {
  body: string;
  /** Without these two, or where the diff has no such line, it goes into the review's body. */
  path?: string;
  line?: number;
  /** `old` is for a removed line, whose number counts in the old file. */
  side?: "new" | "old";
  /** The text that should replace the line. */
  suggestion?: string;
  /** A comment with a key is written once on a pull request, and can be dismissed or marked as `fixed`. */
  key?: string;
}

type StatusState = "pending" | "success" | "failure" | "error";

/** Submits a review, once for each commit, and sets a status. It never approves. With only a status, `url` is `null`. */
declare function review(
  number: number,
  options: Omit<CallOptions, "timeoutMs"> & {
    body?: string;
    comments?: ReviewComment[];
    /** The keys of earlier comments. */
    fixed?: string[];
    status?: StatusState | { state: StatusState; description?: string };
    /** The commit that was reviewed. It is the subject's head, or by default the pull request's. */
    commit?: string;
  },
): Promise<{ url: string | null }>;

/** What is set is written when the run succeeds. Setting `undefined` deletes a key. */
declare const state: {
  get<Value = Json>(key: string): Promise<Value | undefined>;
  set(key: string, value: unknown): Promise<void>;
};

interface SubjectText {
  number: number;
  url: string;
  title: string;
  body: string;
  author: string;
}

/** An issue or a pull request, as a job of an `issues` or a `pull_requests` trigger gets it in `args.subject`. */
interface Subject {
  on: "issue" | "pull";
  number: number;
  url: string;
  issue: SubjectText | null;
  /** Its open pull request. `head`, `baseCommit` and `mergeBase` are commits, and `branch` and `base` are branches. */
  pull:
    | (SubjectText & {
        isDraft: boolean;
        isFork: boolean;
        branch: string;
        head: string;
        base: string;
        baseCommit: string | null;
        mergeBase: string | null;
      })
    | null;
  /** Members' comments and reviews and our own, oldest first. */
  thread: {
    id: string;
    /** These two say whether it stands on the issue or on the pull request. */
    on: "issue" | "pull";
    number: number;
    url: string;
    author: string;
    body: string;
    isNew: boolean;
    isOurs: boolean;
    /** The id of the comment that it answers, if it is ours. */
    answers: string | null;
    verdict: "approved" | "changes_requested" | null;
    path: string | null;
    line: number | null;
    diff: string | null;
  }[];
  /** How many older comments are left out of a very long thread. */
  omitted: number;
  checks: {
    name: string;
    state: "passed" | "failed" | "pending" | "skipped";
    description: string;
    url: string | null;
    /** The end of a failed one's log. */
    log: string | null;
    failsOnBase: boolean;
    isNew: boolean;
  }[];
  conflicts: boolean;
  news: ("label" | "edit" | "comment" | "check" | "conflict" | "push" | "dismissal")[];
  /** The comments of this agent's reviews that members have dismissed: here, and the last 50 elsewhere in the repository. */
  dismissed: { key: string; number: number; path: string | null; text: string }[];
  /** A change that waited for an approval when news replaced its job. The workspace is at its commit. */
  unpublished: Pick<Change, "base" | "commit"> | null;
  mention: string | null;
}

declare const workspace: {
  /** The commit that the run is about, or `null` outside git. */
  commit: string | null;
  /** Reads an issue from the forge, with the open pull request of `branch`. */
  subject(number: number | string, options?: Omit<CallOptions, "timeoutMs"> & { branch?: string }): Promise<Subject>;
};
