// Works out which finished calls saw files that someone else has changed since.

import { posix } from "node:path";
import { inputsMatcher } from "../../code/index.js";
import type { Effect } from "../../journal/index.js";
import {
  addUsage,
  type CallRecord,
  type CallResult,
  changedWorkspace,
  isInWorkspace,
  isOwnChange,
  NO_USAGE,
  type RunState,
  type Snapshot,
} from "../../journal/index.js";

/** This stands for the names where they cannot be told. */
const UNTOLD = "too many to name";

/** This stands for the inputs that are in no snapshot. */
export const UNSEEN_INPUTS = "an input that git does not track";

/** A change that someone other than the run made. */
interface OutsideChange {
  position: number;
  /** These are relative to the workspace. */
  paths: string[] | undefined;
  /** The position of the last change that the run's agents had made when this one was found. */
  lastOwn: number;
}

export interface WorkspaceView {
  /** The workspace's path from the top of the snapshots. */
  prefix: string;
  excluded: { has(path: string): boolean };
}

/** Returns the paths that count, as `inputs` would name them. */
export function fromWorkspace(paths: string[] | undefined, { prefix, excluded }: WorkspaceView): string[] | undefined {
  return paths
    ?.filter((path) => !excluded.has(path))
    .map((path) => (prefix ? posix.relative(`/top/${prefix}`, `/top/${path}`) : path));
}

export function among(paths: string[] | undefined, inputs: string[] | undefined): string[] {
  if (!paths) return inputs?.length === 0 ? [] : [UNTOLD];
  return inputs && paths.length > 0 ? paths.filter(inputsMatcher(inputs)) : paths;
}

/** A command costs nothing to run again, so only an agent's edit is protected from that. */
const isEdit = (effect: Effect): boolean => changedWorkspace(effect) && !effect.isCommand;

export class Timeline {
  private readonly lastOwn: number;
  private readonly outside: OutsideChange[];
  private readonly known = new Map<string, string[]>();

  constructor(snapshots: readonly Snapshot[] = [], view: WorkspaceView = { prefix: "", excluded: new Set() }) {
    const own = snapshots.flatMap((snapshot, position) =>
      isOwnChange(snapshot) && !snapshot.byCommands ? { position, ...snapshot } : [],
    );
    this.lastOwn = own.at(-1)?.position ?? 0;
    this.outside = snapshots.flatMap(({ by, paths, generation }, position) => {
      if (by === "run" || paths?.length === 0) return [];
      // A change of a later resume does not make history of a call that was out of date before it.
      const lastOwn = own.findLast((one) => one.generation <= generation)?.position ?? 0;
      return { position, paths: fromWorkspace(paths, view), lastOwn };
    });
  }

  /** A call is history if it is an agent that changed files, or ended before the last such agent did. */
  isHistory(effect: Effect, lastOwn: number = this.lastOwn): boolean {
    return isEdit(effect) || (isInWorkspace(effect) ? effect.to : 0) < lastOwn;
  }

  /** Returns the files among `inputs` that someone else has changed since a call saw them. */
  changedUnder(effect: Effect, inputs: string[] | undefined): string[] {
    if (!isInWorkspace(effect) || this.outside.length === 0) return [];
    const key = JSON.stringify([effect.from, effect.to, isEdit(effect), inputs]);
    const since = (): OutsideChange[] =>
      this.outside.filter(({ position, lastOwn }) => position > effect.from && !this.isHistory(effect, lastOwn));
    if (!this.known.has(key)) this.known.set(key, [...new Set(since().flatMap(({ paths }) => among(paths, inputs)))]);
    return this.known.get(key) as string[];
  }

  /** Says whether files have changed under a call that has a trace, and none of those that the script named. */
  needsRecheck(effect: Effect, inputs: string[] | undefined): boolean {
    const areInputsSame = !inputs || (inputs.length > 0 && this.changedUnder(effect, inputs).length === 0);
    return areInputsSame && this.changedUnder(effect, undefined).length > 0;
  }

  /** Returns what a resume is sure to pay for again. */
  outdated(records: CallRecord[]): RunState["outdated"] {
    const changedFor = ({ effect, details }: CallResult): string[] =>
      isInWorkspace(effect) && (effect.inputs || !details?.isTraced) ? this.changedUnder(effect, effect.inputs) : [];
    const stale = records.flatMap(({ result }) => (result?.value && changedFor(result).length > 0 ? result : []));
    if (stale.length === 0) return undefined;
    const paths = [...new Set([...new Set(stale.map(changedFor))].flat())].slice(0, 100);
    return { count: stale.length, usage: stale.reduce((sum, { usage }) => addUsage(sum, usage), NO_USAGE), paths };
  }
}
