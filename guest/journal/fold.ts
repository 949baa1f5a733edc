import { addUsd } from "../support/money/index.js";
import type {
  Activity,
  CallDescription,
  CallIdentity,
  CallRecord,
  CallResult,
  Failure,
  JournalEvent,
  Meta,
  Park,
  Question,
  QuestionOutcome,
  Reason,
  RunHeader,
  SavedWork,
  Snapshot,
  Stored,
  Ticket,
  Usage,
  Verdict,
} from "./events.js";
import { addUsage, countedUsd, NO_USAGE, tokensOf } from "./usage.js";

export type CallStatus = "queued" | "running" | "waiting" | "done" | "cached" | "error" | "skipped" | "interrupted";
export const RUN_STATUSES = ["running", "paused", "parked", "interrupted", "completed", "failed", "aborted"] as const;
export type RunStatus = (typeof RUN_STATUSES)[number];

export interface CallState {
  index: number;
  identity: CallIdentity;
  description: CallDescription;
  status: CallStatus;
  claims?: number;
  reused?: boolean;
  isRechecking?: boolean;
  /** This run reused it after a recheck. */
  isRechecked?: boolean;
  reason?: Reason;
  /** The attempt that may be under way elsewhere. */
  ticket?: Ticket;
  /** It may have written to the workspace. */
  writes?: boolean;
  /** What its worktree holds, also if the call was stopped. */
  saved?: SavedWork;
  attempts: number;
  toolCount: number;
  /** Paid for in this run: nothing, for a reused call. */
  usage?: Usage;
  /** The one that answered last. */
  model?: string;
  /** The latest few. */
  activity: Activity[];
  question?: Question;
  outcome?: QuestionOutcome;
  result?: CallResult;
  startedAt?: number;
  endedAt?: number;
  /** The journal's lines at which the script asked for it and got its result. */
  askedLine: number;
  endedLine?: number;
}

export interface RunState {
  header?: RunHeader;
  meta?: Meta;
  dialect?: string;
  budgetOf?: "output";
  status: RunStatus;
  paused: boolean;
  /** The index of the call that it was paused to redo. */
  redo?: number;
  /** By provider. */
  parked: Map<string, Park>;
  waitingCount: number;
  /** The daemon ended it while it waited for a person, and goes on in a new run when they answer. */
  setAside?: boolean;
  phases: Set<string>;
  phase?: string;
  logs: string[];
  /** The latest of each kind. */
  notes: Map<string, Stored>;
  reads: Map<string, number>;
  carried: CallRecord[];
  /** Those of its whole chain, oldest first. */
  snapshots: Snapshot[];
  /** The files that the run changed in its workspace, as they may be shown. */
  edited: Set<string>;
  outdated?: { count: number; usage: Usage; paths: string[] };
  /** The calls that took each carried record's key, by its position. */
  displaced: Map<number, CallState>;
  calls: CallState[];
  /** How many of `calls` were made before the script last started again. */
  restartedAfter: number;
  /** Failed calls, and branches that failed for a reason of their own. */
  failedCount: number;
  /** Failures that the script never saw, since they became `null`. */
  unhandled: Failure[];
  /** Those branches, each with the phase that the run was in. */
  failedBranches: { scope: string; error: Failure; phase?: string }[];
  usage: Usage;
  result?: Stored;
  error?: Failure;
  /** Only a run that completed has one. */
  verdict?: Verdict;
  startedAt: number;
  lastEventAt: number;
}

export const SET_ASIDE: Failure = {
  name: "AbortError",
  code: "set-aside",
  message: "it was set aside while it waited for an answer, which its job takes up in a new run",
};

const KEPT_ACTIVITY = 8;

/** Tokens spent by this run and by those that it resumes, as its budget counts them. */
export function spentBy(run: RunState): number {
  return (run.header?.spentBefore ?? 0) + (run.budgetOf ? run.usage.outputTokens : tokensOf(run.usage));
}

/** What this run and those that it resumes count as against a cap, in dollars. */
export function costOfChain(run: RunState): number {
  return addUsd(run.header?.costBefore, countedUsd(run.usage));
}

/** What the reused calls cost when they ran. */
export function savedBy({ calls }: RunState): Usage | undefined {
  const saved = calls.flatMap(({ reused, result }) => (reused && result?.usage) || []);
  return saved.length > 0 ? saved.reduce(addUsage, NO_USAGE) : undefined;
}

