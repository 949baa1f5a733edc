import * as z from "zod";
import type { Json } from "../support/json.js";

/** Raise this when an older reader would misread a journal, and convert the older form in `upgrade.ts`. */
export const JOURNAL_VERSION = 3;

const text = z.string();
const count = z.number();
/** In epoch milliseconds. A `Date` holds no more. */
const time = z.number().min(-8.64e15, "is not a time").max(8.64e15, "is not a time");

const [inFile, inPlace] = [z.object({ blob: text, bytes: count }), z.object({ json: z.custom<Json>() })];
/** Of a value that was masked, the whole: encrypted with the key of that name, in base64. */
const sealed = z.object({ key: text, box: z.union([inFile, inPlace]) }).optional();
const stored = z.union([inFile.extend({ sealed }), inPlace.extend({ sealed })]);
/** A value in the journal: in place when it is small, else in `values/<blob>.json` beside it. */
export type Stored = z.output<typeof stored>;

export const usageSchema = z.object({
  /** Cached input included. */
  inputTokens: count,
  cachedInputTokens: count,
  /** Reasoning included. */
  outputTokens: count,
  /** In US dollars, for the part that has a price. It is absent where none of it has. */
  costUsd: count.optional(),
  /** What the unpriced and unmetered parts count as against a cap. */
  assumedUsd: count.optional(),
  /** A model has no price. */
  unpriced: z.boolean().optional(),
  /** A price is that of a related model or tier, or a request that was cut was counted by its size. */
  estimated: z.boolean().optional(),
  /** A reply could not be read, so its tokens are missing. */
  unmetered: z.boolean().optional(),
  /** The gateway was bypassed, and the count is the program's own. */
  selfReported: z.boolean().optional(),
});
export type Usage = z.output<typeof usageSchema>;

const failure = z.object({
  message: text,
  name: text.optional(),
  /** The class of failure, such as `auth`, `timeout` or `schema`. */
  code: text.optional(),
  /** Frames of the user's own script. */
  stack: text.optional(),
  /** Of a change that was declined: who did that, and what they said. */
  by: text.optional(),
  words: text.optional(),
});
export type Failure = z.output<typeof failure>;

const meta = z.object({
  name: text,
  description: text,
  whenToUse: text.optional(),
  phases: z.array(z.object({ title: text, detail: text.optional(), model: text.optional() })).optional(),
});
export type Meta = z.output<typeof meta>;

export const PERMISSIONS = ["read-only", "workspace-write", "full"] as const;
export type Permissions = (typeof PERMISSIONS)[number];

/** The name of a git object. It becomes an argument of git, so it can be nothing else. */
export const objectName = text.regex(/^[0-9a-f]{40,64}$/, "is not the name of a git object");

export const codeState = z.object({
  /** The working files. Outside git it names a listing. */
  tree: text.regex(/^(listing-)?[0-9a-f]{40,64}$/, "is not the name of a tree"),
  /** Where a submodule was edited, `tree` has its files, and this has its commit. */
  plain: objectName.optional(),
  /** HEAD. */
  commit: objectName.optional(),
  branch: text.optional(),
  /** Branches, tags and stashes that were made there. */
  refs: z.record(text, objectName).optional(),
  /** The ignored files that calls made, as a tree. */
  ignored: objectName.optional(),
  /** The changed files that git would not write back as they are, byte for byte, as a tree. */
  unconverted: objectName.optional(),
  /** A blob that lists what calls removed, the empty folders that they made, and the modes that they set. */
  layout: objectName.optional(),
});
/** How a workspace or a worktree stands. */
export type CodeState = z.output<typeof codeState>;

const snapshot = codeState.extend({
  /** Who made it differ from the one before. */
  by: z.enum(["run", "other"]),
  /** The files in which it does. It is absent where they cannot be told. */
  paths: z.array(text).optional(),
  /** The run of its chain during which, or after which, that happened. */
  generation: count,
  /** Only commands and tools were at work, and no agent. */
  byCommands: z.boolean().optional(),
  /** Why this snapshot could not be taken. It then repeats the one before, and anything may have changed. */
  failed: text.optional(),
});
export type Snapshot = z.output<typeof snapshot>;

