import type { CallRunner } from "../executors/index.js";
import type {
  Activity,
  CallDescription,
  CallDetails,
  CallIdentity,
  CallResult,
  CallTrace,
  Effect,
  Question,
  SavedWork,
  Usage,
} from "../journal/events.js";
import type { Reason } from "../journal/index.js";
import type { Json } from "../support/json.js";
import type { AskingCall } from "./hosts/run-host.js";
import type { Dependency } from "./resume/rules.js";
import type { Spending } from "./spending.js";
import type { Release } from "./throttle.js";

/** `key` names the session's folder. */
export type ProviderSession = { id: string; key: string; cwd: string };

/** What a call wants a slot for. One with no provider costs nothing, so no cap or limit holds it back. */
export interface Turn {
  provider?: string;
  /** It goes behind the others. */
  givesWay?: boolean;
  isRecheck?: boolean;
  /** This is awaited once it has the slot. A rejection gives that back. */
  whenAdmitted?(): Promise<void>;
}

/** What a call that is really run can use. */
export interface CallContext extends AskingCall {
  identity: CallIdentity;
  description: CallDescription;
  workplace: Workplace;
  spending: Spending;
  /** Returns the session in which an earlier run was interrupted at this call, if that was in `cwd`. The call must then go on in it. */
  continueSession(cwd: string): ProviderSession | undefined;
  /** Returns what the call has cost so far. */
  usage(): Usage | undefined;
  /** The result that a resume wants rechecked. */
  toRecheck?: CallResult;
  /** Records why an earlier answer was not taken. */
  missed(reason: Reason): void;
  /** Returns the call's own folder, which is made when first asked for. */
  dir(): string;
  /** Waits for a slot, and records that an attempt starts. */
  begin(turn?: Turn): Promise<{ attempt: number; ticket?: string; release: Release }>;
  /** Records that another attempt will follow. Given a `session`, a resume can go on in it too. */
  retrying(error: unknown, session?: ProviderSession): void;
  onActivity(activity: Activity): void;
  onUsage(usage: Usage, model?: string): void;
  /** Waits until a person answers. It resolves to nothing if the time runs out. */
  ask(question: Question, timeoutMs?: number): Promise<string | undefined>;
}

/** What the code of one kind of call gives back. An `error` that is no `CallFailure` ends the run. */
export interface Reply {
  value?: Json;
  error?: unknown;
  details?: CallDetails;
  /** What a cached answer cost when it was paid for. */
  usage?: Usage;
  saved?: SavedWork;
  trace?: CallTrace;
  whyNoTrace?: string;
}

/** How a call came out, and what it had to do with files. */
export interface CallOutcome extends Reply {
  effect: Effect;
  /** The calls that follow it depend on what it did. */
  isWrite?: boolean;
}

export type Access = "read" | "write";

/** Where one call works: in the workspace, on a commit or in a worktree. It alone decides the call's effect. */
export interface Workplace {
  readonly runner: CallRunner;
  /** The call may change the workspace's own files. */
  readonly mayWriteWorkspace: boolean;
  /** This is called before each attempt. */
  enter(signal: AbortSignal): Promise<void>;
  /** Resolves to the folder to work in. */
  cwd(context: CallContext): Promise<string>;
  /** Notes that the call has used a tool, or run a command. */
  touch(access: Access): void;
  /** Stores what the call left. `from` is the position of the snapshot that was the latest when the call began. */
  leave(context: CallContext, from: number): Promise<Omit<CallOutcome, "value">>;
}

export interface PreparedCall {
  /** The prompt, command or question. */
  prompt: string;
  /** All else that shapes the result. Changing what goes in here makes stored runs pay again. */
  content: Record<string, Json | undefined>;
  details: Omit<CallDescription, "kind" | "key" | "label" | "phase" | "promptPreview">;
  /** How it could change files, in words that follow its label, or `false` if it cannot. */
  writes: string | false;
  /** The files that it looks at, where the script names them. */
  inputs?: string[];
  /** This stands for the image and the set-up, where the result depends on those. */
  environment?: string;
  /** By default, the result depends on the workspace's files, and the call works there. */
  dependsOn?: Dependency;
  workplace?: Workplace;
  /** This is called just before the script gets the result, whether that is new or reused. */
  onResult?(result: CallResult, identity: CallIdentity): void;
  /** Says whether a result in the journal can be believed, where that takes more than the journal's word. */
  isGenuine?(value: Json, origin: CallResult["origin"]): boolean;
  /** It looks for its answer in the cache first. */
  isCached?: boolean;
  /** This is set for a call that runs in every resume, and says why. */
  neverReused?: Reason;
  /** A rejection counts as a reply with that `error`. */
  run(context: CallContext): Promise<Reply>;
}

/** Runs a call, and never rejects. Also after a failure, what the call made is stored before anybody hears of it. */
export async function performCall(call: PreparedCall, context: CallContext, from: () => number): Promise<CallOutcome> {
  const reply: Reply = await call.run(context).catch((error) => ({ error }));
  const left = await context.workplace.leave(context, from()).catch((error) => ({ effect: NO_EFFECT, error }));
  return { ...reply, ...left };
}

export const NO_EFFECT: Effect = { kind: "none" };
export const ON_CONTENT: Dependency = { kind: "content" };
