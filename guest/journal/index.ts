export { choiceFor } from "./choices.js";
export { codeText, isOwnChange, worktreesOf } from "./code.js";
export { type Control, catchUp, controlSchema, isLive, sendControl } from "./control.js";
export type { CallDescription, Failure, JournalEvent, Meta, Reason, Stored } from "./events.js";
export {
  type CallIdentity,
  type CallRecord,
  type CallResult,
  type CodeState,
  codeState,
  type EventBody,
  JOURNAL_VERSION,
  type Made,
  objectName,
  type Question,
  type RunHeader,
  type Snapshot,
  type Ticket,
  type Usage,
  usageSchema,
} from "./events.js";
export { CallFailure, failureOf, RunFault } from "./faults.js";
export {
  branchFailureText,
  CAP_PARK,
  type CallState,
  costOfChain,
  countByStatus,
  emptyRun,
  fold,
  hasEnded,
  markAwaited,
  markInterrupted,
  modelOfCall,
  type Park,
  parkText,
  RUN_STATUSES,
  type RunState,
  SET_ASIDE,
  savedBy,
  spentBy,
  waitingFor,
} from "./fold.js";
export {
  callDirOf,
  checkRunId,
  findRunDir,
  hostRunDirs,
  ID,
  JOURNAL_FILE,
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
export { claimSuccession, newestOfChain } from "./successor.js";
export { addUsage, costNotes, costText, countedUsd, NO_USAGE, tokensOf } from "./usage.js";
export { loadValue, MAX_STORED_BYTES, syncPath } from "./values.js";
