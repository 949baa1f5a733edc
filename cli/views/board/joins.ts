import type { CallState } from "../../../guest/journal/index.js";

/** A stretch of a script that goes step by step, or a fan-out, whose branches are such stretches. */
interface Lane {
  isFanOut: boolean;
  below: Map<string, Lane>;
  /** What its next call comes after, unless `ended` has something newer. */
  join?: number;
  ended: CallState[];
}

type Step = { index: number; identity: { scope: string } };

const FAN_OUT = /^((?:parallel|pipeline)(?:#\d+)?):(?:item:)?(\d+)/;

/**
 * Works out the edges of a run's graph, which no script declares. A call comes after those that had last finished in
 * its own branch, or before that branch opened. Calls share these sets, so n calls after m make n + m edges.
 */
export class Joins {
  readonly sets: number[][] = [];
  readonly after = new Map<number, number>();
  private readonly root: Lane = { isFanOut: false, below: new Map(), ended: [] };
  /** Joins that a finished call came after, and their calls: that call stands for them from then on. */
  private readonly passedJoins = new Set<number>();
  private readonly passedCalls = new Set<number>();

  asked(call: Step): void {
    const join = this.advance(this.lanesOf(call).at(-1) ?? this.root);
    if (join !== undefined) this.after.set(call.index, join);
  }

  ended(call: CallState): void {
    for (const lane of this.lanesOf(call)) if (!lane.isFanOut) lane.ended.push(call);
    const join = this.after.get(call.index);
    if (join === undefined || this.passedJoins.has(join)) return;
    this.passedJoins.add(join);
    for (const index of this.sets[join] ?? []) this.passedCalls.add(index);
  }

  private advance(lane: Lane): number | undefined {
    const latest = lane.ended.splice(0).flatMap(({ index }) => (this.passedCalls.has(index) ? [] : index));
    if (latest.length > 0) lane.join = this.sets.push(latest.sort((a, b) => a - b)) - 1;
    return lane.join;
  }

  /** From the root down. All the stages of a pipeline's item are one lane. */
  private lanesOf({ identity }: Step): Lane[] {
    const lanes = [this.root];
    let lane = this.root;
    for (const segment of identity.scope.split("/").slice(1)) {
      const [, fanOut, branch] = FAN_OUT.exec(segment) ?? [];
      for (const name of fanOut && branch ? [fanOut, branch] : [segment]) {
        const next = lane.below.get(name) ?? {
          isFanOut: name === fanOut,
          below: new Map(),
          join: this.advance(lane),
          ended: [],
        };
        lane.below.set(name, next);
        lanes.push(next);
        lane = next;
      }
    }
    return lanes;
  }
}
