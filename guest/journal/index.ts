export { checkShown, choiceFor, idOfQuestion, outcomeText } from "./choices.js";
export { changedWorkspace, codeText, isInWorkspace, isOwnChange, unstoredFoldersOf, worktreesOf } from "./code.js";
export {
  type Control,
  catchUp,
  controlSchema,
  isLive,
  MAX_WORDS_LENGTH,
  sendControl,
  takesWords,
  WORDS_RULE,
} from "./control.js";
export type { CallDescription, Failure, JournalEvent, Meta, Reason, Stored } from "./events.js";
export {
  type CallDetails,
  type CallIdentity,
  type CallRecord,
  type CallResult,
  type CapReport,
  type CodeState,
  capReport,
  codeState,
  type Effect,
  type EventBody,
  JOURNAL_VERSION,
  objectName,
  type Park,
  park,
  type Question,
  type QuestionOutcome,
  type RunHeader,
  type SavedWork,
  type Snapshot,
  type Ticket,
  type Usage,
  usageSchema,
  type Verdict,
} from "./events.js";
export { CallFailure, failureOf, RunFault } from "./faults.js";
export { secretsFor, secretsOfRunIn, writeFingerprints } from "./fingerprints.js";
export {
  awaiting,
  branchFailureText,
  CAP_PARK,
  type CallState,
  costOfChain,
  countByStatus,
  currentCalls,
  emptyRun,
  fold,
  hasEnded,
  markInterrupted,
  modelOfCall,
  parkText,
  RUN_STATUSES,
  type RunState,
  SET_ASIDE,
  savedBy,
  spentBy,
  waitingFor,
  wasOnlyWaiting,
} from "./fold.js";
export {
  callDirOf,
  checkRunId,
  engineSocketOf,
  findRunDir,
  hostRunDirs,
  ID,
  JOURNAL_FILE,
  runModes,
  runsDirOf,
  unlinkFromHome,
} from "./location.js";
export {
  type AgentRecord,
  type Completed,
  isAgentCall,
  type Outcome,
  outcomeOf,
  recordOf,
  refusedOutcome,
  type Unfinished,
  type Update,
  updateOf,
} from "./outcome.js";
export { fileIdOf, noteOutputs, outputsOf, redirections } from "./outputs.js";
export { JournalReader, readRun } from "./reader.js";
export { openRunFile } from "./run-file.js";
export { carryMasked, loadUnmasked, secretsSealedIn, storeMasked } from "./sealed.js";
export { claimantOf, claimSuccession, newestOfChain } from "./successor.js";
export { tickOf } from "./ticks.js";
export { addUsage, costNotes, costText, countedUsd, NO_USAGE, tokensOf } from "./usage.js";
export { loadValue, MAX_STORED_BYTES, syncPath } from "./values.js";
export { verdictOf } from "./verdict.js";
export { JournalWriter } from "./writer.js";