/** What a call's worktree holds, as commits that are kept with the run. */
const savedWork = z.object({
  /** The worktree's id. A merge's change has none. */
  worktree: text.optional(),
  /** The commit that the change starts from. */
  base: text.regex(/^[0-9a-f]{40,64}\^?$/, "is not the name of a commit"),
  changes: z.object({ branch: text, head: objectName, status: text, hasNoBranch: z.boolean().optional() }).optional(),
  /** Commits for all else that was there, by the branch that a fetch makes of each. */
  kept: z.record(text, objectName).optional(),
  /** A folder that holds work which could not be stored. Nothing deletes it unasked. */
  unstored: text.optional(),
});
export type SavedWork = z.output<typeof savedWork>;

const inWorkspace = {
  /** The positions of the latest snapshot when the call began, and when it ended. */
  from: count,
  to: count,
  /** The files that it looks at, where the script has named them. */
  inputs: z.array(text).optional(),
  /** A hash of those that are in no snapshot, since git ignores them or they lie outside. */
  unseen: text.optional(),
};
/** The call was a command or a tool, and not an agent. */
const isCommand = z.boolean().optional();
/** The call made ignored files that were too large to keep. */
const hasLostOutput = z.boolean().optional();

const effect = z.discriminatedUnion("kind", [
  /** It used no tool, so no file matters to it. */
  z.object({ kind: z.literal("none") }),
  z.object({ kind: z.literal("read"), ...inWorkspace }),
  /** It was allowed to write in the workspace, and used a tool. `changed` says whether a file then differed. */
  z.object({ kind: z.literal("wrote"), ...inWorkspace, changed: z.boolean(), hasLostOutput, isCommand }),
  /** It was about a commit, and not about the workspace's files. `worktree` is the one that it opened there. */
  z.object({ kind: z.literal("commit"), base: objectName, looked: z.boolean(), worktree: text.optional() }),
  /** It worked in a worktree, and left that in `state`. */
  z.object({
    kind: z.literal("worktree"),
    worktree: text,
    base: objectName,
    looked: z.boolean(),
    state: codeState,
    changed: z.boolean(),
    hasLostOutput,
    isCommand,
  }),
]);
/** What a call had to do with files. It decides for how long the call's result stays true. */
export type Effect = z.output<typeof effect>;

const ticket = z.object({
  id: text,
  /** The tick at which the attempt began. */
  began: count,
  base: objectName.optional(),
  /** The position of the snapshot that a remote attempt was sent. */
  snapshot: count.optional(),
  /** This is set where `id` is that of a provider's session, which holds the call's work since that snapshot. */
  session: z.object({ key: text, cwd: text, snapshot: count }).optional(),
});
/** Names an attempt that runs on another machine, or one that was interrupted, so that a resume can find it again. */
export type Ticket = z.output<typeof ticket>;

const identity = z.object({
  /** The call's key less its last segment. */
  scope: text,
  /** The `key` that the script gave it. */
  name: text.optional(),
  /** A hash of everything that shapes the answer. */
  content: text,
  /** Which call of this name and content it is in its scope, from 0. */
  occurrence: count,
  /** A hash of the prompt alone, by which a retry is recognised. */
  prompt: text,
});
/** What a resume matches a call by. */
export type CallIdentity = z.output<typeof identity>;

const description = z.object({
  kind: text,
  key: text,
  label: text,
  phase: text,
  promptPreview: text,
  provider: text.optional(),
  model: text.optional(),
  effort: text.optional(),
  agentType: text.optional(),
  isolation: text.optional(),
  permissions: text.optional(),
  /** The change that it publishes. */
  commit: objectName.optional(),
});
/** What people are shown of a call. */
export type CallDescription = z.output<typeof description>;

/** How a question ended. With no `answeredBy`, its time was up, and the answer is its default. */
const questionOutcome = z.object({ answer: text.optional(), answeredBy: text.optional() });
export type QuestionOutcome = z.output<typeof questionOutcome>;

const details = z.object({
  outcome: questionOutcome.optional(),
  /** What its permissions kept it from doing, and what would allow that. */
  denied: z.array(text).optional(),
  sessionId: text.optional(),
  /** The failures of the attempts before its last. */
  retried: z.array(failure).optional(),
  exitCode: count.optional(),
  /** This stands for the image and the set-up that a command ran on. */
  environment: text.optional(),
  /** It has a trace, in the journal or in the cache. */
  isTraced: z.boolean().optional(),
  /** It was reused after a recheck. */
  isRechecked: z.boolean().optional(),
  /** The earlier run that paid for it, where it came from the cache or was rechecked. */
  cachedFrom: text.optional(),
  /** The commit of the change that it published. What was pushed may be a copy of that. */
  published: objectName.optional(),
});
/** What only some kinds of call have to tell. */
export type CallDetails = z.output<typeof details>;