/** The calls since the script last started. */
export const currentCalls = ({ calls, restartedAfter }: RunState): CallState[] => calls.slice(restartedAfter);

/** The model that answered a call, or else the one that it asked for. */
export function modelOfCall({ model, result, description }: CallState): string | undefined {
  return model ?? result?.model ?? description.model;
}

/** Stands for the provider in `run_parked`, where a cap holds back the calls of every provider. */
export const CAP_PARK = "budget";

export function parkText({ until, reason }: Park): string {
  return `${until === undefined ? "Parked" : `Parked until ${new Date(until).toISOString()}`}: ${reason}`;
}

export function hasEnded(run: RunState): boolean {
  return run.status !== "running" && run.status !== "paused" && run.status !== "parked";
}

export function emptyRun(): RunState {
  return {
    status: "running",
    paused: false,
    parked: new Map(),
    waitingCount: 0,
    phases: new Set(),
    logs: [],
    notes: new Map(),
    reads: new Map(),
    carried: [],
    snapshots: [],
    edited: new Set(),
    displaced: new Map(),
    calls: [],
    restartedAfter: 0,
    failedCount: 0,
    unhandled: [],
    failedBranches: [],
    usage: NO_USAGE,
    startedAt: 0,
    lastEventAt: 0,
  };
}

export function branchFailureText(scope: string, error: Failure): string {
  return `${scope} failed: ${error.message}`;
}

/**
 * The one fold: every view of a run is this state. It changes `run`, and throws on an event that does not fit.
 * `shown` is the event as it was written, where the name of a file or a key held a secret.
 */
export function fold(run: RunState, event: JournalEvent, shown: JournalEvent = event): void {
  if (shown.type === "snapshot" && shown.snapshot.by === "run")
    for (const path of shown.snapshot.paths ?? ["many files"]) run.edited.add(path);
  run.startedAt ||= event.at;
  run.lastEventAt = event.at;
  switch (event.type) {
    case "run_started":
      run.header = event;
      break;
    case "call_carried":
      run.carried.push(event.record);
      break;
    case "script_restarted":
      Object.assign(run, { carried: [], displaced: new Map(), unhandled: [], failedBranches: [], failedCount: 0 });
      run.restartedAfter = run.calls.length;
      break;
    case "snapshot":
      run.snapshots.push(event.snapshot);
      break;
    case "calls_outdated":
      run.outdated = { count: event.count, usage: event.usage, paths: event.paths };
      break;
    case "script_loaded":
      run.meta = event.meta;
      run.dialect = event.dialect;
      run.budgetOf = event.budgetOf;
      break;
    case "phase":
      run.phases.add(event.title);
      run.phase = event.title;
      break;
    case "log":
      run.logs.push(event.message);
      break;
    case "note":
      run.notes.set(event.kind, event.value);
      break;
    case "read":
      run.reads.set(event.key, event.value);
      break;
    case "branch_failed":
      run.logs.push(branchFailureText(event.scope, event.error));
      if (!event.handled) run.unhandled.push(event.error);
      if (!event.counted) break;
      run.failedCount++;
      run.failedBranches.push({ scope: event.scope, error: event.error, phase: run.phase });
      break;
    case "call_asked":
      addCall(run, event);
      break;
    case "run_paused":
      run.paused = event.paused;
      run.redo = event.redo;
      break;
    case "run_parked":
      run.parked.set(event.provider, { until: event.until, reason: event.reason, cap: event.cap });
      break;
    case "cap_changed":
      if (run.header) run.header = { ...run.header, options: { ...run.header.options, maxCost: event.maxCost } };
      break;
    case "run_woke":
      run.parked.delete(event.provider);
      break;
    case "run_ended":
      run.result = event.result;
      run.error = event.error;
      run.verdict = event.verdict;
      if (event.error?.code === SET_ASIDE.code) run.setAside = true;
      closeRun(run, event.status, "skipped");
      break;
    default:
      foldCall(run, event);
  }
  if (!hasEnded(run)) run.status = run.paused ? "paused" : run.parked.size + run.waitingCount ? "parked" : "running";
}

/** For a run that has no end in its journal and no engine any more. */
export function markInterrupted(run: RunState): void {
  if (!hasEnded(run)) closeRun(run, "interrupted", "interrupted");
}

