import type { WorktreeOrder } from "../code/index.js";
import type { Activity, CallDescription, CallResult, Question, Usage } from "../journal/events.js";
import type { CallIdentity, Made } from "../journal/index.js";
import type { Attempt } from "../providers/index.js";
import type { Json } from "../support/json.js";
import type { Basis } from "./resume/reuse.js";
import type { Spending } from "./spending.js";
import type { Release } from "./throttle.js";

/** `key` names its folder. */
export type ProviderSession = { id: string; key: string; cwd: string };

/** What a call that is really run can use. */
export interface CallContext {
  index: number;
  identity: CallIdentity;
  description: CallDescription;
  signal: AbortSignal;
  /** What is to be recorded with the result, whether that is a value or a failure. */
  facts: Pick<
    CallResult,
    | keyof Made
    | "left"
    | "unkept"
    | "looked"
    | "changed"
    | "exitCode"
    | "cachedFrom"
    | "usage"
    | "wrote"
    | "sessionId"
    | "retried"
    | "denied"
  >;
  spending: Spending;
  /** The session in which an earlier run was interrupted at this call, if that was in `cwd`. The call must then go on there. */
  takeUpSession(cwd: string): ProviderSession | undefined;
  /** Where it works: the workspace, or its worktree, which is made when first asked for. */
  cwd(): Promise<string>;
  visit?: Visit;
  /** What it has cost so far. */
  usage(): Usage | undefined;
  /** Records why the cache had no answer for it. */
  missed(why: string): void;
  /** The call's folder, made when first asked for. */
  dir(): string;
  /** Waits for a slot, and records that an attempt starts. */
  begin(provider?: string, givesWay?: boolean): Promise<{ attempt: number; ticket?: string; release: Release }>;
  /** With `session`, a resume can go on there too. */
  retrying(error: unknown, session?: ProviderSession): void;
  onActivity(activity: Activity): void;
  onUsage(usage: Usage, model?: string): void;
  /** Parks the run until a person answers. In a job, the daemon holds the question. */
  ask(question: Question, timeoutMs?: number): Promise<string | undefined>;
  /**
   * Sends a request to one of the daemon's routes, where `hasDaemon()`. If the daemon puts a question to a person
   * meanwhile, this call reads as waiting. A refusal rejects with a `CallFailure`.
   */
  askDaemon(route: string, input: object): Promise<Json>;
}

/** One call's stay in a worktree. */
export interface Visit {
  /** The worktree has no other call. */
  isOnly: boolean;
  /** Resolves to the folder to work in. */
  enter(context: CallContext): Promise<string>;
  /** Runs an attempt on a worker, which builds the worktree there. */
  travel(context: CallContext, attempt: (order: WorktreeOrder) => Promise<Attempt>): Promise<Attempt>;
  /** Stores what the call left, and adds that to its facts. */
  leave(context: CallContext): Promise<void>;
}

export interface PreparedCall {
  /** The prompt, command or question. */
  prompt: string;
  /** All else that shapes the result. Changing what goes in here makes stored runs pay again. */
  content: Record<string, Json | undefined>;
  details: Omit<CallDescription, "kind" | "key" | "label" | "phase" | "promptPreview">;
  /** How it could change files, in words that follow its label, or `false` if it cannot. */
  writes: string | false;
  /** The files that it looks at, where it says so. */
  inputs?: string[];
  basis?: Basis;
  /** Set where it works in a worktree, and so cannot change the workspace. */
  visit?: Visit;
  /** Called just before the script gets its result, whether that is new or reused. */
  settle?(result: CallResult, identity: CallIdentity): void;
  /** Says whether a result in the journal can be believed, where that takes more than the journal's word. */
  vouches?(value: Json, origin: CallResult["origin"]): boolean;
  /** Rejects with a `CallFailure` for the script to see. Any other error ends the run. */
  run(context: CallContext): Promise<Json>;
}