export const callTrace = z.object({
  /** What the agent was told of its label and phase. */
  about: text,
  launches: z.array(z.object({ protocol: z.enum(["openai", "anthropic", "gemini"]), packed: text })),
});
/** What a read-only call's model was shown, and what it replied. */
export type CallTrace = z.output<typeof callTrace>;

const result = z.object({
  value: stored.optional(),
  error: failure.optional(),
  /** The error's message once more, if a secret was taken out of it. */
  wholeMessage: stored.optional(),
  /** Its `CallTrace`, unless the cache has that. */
  trace: stored.optional(),
  effect,
  ticks: z.object({
    began: count,
    ended: count,
    /** The end of the write that this call stands for. A later call that began before it is out of date. */
    wrote: count.optional(),
    /** For an approval, the end of the last call before it. */
    follows: count.optional(),
  }),
  saved: savedWork.optional(),
  details: details.optional(),
  usage: usageSchema.optional(),
  /** The model that answered. */
  model: text.optional(),
  /** This counts from the start of its first attempt. */
  durationMs: count.optional(),
  /** The tokens spent when it ended, as the script's `budget` saw them. */
  spent: count,
  /** The run and call whose folder has its prompt and raw output. */
  origin: z.object({ runId: text, index: count }),
});
/** How a call came out: with a `value` or an `error`. */
export type CallResult = z.output<typeof result>;

const record = z.object({
  identity,
  key: text,
  result: result.optional(),
  /** It failed, and the script then sent the same prompt again with success. */
  overcome: z.boolean().optional(),
  /** The script had got this result when the resumed run began to wait for a person. */
  seenBeforeWait: z.boolean().optional(),
  /** It is a command that did not succeed, in a run that then failed. */
  isFailedCommand: z.boolean().optional(),
  /** Its attempt that was under way when the engine died. */
  ticket: ticket.optional(),
});
/** A call of an earlier run, as a resume knows it. One with no result never finished. */
export type CallRecord = z.output<typeof record>;

/** Why a call of a resumed run was not reused. */
export type Reason =
  | "new"
  | "prompt changed"
  | "settings changed"
  | "failed before"
  | "never finished"
  | "follows a call that wrote"
  | "follows other calls than it did"
  | "its output was not kept"
  | "its image or set-up changed"
  | `files changed: ${string}`
  | `not cached: ${string}`
  | "to be rechecked"
  | `rechecked: ${string}`
  | "no such answer was given"
  | "forced";

const activity = z.object({ kind: z.enum(["message", "tool", "notice"]), text });
export type Activity = z.output<typeof activity>;

const question = z.object({
  text,
  choices: z.array(text),
  default: text.optional(),
  /** What is to be read before answering, such as a diff. */
  detail: text.optional(),
});
export type Question = z.output<typeof question>;

const header = z.object({
  version: count,
  runId: text,
  generation: count,
  resumedFrom: text.optional(),
  /** The run that began this chain of resumes. */
  firstRunId: text,
  jobId: text.optional(),
  sandboxId: text.optional(),
  workspace: text,
  /** The code that it is about, as that stood when it started. */
  code: z.object({ commit: objectName.optional(), branch: text.optional(), uncommitted: count }).optional(),
  /** The calls that it was told to run again, by their keys. */
  forced: z.object({ rerun: z.array(text), redo: z.array(text) }).optional(),
  /** It was told to reuse results whatever has changed since. */
  reuseAll: z.boolean().optional(),
  /** Why its workspace has no snapshots. */
  untracked: text.optional(),
  /** Differs once its sandbox has been made anew. */
  workspaceId: text.optional(),
  /** Absent when the script was given as text. */
  file: text.optional(),
  script: stored.optional(),
  args: stored.optional(),
  /** Those of the two from which a secret was taken out. */
  masked: z.array(z.enum(["script", "args"])).optional(),
  /** As its caller gave them. `optionsOf` reads them. */
  options: z.record(text, z.unknown()),
  /** Tokens that earlier runs of the chain spent. */
  spentBefore: count,
  /** What they count as against a cap, in dollars. */
  costBefore: count.optional(),
});
export type RunHeader = z.output<typeof header>;

