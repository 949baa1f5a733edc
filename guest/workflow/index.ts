export { type Answer, answerList, textFiles } from "./answers.js";
export {
  type AgentProfile,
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
