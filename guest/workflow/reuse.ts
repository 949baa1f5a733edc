import type { CallIdentity, CallRecord, Reason, Ticket } from "../journal/events.js";
import type { ResumeRequest } from "./request.js";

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

const idOf = ({ scope, name = "", content, occurrence }: CallIdentity): string =>
  `${content} ${occurrence} ${name} ${scope}`;

/** Decides which calls of a resumed run are answered from its records. `docs/resume.md` has the rules. */
export class Reuse {
  private readonly claimed = new Set<number>();
  private readonly byIdentity = new Map<string, number>();
  private readonly byKey = new Map<string, number>();
  private readonly finishedByContent = new Map<string, { positions: number[]; first: number }>();
  private readonly forced: Set<string>;

  constructor(
    private readonly records: CallRecord[],
    private readonly request: ResumeRequest,
  ) {
    this.forced = new Set([...(request.rerun ?? []), ...(request.redo ?? [])]);
    records.forEach(({ identity, key, result }, position) => {
      if (!this.byIdentity.has(idOf(identity))) this.byIdentity.set(idOf(identity), position);
      if (!this.byKey.has(key)) this.byKey.set(key, position);
      if (!result?.value) return;
      const finished = this.finishedByContent.get(identity.content) ?? { positions: [], first: 0 };
      finished.positions.push(position);
      this.finishedByContent.set(identity.content, finished);
    });
  }

  /** Matches calls that were asked for together. Exact matches go first, so that no other call takes their records. */
  match(calls: Asked[]): Match[] {
    const exact = calls.map((call) => this.claim(this.byIdentity.get(idOf(call.identity)), call));
    const matches = calls.map((call, index) => exact[index] ?? this.claim(this.oldestOfSameContent(call), call));
    return calls.map((call, index) => matches[index] ?? this.unmatched(call));
  }

  private claim(position: number | undefined, call: Asked): Match | undefined {
    const record = position === undefined ? undefined : this.records[position];
    if (position === undefined || !record || this.claimed.has(position)) return undefined;
    this.claimed.add(position);
    const reason = this.reasonToRun(record, call);
    if (!reason) return { claims: position, reused: true };
    // An attempt that went on without its engine is picked up on the terms on which its result would be reused.
    const { ticket } = record;
    const wanted = ticket && reason !== "forced" && (this.request.reuseAll || ticket.generation >= call.after);
    return { claims: position, reason, ticket: wanted ? ticket : undefined };
  }

  private reasonToRun(record: CallRecord, call: Asked): Reason | undefined {
    if (this.forced.has(record.key)) return "forced";
    if (!record.result) return "never finished";
    if (record.result.error && !record.overcome) return "failed before";
    return this.isStale(record, call) ? "follows a call that wrote" : undefined;
  }

  private isStale(record: CallRecord | undefined, call: Asked): boolean {
    return !this.request.reuseAll && (record?.result?.generation ?? Infinity) < call.after;
  }

  private oldestOfSameContent(call: Asked): number | undefined {
    const finished = this.finishedByContent.get(call.identity.content);
    if (!finished) return undefined;
    const { positions } = finished;
    while (this.claimed.has(positions[finished.first] ?? -1)) finished.first++;
    for (let at = finished.first; at < positions.length; at++) {
      const position = positions[at] as number;
      if (!this.claimed.has(position) && !this.isStale(this.records[position], call)) return position;
    }
    return undefined;
  }

  private unmatched(call: Asked): Match {
    const finished = this.finishedByContent.get(call.identity.content);
    if (finished && finished.first < finished.positions.length) return { reason: "follows a call that wrote" };
    const displaces = this.byKey.get(call.key);
    const before = displaces === undefined || this.claimed.has(displaces) ? undefined : this.records[displaces];
    if (!before) return { reason: "new" };
    return {
      displaces,
      reason: before.identity.prompt === call.identity.prompt ? "settings changed" : "prompt changed",
    };
  }
}
