// Which calls of a resumed run are answered from its records. `docs/resume.md` has the rules.

import { namesText } from "../../code/index.js";
import type { CallIdentity, CallRecord, Reason, Ticket } from "../../journal/index.js";
import type { ResumeRequest } from "../request.js";
import { beganAt, endedAt } from "./ticks.js";
import { among, Timeline } from "./timeline.js";

/** What a call's result rests on, where that is not the workspace's files and the writes before it. */
export type Basis =
  /** Its content says it all. */
  | "content"
  /** A person's answer rests on all that came before it. */
  | "place"
  /** It works on a commit. `moved` has how that differs from those that records worked on, and whether the run itself moved it. */
  | { head?: string; moved: ReadonlyMap<string, { paths: string[] | undefined; byRun: boolean }> };

export interface Asked {
  identity: CallIdentity;
  key: string;
  /** The tick of the last write that precedes it, or -1. */
  after: number;
  /** The tick at which the last call that precedes it ended, or -1. */
  follows?: number;
  inputs?: string[];
  basis?: Basis;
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

export interface Circumstances {
  timeline?: Timeline;
  /** The workspace was made anew, and so lacks what was too large to keep. */
  isNew?: boolean;
  /** The records before this position are spent. */
  from?: number;
}

/** A run's records, indexed. Nothing changes it. */
export interface Past {
  records: readonly CallRecord[];
  byIdentity: Map<string, number>;
  byKey: Map<string, number>;
  finishedByContent: Map<string, number[]>;
  /** The tick of each worktree's last change. */
  lastChanges: Map<string, number>;
  forced: Set<string>;
  reuseAll: boolean;
  asItStood: boolean;
  timeline: Timeline;
  isNew: boolean;
}

const idOf = ({ scope, name = "", content, occurrence }: CallIdentity): string =>
  `${content} ${occurrence} ${name} ${scope}`;

export function pastOf(
  records: readonly CallRecord[],
  { rerun = [], redo = [], reuseAll = false, asItStood = false }: Wishes,
  { timeline = new Timeline(), isNew = false, from = 0 }: Circumstances = {},
): Past {
  const past: Past = {
    ...{ records, reuseAll, asItStood, timeline, isNew },
    forced: new Set([...rerun, ...redo]),
    byIdentity: new Map(),
    byKey: new Map(),
    finishedByContent: new Map(),
    lastChanges: new Map(),
  };
  records.forEach(({ identity, key, result }, position) => {
    if (position < from) return;
    if (!past.byIdentity.has(idOf(identity))) past.byIdentity.set(idOf(identity), position);
    if (!past.byKey.has(key)) past.byKey.set(key, position);
    if (result?.value && !past.finishedByContent.get(identity.content)?.push(position))
      past.finishedByContent.set(identity.content, [position]);
    if (result?.worktree && result.changed)
      past.lastChanges.set(result.worktree, Math.max(endedAt(result), past.lastChanges.get(result.worktree) ?? 0));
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
  const recordAt = (position: number): CallRecord => past.records[position] as CallRecord;
  const claim = (position: number | undefined, call: Asked): Match | undefined => {
    if (position === undefined || !isFree(position)) return undefined;
    claimed.add(position);
    return { claims: position, ...verdictOn(past, recordAt(position), call) };
  };
  const alike = (call: Asked): number[] =>
    call.basis === "place" ? [] : (past.finishedByContent.get(call.identity.content) ?? []);
  const unmatched = (call: Asked): Match => {
    const passedOver = alike(call).find(isFree);
    if (passedOver !== undefined) return { reason: staleness(past, recordAt(passedOver), call) };
    const displaces = past.byKey.get(call.key);
    const before = displaces !== undefined && isFree(displaces) ? past.records[displaces] : undefined;
    if (!before) return { reason: "new" };
    return {
      displaces,
      reason: before.identity.prompt === call.identity.prompt ? "settings changed" : "prompt changed",
    };
  };
  const oldestAlike = (call: Asked, scope?: string): number | undefined =>
    alike(call).find(
      (at) =>
        isFree(at) &&
        (scope ?? recordAt(at).identity.scope) === recordAt(at).identity.scope &&
        !staleness(past, recordAt(at), call),
    );
  /** When the first of two identical calls is deleted, the second has its number, and the second's record is the one that is true. */
  const own = (call: Asked): number | undefined => {
    const position = past.byIdentity.get(idOf(call.identity));
    const isFromBefore =
      position !== undefined && reasonToRun(past, recordAt(position), call) === "follows a call that wrote";
    return (isFromBefore ? oldestAlike(call, call.identity.scope) : undefined) ?? position;
  };

  const exact = calls.map((call) => claim(own(call), call));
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
  const { basis, after } = call;
  const holds =
    ticket &&
    (ticket.base && typeof basis === "object"
      ? ticket.base === basis.head
      : basis === "content" || beganAt(ticket) >= after);
  const saw = ticket?.session?.saw;
  const isOutdated =
    saw !== undefined && past.timeline.changedUnder({ looked: true, saw, until: saw }, call.inputs).length > 0;
  return { reason, ticket: reason !== "forced" && (past.reuseAll || (holds && !isOutdated)) ? ticket : undefined };
}

function reasonToRun(past: Past, record: CallRecord, call: Asked): Reason | undefined {
  if (past.forced.has(record.key)) return "forced";
  if (!record.result) return "never finished";
  if (record.result.error && !record.overcome && !(past.asItStood && record.seen)) return "failed before";
  return staleness(past, record, call);
}

/** Why a result that is there no longer holds. */
function staleness(
  past: Past,
  { result, red, seen }: CallRecord,
  { basis, after, follows = -1, inputs }: Asked,
): Reason | undefined {
  if (!result) return undefined;
  if (past.isNew && result.unkept && !result.worktree) return "its output was not kept";
  if (past.asItStood && seen) return undefined;
  const lastChange = result.worktree ? past.lastChanges.get(result.worktree) : undefined;
  if (red && !(result.worktree ? endedAt(result) <= (lastChange ?? 0) : past.timeline.isHistory(result)))
    return "failed before";
  if (basis === "place" && result.follows !== undefined)
    return result.follows === follows ? undefined : "follows other calls than it did";
  if (past.reuseAll || basis === "content") return undefined;

  let changed: string[];
  if (typeof basis === "object" && result.base) {
    const moved = basis.moved.get(result.base);
    changed = moved ? among(moved.paths, inputs) : [];
    if (changed.length > 0 && moved?.byRun && beganAt(result) < after) return "follows a call that wrote";
    // A worktree that made a change is history, and keeps its base.
    if (!result.looked || lastChange !== undefined) return undefined;
  } else {
    if (beganAt(result) < after) return "follows a call that wrote";
    changed = past.timeline.changedUnder(result, inputs);
  }
  return changed.length > 0 ? `files changed: ${namesText(changed)}` : undefined;
}
