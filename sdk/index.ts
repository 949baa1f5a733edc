import { currentPaths, type Paths } from "../guest/support/paths.js";
import { llm } from "./llm.js";
import { workflow, workflowFile } from "./workflow.js";

export type { Meta as RuntimeWorkflowMeta } from "../guest/journal/events.js";
export type {
  AgentRecord as RuntimeWorkflowAgent,
  Completed as RuntimeWorkflowResult,
  Completed as RuntimeWorkflowCompleted,
  Outcome as RuntimeWorkflowOutcome,
  Update as RuntimeWorkflowEvent,
} from "../guest/journal/outcome.js";
export type RuntimeWorkflowFailed = import("../guest/journal/outcome.js").Unfinished<"failed">;
export type RuntimeWorkflowAborted = import("../guest/journal/outcome.js").Unfinished<"aborted">;
export { RuntimeWorkflowError, RuntimeWorkflowProtocolError, RuntimeWorkflowTimeoutError } from "./errors.js";
export type { RuntimeLLMOptions, RuntimeLLMOutputSchema, RuntimeLLMResult } from "./llm.js";
export type { RuntimeWorkflowOptions } from "./workflow.js";
export type { Paths as RuntimePaths };
export { llm, workflow, workflowFile };

/** Fixed when the SDK is imported. */
export const paths: Paths = currentPaths();

export const runtime = { llm, paths, workflow, workflowFile };
export default runtime;
