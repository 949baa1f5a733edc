// Which finished calls saw files that someone else has changed since. It is pure.

import { posix } from "node:path";
import { inputsMatcher } from "../../code/index.js";
import {
  addUsage,
  type CallRecord,
  type CallResult,
  isOwnChange,
  NO_USAGE,
  type RunState,
  type Snapshot,
} from "../../journal/index.js";

/** Stands for the names where they cannot be told. */
const UNTOLD = "too many to name";

interface Foreign {
  position: number;
  /** From the workspace. */
  paths: string[] | undefined;
  /** The last change that the run itself had made when this was found. */
  lastOwn: number;
}

export interface Sight {
  /** Where the workspace is, from the top of the snapshots. */
  prefix: string;
  isLeftOut(path: string): boolean;
}

/** The paths that count, as `inputs` name them. */
export function fromWorkspace(paths: string[] | undefined, { prefix, isLeftOut }: Sight): string[] | undefined {
  return paths
    ?.filter((path) => !isLeftOut(path))
    .map((path) => (prefix ? posix.relative(`/top/${prefix}`, `/top/${path}`) : path));
}

export function among(paths: string[] | undefined, inputs: string[] | undefined): string[] {
  if (!paths) return inputs?.length === 0 ? [] : [UNTOLD];
  return inputs && paths.length > 0 ? paths.filter(inputsMatcher(inputs)) : paths;
}

export class Timeline {
  private readonly lastOwn: number;
  private readonly foreign: Foreign[];
  private readonly known = new Map<string, string[]>();

  constructor(snapshots: readonly Snapshot[] = [], sight: Sight = { prefix: "", isLeftOut: () => false }) {
    const own = snapshots.flatMap((snapshot, position) => (isOwnChange(snapshot) ? { position, ...snapshot } : []));
    this.lastOwn = own.at(-1)?.position ?? 0;
    this.foreign = snapshots.flatMap(({ by, paths, generation }, position) => {
      if (by === "run" || paths?.length === 0) return [];
      // A change of a later resume does not make history of a call that was out of date before it.
      return {
        position,
        paths: fromWorkspace(paths, sight),
        lastOwn: own.findLast((one) => one.generation <= generation)?.position ?? 0,
      };
    });
  }

  /** It is the run's last change, or ended before that did. */
  isHistory({ changed, until = 0 }: Pick<CallResult, "changed" | "until">, lastOwn: number = this.lastOwn): boolean {
    return changed === true || until < lastOwn;
  }

  changedUnder(
    result: Pick<CallResult, "looked" | "saw" | "until" | "changed">,
    inputs: string[] | undefined,
  ): string[] {
    const { looked, saw, until, changed } = result;
    if (!looked || saw === undefined || changed || this.foreign.length === 0) return [];
    const key = JSON.stringify([saw, until, inputs]);
    const since = (): Foreign[] =>
      this.foreign.filter(({ position, lastOwn }) => position > saw && !this.isHistory(result, lastOwn));
    if (!this.known.has(key)) this.known.set(key, [...new Set(since().flatMap(({ paths }) => among(paths, inputs)))]);
    return this.known.get(key) as string[];
  }

  /** What a resume is about to pay for again. */
  outdated(records: CallRecord[]): RunState["outdated"] {
    const stale = records.flatMap(({ result }) =>
      result?.value && !result.base && this.changedUnder(result, result.inputs).length > 0 ? result : [],
    );
    const paths = [
      ...new Set([...new Set(stale.map((result) => this.changedUnder(result, result.inputs)))].flat()),
    ].slice(0, 100);
    return stale.length > 0
      ? { count: stale.length, usage: stale.reduce((sum, { usage }) => addUsage(sum, usage), NO_USAGE), paths }
      : undefined;
  }
}
