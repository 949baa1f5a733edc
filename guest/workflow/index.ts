export { type Answer, answerList, textFiles } from "./answers.js";
export type { MergeOutcome, MergeStep } from "./calls/merge.js";
export { holdsUnpublished } from "./calls/unpublished.js";
export { planResume, type ResumePlan } from "./dry-run.js";
export { DAEMON_ROUTES, type DaemonLine } from "./hosts/daemon-client.js";
export {
  type CommentRequest,
  Declined,
  OUTGOING,
  type Published,
  type PublisherReply,
  type PublisherRequest,
  type PublishRequest,
  type Remarks,
  type ReviewRequest,
  type SubjectRequest,
} from "./hosts/outgoing.js";
export type { RunProgress } from "./hosts/progress-reporter.js";
export type { GivenAnswer } from "./hosts/run-host.js";
export { recordChange } from "./lone-change.js";
export {
  type CachedAnswer,
  cachedAnswer,
  commitOf,
  type MemoryStore,
  type StateEntry,
  stateCommit,
  stateRead,
  valueFor,
  withAnswer,
} from "./memory/entries.js";
export { fileMemory, memoryKeyOf, pruneAnswers } from "./memory/file-memory.js";
export { readState, updateState } from "./memory/memory.js";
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
export type { ResumedRun } from "./resume/resumed-run.js";
export type { EndedRun, Follower } from "./script/dialect.js";
export type { Kernel } from "./script/kernel.js";
export { trimPools } from "./worktrees/checkout-maker.js";
export { unstoredIn, worktreesDirOf } from "./worktrees/checkouts.js";