export const capReport = z.object({
  /** A day's cap has the name of its project or agent. The cap of a run has none. */
  dayOf: text.optional(),
  usd: count,
  spent: count,
  /** A subject's cap has its number. */
  subject: count.optional(),
  /** The cap is the compose file's, so `up` can raise it. */
  isInComposeFile: z.boolean(),
});
/** A cap on money that has been reached. */
export type CapReport = z.output<typeof capReport>;

export const park = z.object({
  /** With no `until`, only a higher cap ends the wait. */
  until: time.optional(),
  /** This is for people alone: a provider's own words, or those made of `cap`. */
  reason: text,
  cap: capReport.optional(),
});
/** Why calls are held back. */
export type Park = z.output<typeof park>;

const verdict = z.object({ passed: z.boolean(), reason: text.optional() });
/** Whether a run that completed counts as a success, given the failures that became `null` in it. */
export type Verdict = z.output<typeof verdict>;

const endStatus = z.enum(["completed", "failed", "aborted"]);
export type EndStatus = z.output<typeof endStatus>;

/** `n` counts lines from 1, so that a lost one shows. */
const event = <const Type extends string, Shape extends z.ZodRawShape>(type: Type, shape: Shape) =>
  z.object({ type: z.literal(type), n: count, at: time, ...shape });
const index = count;
const reason = z.custom<Reason>((value) => typeof value === "string");

export const journalEvent = z.discriminatedUnion(
  "type",
  [
    event("run_started", header.shape),
    event("call_carried", { record }),
    /** The script starts again, as a resume of its own calls so far. The records that it carries follow. */
    event("script_restarted", {}),
    /** A resume carries those of the runs before it. One that would repeat the last is not written. */
    event("snapshot", { snapshot }),
    /** The finished calls of the resumed run that looked at files which someone else has changed. */
    event("calls_outdated", { count, usage: usageSchema, paths: z.array(text) }),
    event("script_loaded", { meta, dialect: text, budgetOf: z.literal("output").optional() }),
    event("phase", { title: text }),
    /** Something that a dialect keeps for its own reports. */
    event("note", { kind: text, value: stored }),
    /** A reading of the clock, or the seed of random numbers. A resume carries them over, and gives them again. */
    event("read", { key: text, value: count }),
    event("log", { message: text, level: z.literal("warn").optional() }),
    /** `counted` is false when a failed call in the branch already stands for it. */
    event("branch_failed", {
      scope: text,
      error: failure,
      counted: z.boolean(),
      /** The script asked to be given the error, and so did not just get a `null`. */
      handled: z.boolean().optional(),
    }),
    event("call_asked", {
      index,
      identity,
      description,
      /** The carried record that it matched, by position. */
      claims: count.optional(),
      /** Its claimed record's result is used, and it does not run. */
      reused: z.boolean().optional(),
      reason: reason.optional(),
      /** The carried record that stood at its key, when it matched none. */
      displaces: count.optional(),
      /** The attempt that it picks up. */
      ticket: ticket.optional(),
    }),
    event("call_missed", { index, reason }),
    event("call_rechecking", { index }),
    event("call_started", { index, writes: z.boolean().optional(), ticket: ticket.optional() }),
    event("call_activity", { index, activity }),
    event("call_usage", { index, usage: usageSchema, model: text.optional() }),
    event("call_retrying", { index, error: failure, ticket: ticket.optional() }),
    event("call_waiting", { index, question }),
    event("call_answered", { index, outcome: questionOutcome.optional() }),
    event("call_reused", { index }),
    event("call_ended", { index, result }),
    event("call_skipped", { index, saved: savedWork.optional() }),
    /** `redo` is the index of a call that a new run is to make again, once the running ones have ended. */
    event("run_paused", { paused: z.boolean(), redo: index.optional() }),
    /** For a cap, `provider` is `CAP_PARK`, and only that of a day has an `until`. */
    event("run_parked", { provider: text, ...park.shape }),
    event("cap_changed", { maxCost: count }),
    event("run_woke", { provider: text }),
    event("run_ended", {
      status: endStatus,
      result: stored.optional(),
      error: failure.optional(),
      verdict: verdict.optional(),
    }),
  ],
  "is not that of a journal event",
);

/** One line. */
export type JournalEvent = z.output<typeof journalEvent>;
type Unstamped<Event> = Event extends unknown ? Omit<Event, "n" | "at"> : never;
export type EventBody = Unstamped<JournalEvent>;
