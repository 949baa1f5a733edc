// The rules that say whether a resume may reuse a result. `docs/resume.md` lists them for users.
//
// Take a script that reviews, fixes and then tests, and a person who edits `a.txt` after the run has failed:
//
//   call    effect           on a resume
//   review  read             is reused, since it came before an agent's last edit
//   fix     wrote, changed   is reused, since it is that edit
//   test    wrote            runs again: "files changed: a.txt"
//
// `records.ts` turns the old journal into records, `matching.ts` finds each call's record, and this file judges it.

import { namesText } from "../../code/index.js";
import type { CallIdentity, CallRecord, CallResult, Reason, Ticket } from "../../journal/index.js";
import { isInWorkspace } from "../../journal/index.js";
import { among, Timeline, UNSEEN_INPUTS } from "./timeline.js";

/** How the commit that a record was about differs from today's, and whether the run itself made that difference. */
export type CommitMove = { paths: string[] | undefined; byRun: boolean };

/** What a call's result depends on, where that is not the workspace's files and the writes before it. */
export type Dependency =
  /** The call's content says it all. */
  | { kind: "content" }
  /** A person's answer depends on all that came before it. */
  | { kind: "position" }
  /** The call is about the commit `head`. `moved` is keyed by the other commits that records were about. */
  | { kind: "commit"; head?: string; moved: ReadonlyMap<string, CommitMove> };

export interface AskedCall {
  identity: CallIdentity;
  key: string;
  /** The tick of the last write that precedes it, or -1. */
  after: number;
  /** The tick at which the last call that precedes it ended, or -1. */
  follows: number;
  inputs?: string[];
  /** A hash of the inputs that are in no snapshot. */
  unseen?: string;
  dependsOn?: Dependency;
  environment?: string;
}

/** The run that is resumed. Nothing changes it. */
export interface PriorRun {
  records: readonly CallRecord[];
  timeline: Timeline;
  /** For each worktree that has a change, the tick of an agent's last edit there, or 0. */
  lastChanges: Map<string, number>;
  terms: {
    /** The keys of the calls that the user wants run again. */
    forced: Set<string>;
    /** All that follows those is to be run again too. */
    redoes: boolean;
    reusesAll: boolean;
    /** The run only waited for a person, and now goes on. */
    isAfterWait: boolean;
    /** The workspace was made anew, and so lacks what was too large to keep. */
    isNewWorkspace: boolean;
  };
}

export function priorRunOf(
  records: readonly CallRecord[],
  terms: Partial<PriorRun["terms"]> = {},
  timeline: Timeline = new Timeline(),
): PriorRun {
  const lastChanges = new Map<string, number>();
  for (const { result } of records) {
    if (result?.effect.kind !== "worktree" || !result.effect.changed) continue;
    const { worktree, isCommand } = result.effect;
    lastChanges.set(worktree, Math.max(isCommand ? 0 : result.ticks.ended, lastChanges.get(worktree) ?? 0));
  }
  const usual = {
    forced: new Set<string>(),
    redoes: false,
    reusesAll: false,
    isAfterWait: false,
    isNewWorkspace: false,
  };
  return { records, timeline, lastChanges, terms: { ...usual, ...terms } };
}

const HOLDS = "holds";

/** A rule gives a reason to run the call, or says that the result holds, or leaves it to the rules after it. */
type Rule = (
  result: CallResult,
  call: AskedCall,
  prior: PriorRun,
  record: CallRecord,
) => Reason | typeof HOLDS | undefined;

const filesChanged = (paths: string[]): Reason | typeof HOLDS =>
  paths.length > 0 ? `files changed: ${namesText(paths)}` : HOLDS;

const lostOutputIsMadeAgain: Rule = ({ effect, details }, _call, { terms }) =>
  terms.isNewWorkspace && effect.kind === "wrote" && effect.hasLostOutput && details?.exitCode !== undefined
    ? "its output was not kept"
    : undefined;

const aWaitChangesNothing: Rule = (_result, _call, { terms }, { seenBeforeWait }) =>
  terms.isAfterWait && seenBeforeWait ? HOLDS : undefined;

const aLateFailedCommandRunsAgain: Rule = (
  { effect, ticks },
  _call,
  { lastChanges, timeline },
  { isFailedCommand },
) => {
  if (!isFailedCommand) return undefined;
  const isHistory =
    effect.kind === "worktree" ? ticks.ended <= (lastChanges.get(effect.worktree) ?? 0) : timeline.isHistory(effect);
  return isHistory ? undefined : "failed before";
};

const aCommandNeedsItsEnvironment: Rule = ({ details }, { environment }, { terms }) =>
  environment && details?.environment && details.environment !== environment && !terms.reusesAll
    ? "its image or set-up changed"
    : undefined;

