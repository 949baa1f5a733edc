// Which calls of a resumed run are answered from its records. `docs/resume.md` has the rules.

import type { CallIdentity, CallRecord, Reason, Ticket } from "../../journal/events.js";
import type { ResumeRequest } from "../request.js";

export interface Asked {
  identity: CallIdentity;
  key: string;
  /** The newest generation of a call that wrote before this one, or -1. */
  after: number;
}

export interface Match {
  /** The position of the record that it took. */
  claims?: number;
  reused?: boolean;
  reason?: Reason;
  displaces?: number;
  ticket?: Ticket;
}

export type Wishes = Pick<ResumeRequest, "rerun" | "redo" | "reuseAll" | "asItStood">;

/** A run's records, indexed. Nothing changes it. */
export interface Past {
  records: readonly CallRecord[];
  byIdentity: Map<string, number>;
  byKey: Map<string, number>;
  finishedByContent: Map<string, number[]>;
  forced: Set<string>;
  reuseAll: boolean;
  asItStood: boolean;
}

const idOf = ({ scope, name = "", content, occurrence }: CallIdentity): string =>
  `${content} ${occurrence} ${name} ${scope}`;

export function pastOf(
  records: readonly CallRecord[],
  { rerun = [], redo = [], reuseAll = false, asItStood = false }: Wishes,
): Past {
  const past: Past = {
    records,
    reuseAll,
    asItStood,
    forced: new Set([...rerun, ...redo]),
    byIdentity: new Map(),
    byKey: new Map(),
    finishedByContent: new Map(),
  };
  records.forEach(({ identity, key, result }, position) => {
    if (!past.byIdentity.has(idOf(identity))) past.byIdentity.set(idOf(identity), position);
    if (!past.byKey.has(key)) past.byKey.set(key, position);
    if (result?.value && !past.finishedByContent.get(identity.content)?.push(position))
      past.finishedByContent.set(identity.content, [position]);
  });
  return past;
}

/**
 * Matches calls that were asked for together. `taken` has the records that earlier calls claimed. Exact matches go
 * first, so that no other call takes their records.
 */
export function matchCalls(past: Past, taken: ReadonlySet<number>, calls: Asked[]): Match[] {
  const claimed = new Set<number>();
  const isFree = (position: number): boolean => !taken.has(position) && !claimed.has(position);
  const claim = (position: number | undefined, call: Asked): Match | undefined => {
    if (position === undefined || !isFree(position)) return undefined;
    claimed.add(position);
    return { claims: position, ...verdictOn(past, past.records[position] as CallRecord, call) };
  };
  const alike = (call: Asked): number[] => past.finishedByContent.get(call.identity.content) ?? [];
  const unmatched = (call: Asked): Match => {
    if (alike(call).some(isFree)) return { reason: "follows a call that wrote" };
    const displaces = past.byKey.get(call.key);
    const before = displaces !== undefined && isFree(displaces) ? past.records[displaces] : undefined;
    if (!before) return { reason: "new" };
    return {
      displaces,
      reason: before.identity.prompt === call.identity.prompt ? "settings changed" : "prompt changed",
    };
  };
  const oldestAlike = (call: Asked): number | undefined =>
    alike(call).find((at) => isFree(at) && !isStale(past, past.records[at] as CallRecord, call));

  const exact = calls.map((call) => claim(past.byIdentity.get(idOf(call.identity)), call));
  const matches = calls.map((call, index) => exact[index] ?? claim(oldestAlike(call), call));
  return calls.map((call, index) => matches[index] ?? unmatched(call));
}

/** `matchCalls` for one run, which remembers what was claimed. */
export function matcherOf(past: Past): (calls: Asked[]) => Match[] {
  const taken = new Set<number>();
  return (calls) => {
    const matches = matchCalls(past, taken, calls);
    for (const { claims } of matches) if (claims !== undefined) taken.add(claims);
    return matches;
  };
}

function verdictOn(past: Past, record: CallRecord, call: Asked): Match {
  const reason = reasonToRun(past, record, call);
  if (!reason) return { reused: true };
  // An attempt that went on without its engine is picked up on the terms on which its result would be reused.
  const { ticket } = record;
  const wanted = ticket && reason !== "forced" && (past.reuseAll || ticket.generation >= call.after);
  return { reason, ticket: wanted ? ticket : undefined };
}

function reasonToRun(past: Past, record: CallRecord, call: Asked): Reason | undefined {
  if (past.forced.has(record.key)) return "forced";
  if (!record.result) return "never finished";
  if (past.asItStood && record.seen) return undefined;
  if (record.result.error && !record.overcome) return "failed before";
  return isStale(past, record, call) ? "follows a call that wrote" : undefined;
}

function isStale({ reuseAll }: Past, { result }: CallRecord, call: Asked): boolean {
  return !reuseAll && (result?.generation ?? Infinity) < call.after;
}
