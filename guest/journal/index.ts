export { type Control, catchUp, controlSchema, isLive, sendControl } from "./control.js";
export type { CallDescription, Failure, JournalEvent, Meta, Reason, Stored } from "./events.js";
export { failureOf } from "./faults.js";
export {
  addUsage,
  branchFailureText,
  type CallState,
  countByStatus,
  emptyRun,
  fold,
  hasEnded,
  markInterrupted,
  NO_USAGE,
  RUN_STATUSES,
  type RunState,
  spentBy,
  tokensOf,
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
export { JournalReader, readRun } from "./reader.js";
export { openRunFile } from "./run-file.js";
export { loadValue, MAX_STORED_BYTES } from "./values.js";