const anApprovalKeepsItsPosition: Rule = ({ ticks }, { dependsOn, follows }) => {
  if (dependsOn?.kind !== "position" || ticks.follows === undefined) return undefined;
  return ticks.follows === follows ? HOLDS : "follows other calls than it did";
};

const filesMayNotMatter: Rule = (_result, { dependsOn }, { terms }) =>
  terms.reusesAll || dependsOn?.kind === "content" ? HOLDS : undefined;

const aCommitMayHaveMoved: Rule = ({ effect, ticks }, { dependsOn, inputs, after }, { lastChanges }) => {
  if (dependsOn?.kind !== "commit" || !("base" in effect)) return undefined;
  const move = dependsOn.moved.get(effect.base);
  const changed = move ? among(move.paths, inputs) : [];
  if (changed.length > 0 && move?.byRun && ticks.began < after) return "follows a call that wrote";
  // A worktree that made a change is history, and keeps its base.
  return effect.looked && !lastChanges.has(effect.worktree ?? "") ? filesChanged(changed) : HOLDS;
};

const aNewerWriteComesFirst: Rule = ({ ticks, details }, { after, inputs }, { terms }) => {
  if (ticks.began >= after) return undefined;
  return details?.isTraced && !inputs && !terms.redoes ? "to be rechecked" : "follows a call that wrote";
};

const itsUnseenInputsAreAsTheyWere: Rule = ({ effect }, { inputs, unseen }, { timeline }) =>
  isInWorkspace(effect) && inputs && effect.unseen !== unseen && !timeline.isHistory(effect)
    ? filesChanged([UNSEEN_INPUTS])
    : undefined;

const aTraceSaysWhichFilesMatter: Rule = ({ effect, details }, { inputs }, { timeline }) =>
  details?.isTraced && timeline.needsRecheck(effect, inputs) ? "to be rechecked" : undefined;

const itsFilesAreAsTheyWere: Rule = ({ effect }, { inputs }, { timeline }) =>
  filesChanged(timeline.changedUnder(effect, inputs));

/** The first rule that has an answer decides. */
const RULES: Rule[] = [
  lostOutputIsMadeAgain,
  aWaitChangesNothing,
  aLateFailedCommandRunsAgain,
  aCommandNeedsItsEnvironment,
  anApprovalKeepsItsPosition,
  filesMayNotMatter,
  aCommitMayHaveMoved,
  aNewerWriteComesFirst,
  itsUnseenInputsAreAsTheyWere,
  aTraceSaysWhichFilesMatter,
  itsFilesAreAsTheyWere,
];

/** Returns why a record's result is no longer true of `call`, if it is not. */
export function staleness(prior: PriorRun, record: CallRecord, call: AskedCall): Reason | undefined {
  if (!record.result) return undefined;
  for (const rule of RULES) {
    const answer = rule(record.result, call, prior, record);
    if (answer) return answer === HOLDS ? undefined : answer;
  }
  return undefined;
}

/** Returns why a call has to run although it has this record, if it has to. */
export function reasonToRun(prior: PriorRun, record: CallRecord, call: AskedCall): Reason | undefined {
  const { forced, isAfterWait } = prior.terms;
  if (forced.has(record.key)) return "forced";
  if (!record.result) return "never finished";
  if (record.result.error && !record.overcome && !(isAfterWait && record.seenBeforeWait)) return "failed before";
  return staleness(prior, record, call);
}

/** An attempt that went on without its engine is picked up on the terms on which its result would be reused. */
export function ticketHolds(
  { terms, timeline }: PriorRun,
  { base, began, snapshot, session }: Ticket,
  call: AskedCall,
): boolean {
  const { dependsOn, after, inputs } = call;
  if (terms.reusesAll) return true;
  const seen = session?.snapshot ?? snapshot;
  if (seen !== undefined && timeline.changedUnder({ kind: "read", from: seen, to: seen }, inputs).length > 0)
    return false;
  return base && dependsOn?.kind === "commit"
    ? base === dependsOn.head
    : dependsOn?.kind === "content" || began >= after;
}

/** Returns the tick of the write that a call stands for, if any. `previous` is its result in the resumed run. */
export function writeTickOf(
  { effect, isWrite, error, details }: Pick<CallResult, "effect" | "details"> & { isWrite?: boolean; error?: unknown },
  ended: number,
  { isRedone, previous }: { isRedone: boolean; previous?: CallResult },
): number | undefined {
  // What follows a call that is redone must be redone too, which is just how a call that wrote is treated.
  if (isRedone) return ended;
  if (!isWrite) return undefined;
  const endsAlike = Boolean(previous?.error) === Boolean(error) && previous?.details?.exitCode === details?.exitCode;
  // A call that runs again, changes no file and ends as before is no new write.
  return previous && endsAlike && effect.kind === "wrote" && !effect.changed ? previous.ticks.wrote : ended;
}
