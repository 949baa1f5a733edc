export { type Answer, answerList, textFiles } from "./answers.js";
export type { HeldAnswer } from "./calls/approve.js";
export type { MergeOutcome, MergeStep } from "./calls/merge.js";
export { type HostOrder, type HostReply, OUTGOING, type Publication, type Remark } from "./calls/publish.js";
export { holdsUnpublished } from "./calls/unpublished.js";
export { recordChange } from "./lone-change.js";
export {
  type CachedAnswer,
  cachedAnswer,
  commitOf,
  type StateEntry,
  stateCommit,
  stateRead,
  valueFor,
  withAnswer,
} from "./memory/entries.js";
export { fileKeeper, memoryKeyOf, pruneAnswers } from "./memory/keepers.js";
export {
  type AgentProfile,
  failureAllowance,
  MAX_CONCURRENCY,
  type OptionInfo,
  optionsIn,
  optionsOf,
  type RunOptions,
  runOptions,
} from "./options.js";
export { newRunId, type ResumeRequest, type RunRequest, resumeRequest } from "./request.js";
export { planOf, type ResumePlan } from "./resume/plan.js";
export type { ResumedRun } from "./resume/resumed-run.js";
export type { EndedRun, Follower } from "./script/dialect.js";
export type { Kernel } from "./script/kernel.js";
export { excessFailures } from "./verdict.js";
export { strandedIn, worktreesDirOf } from "./worktrees/site.js";
export { handBack } from "./worktrees/worktree.js";
