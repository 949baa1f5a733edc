// Finds the record of each call that a resumed script asks for.

import type { CallIdentity, CallRecord, Reason, Ticket } from "../../journal/index.js";
import { type AskedCall, type PriorRun, reasonToRun, staleness, ticketHolds } from "./rules.js";

export interface Match {
  /** The position of the record that the call took. */
  claims?: number;
  reused?: boolean;
  reason?: Reason;
  /** The position of the record that stood at its key, where it took none. */
  displaces?: number;
  ticket?: Ticket;
}

/** Matches calls that were asked for together. Each record is given out once. */
export type Matcher = (calls: AskedCall[]) => Match[];

const idOf = ({ scope, name = "", content, occurrence }: CallIdentity): string =>
  `${content} ${occurrence} ${name} ${scope}`;

function indexOf(records: readonly CallRecord[]): {
  byIdentity: Map<string, number>;
  byKey: Map<string, number>;
  finishedByContent: Map<string, number[]>;
} {
  const [byIdentity, byKey, finishedByContent] = [new Map(), new Map(), new Map()];
  records.forEach(({ identity, key, result }, position) => {
    if (!byIdentity.has(idOf(identity))) byIdentity.set(idOf(identity), position);
    if (!byKey.has(key)) byKey.set(key, position);
    if (result?.value && !finishedByContent.get(identity.content)?.push(position))
      finishedByContent.set(identity.content, [position]);
  });
  return { byIdentity, byKey, finishedByContent };
}

export function matcherOf(prior: PriorRun): Matcher {
  const { byIdentity, byKey, finishedByContent } = indexOf(prior.records);
  const taken = new Set<number>();
  const isFree = (position: number | undefined): position is number => position !== undefined && !taken.has(position);
  const recordAt = (position: number): CallRecord => prior.records[position] as CallRecord;
  const alike = ({ dependsOn, identity }: AskedCall): number[] =>
    dependsOn?.kind === "position" ? [] : (finishedByContent.get(identity.content) ?? []);

  function claim(position: number | undefined, call: AskedCall): Match | undefined {
    if (!isFree(position)) return undefined;
    taken.add(position);
    const { ticket } = recordAt(position);
    const reason = reasonToRun(prior, recordAt(position), call);
    if (!reason) return { claims: position, reused: true };
    const goesOn = ticket && reason !== "forced" && ticketHolds(prior, ticket, call);
    return { claims: position, reason, ticket: goesOn ? ticket : undefined };
  }

  /** By default that is one which still holds. */
  function oldestAlike(call: AskedCall, scope?: string, reason?: Reason): number | undefined {
    const isInScope = ({ identity }: CallRecord): boolean => scope === undefined || scope === identity.scope;
    return alike(call).find(
      (at) => isFree(at) && isInScope(recordAt(at)) && staleness(prior, recordAt(at), call) === reason,
    );
  }

  /** When the first of two identical calls is deleted, the second gets its number, but the second's record is the true one. */
  function ownRecord(call: AskedCall): number | undefined {
    const position = byIdentity.get(idOf(call.identity));
    const isTooOld =
      position !== undefined && reasonToRun(prior, recordAt(position), call) === "follows a call that wrote";
    return (isTooOld ? oldestAlike(call, call.identity.scope) : undefined) ?? position;
  }

  function unmatched(call: AskedCall): Match {
    const passedOver = alike(call).find(isFree);
    if (passedOver !== undefined) return { reason: staleness(prior, recordAt(passedOver), call) };
    const displaces = byKey.get(call.key);
    if (!isFree(displaces)) return { reason: "new" };
    const hasSamePrompt = recordAt(displaces).identity.prompt === call.identity.prompt;
    return { displaces, reason: hasSamePrompt ? "settings changed" : "prompt changed" };
  }

  // Exact matches go first, so that no other call takes their records.
  return (calls) => {
    const exact = calls.map((call) => claim(ownRecord(call), call));
    const matches = calls.map((call, index) => exact[index] ?? claim(oldestAlike(call), call));
    const toRecheck = (call: AskedCall): Match | undefined =>
      claim(oldestAlike(call, undefined, "to be rechecked"), call);
    return calls.map((call, index) => matches[index] ?? toRecheck(call) ?? unmatched(call));
  };
}