/** A view of a run that was set aside and has no successor yet. It waits for the calls whose questions the daemon holds. */
export function awaiting(run: RunState, awaited: number[]): RunState {
  const calls = run.calls.map(
    (call): CallState => (awaited.includes(call.index) ? { ...call, status: "waiting" } : call),
  );
  return { ...run, calls, status: "parked", waitingCount: awaited.length, error: undefined };
}

/** Whether a run had nothing left to do but wait for a person. */
export function wasOnlyWaiting({ calls }: RunState): boolean {
  const open = calls.filter(({ result }) => !result);
  return open.length > 0 && open.every(({ question }) => question);
}

/** What a person has to do before the run can go on, if anything. */
export function waitingFor(run: RunState): "answer" | undefined {
  return run.status === "parked" && run.waitingCount > 0 ? "answer" : undefined;
}

function closeRun(run: RunState, status: RunStatus, leftover: CallStatus): void {
  run.status = status;
  run.parked.clear();
  for (const call of run.calls) if (!call.result && call.status !== "skipped") call.status = leftover;
}

function addCall(run: RunState, event: JournalEvent & { type: "call_asked" }): void {
  const { index, identity, description, claims, reused, reason, ticket } = event;
  if (index !== run.calls.length + 1) throw new Error(`call ${index} is out of order`);
  const call: CallState = {
    index,
    identity,
    description,
    claims,
    reused,
    reason,
    ticket,
    status: "queued",
    attempts: 0,
    toolCount: 0,
    activity: [],
    askedLine: event.n,
  };
  run.calls.push(call);
  if (event.displaces !== undefined) run.displaced.set(event.displaces, call);
  // A call that looked like an edit was an insertion, if the one that stood at its key turns up after all.
  const inserted = claims === undefined ? undefined : run.displaced.get(claims);
  if (inserted) inserted.reason = "new";
}

function foldCall(run: RunState, event: Exclude<JournalEvent & { index: number }, { type: "call_asked" }>): void {
  const call = run.calls[event.index - 1];
  if (!call) throw new Error(`call ${event.index} was never asked for`);
  if (call.status === "waiting") run.waitingCount--;
  switch (event.type) {
    case "call_missed":
      call.reason = event.reason;
      call.status = "queued";
      call.isRechecking = undefined;
      break;
    case "call_rechecking":
      call.status = "running";
      call.isRechecking = true;
      break;
    case "call_started":
      if (event.writes) call.writes = true;
      call.status = "running";
      call.startedAt ??= event.at;
      call.attempts++;
      call.ticket = event.ticket;
      break;
    case "call_activity":
      addActivity(call, event.activity);
      break;
    case "call_usage":
      call.usage = addUsage(call.usage, event.usage);
      run.usage = addUsage(run.usage, event.usage);
      call.model = event.model ?? call.model;
      break;
    case "call_retrying":
      call.status = "queued";
      call.ticket = event.ticket;
      addActivity(call, { kind: "notice", text: `will try again: ${event.error.message}` });
      break;
    case "call_waiting":
      call.status = "waiting";
      call.question = event.question;
      call.outcome = undefined;
      break;
    case "call_answered":
      call.outcome = event.outcome;
      call.status = "running";
      break;
    case "call_skipped":
      call.saved = event.saved;
      call.status = "skipped";
      call.endedAt = event.at;
      break;
    default: {
      const result = event.type === "call_ended" ? event.result : run.carried[call.claims ?? -1]?.result;
      if (!result) throw new Error(`call ${event.index} reuses a result that is not there`);
      call.result = result;
      call.saved = result.saved;
      call.outcome ??= result.details?.outcome;
      if (result.details?.cachedFrom && !call.reused) Object.assign(call, { reused: true, reason: undefined });
      call.isRechecked = (event.type === "call_ended" && result.details?.isRechecked) || undefined;
      call.isRechecking = undefined;
      call.status = result.error ? "error" : call.reused ? "cached" : "done";
      call.endedAt = event.at;
      call.endedLine = event.n;
      if (result.error) run.failedCount++;
    }
  }
  if (call.status === "waiting") run.waitingCount++;
}

function addActivity(call: CallState, activity: Activity): void {
  if (activity.kind === "tool") call.toolCount++;
  if (call.activity.push(activity) > KEPT_ACTIVITY) call.activity.shift();
}

export function countByStatus(run: RunState): Partial<Record<CallStatus, number>> {
  const counts: Partial<Record<CallStatus, number>> = {};
  for (const { status } of run.calls) counts[status] = (counts[status] ?? 0) + 1;
  return counts;
}
