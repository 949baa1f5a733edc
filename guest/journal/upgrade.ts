// Converts the events of journal versions 1 and 2 as they are read. No other code knows those versions.
//
// Both stored a call's result as one flat object of optional fields, and neither stored a verdict.
// Version 1 also had no snapshots and no ticks, and did not name the commit that an isolated call started from.

import type { CallDetails, CallResult, CodeState, Effect, SavedWork, Ticket } from "./events.js";
import type { RunState } from "./fold.js";
import { tickOf } from "./ticks.js";
import { verdictOf } from "./verdict.js";

interface OldResult extends Omit<CallResult, "effect" | "ticks">, CallDetails, Partial<SavedWork> {
  generation: number;
  wrote: boolean;
  looked?: boolean;
  changed?: boolean;
  unkept?: boolean;
  inputs?: string[];
  left?: CodeState;
  saw?: number;
  until?: number;
  began?: number;
  ended?: number;
  wroteAt?: number;
  follows?: number;
}

interface OldTicket extends Pick<Ticket, "id" | "base"> {
  generation: number;
  began?: number;
  session?: { key: string; cwd: string; saw: number };
}

interface OldEvent {
  type?: string;
  status?: string;
  why?: string;
  result?: OldResult;
  made?: Partial<SavedWork>;
  ticket?: OldTicket;
  record?: { result?: OldResult; ticket?: OldTicket; seen?: boolean; red?: boolean };
}

/** In version 1, every write of a run counts as coming before every call of that run. */
const beganAt = ({ began, generation }: OldResult | OldTicket): number => began ?? tickOf(generation + 1, -1);

function effectOf(old: OldResult): Effect {
  const { worktree, base, left: state, looked = false, changed = false, unkept: hasLostOutput } = old;
  const isCommand = old.exitCode !== undefined;
  if (worktree && base && state)
    return { kind: "worktree", worktree, base, looked, state, changed, hasLostOutput, isCommand };
  if (base && !old.changes) return { kind: "commit", base, looked, worktree };
  if (old.saw === undefined || old.until === undefined || !(looked || changed)) return { kind: "none" };
  const span = { from: old.saw, to: old.until, inputs: old.inputs };
  return old.wrote || changed
    ? { kind: "wrote", ...span, changed, hasLostOutput, isCommand }
    : { kind: "read", ...span };
}

function savedOf({ worktree, base, changes, kept, left }: Partial<OldResult>): SavedWork | undefined {
  return changes || kept || (worktree && base && left)
    ? { worktree, base: base ?? `${changes?.head}^`, changes, kept }
    : undefined;
}

function resultOf(old: OldResult): CallResult {
  const { value, error, wholeMessage, usage, model, durationMs, spent, origin, follows } = old;
  const { denied, sessionId, retried, exitCode, cachedFrom } = old;
  const ended = old.ended ?? tickOf(old.generation, 0);
  return {
    ...{ value, error, wholeMessage, usage, model, durationMs, spent, origin },
    effect: effectOf(old),
    ticks: { began: beganAt(old), ended, wrote: old.wrote ? (old.wroteAt ?? ended) : undefined, follows },
    saved: savedOf(old),
    details: { denied, sessionId, retried, exitCode, cachedFrom },
  };
}

function ticketOf(old: OldTicket): Ticket {
  const { id, base, session } = old;
  return {
    id,
    base,
    began: beganAt(old),
    session: session && { key: session.key, cwd: session.cwd, snapshot: session.saw },
  };
}

/** `run` has the events before this one. `allowance` applies if its options name none. The caller checks the result. */
export function upgradeEvent(event: OldEvent, run: RunState, allowance?: string | number): object {
  const { type, result, made, ticket, record } = event;
  if (type === "call_ended" && result) return { ...event, result: resultOf(result) };
  if (type === "call_missed") return { ...event, reason: `not cached: ${event.why}` };
  if (type === "call_skipped") return { ...event, saved: made && savedOf(made) };
  if (type === "run_ended" && event.status === "completed") {
    const own = run.header?.options.allowFailures as string | number | undefined;
    return { ...event, verdict: verdictOf(run, own ?? allowance) };
  }
  if (!record) return ticket ? { ...event, ticket: ticketOf(ticket) } : event;
  const { seen: seenBeforeWait, red: isFailedCommand, ...rest } = record;
  const parts = { result: record.result && resultOf(record.result), ticket: record.ticket && ticketOf(record.ticket) };
  return { ...event, record: { ...rest, ...parts, seenBeforeWait, isFailedCommand } };
}
