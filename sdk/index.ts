import { currentPaths, type Paths } from "../guest/support/paths.js";
import { agent } from "./agent.js";
import { exec, shell } from "./exec.js";
import { env, log, report, ssh } from "./helpers.js";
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
export type { RuntimeAgentOptions, RuntimeAgentResult } from "./agent.js";
export { RuntimeWorkflowError, RuntimeWorkflowProtocolError, RuntimeWorkflowTimeoutError } from "./errors.js";
export { CommandError, type RuntimeCommandOptions, type RuntimeCommandResult } from "./exec.js";
export type { RuntimeLLMOptions, RuntimeLLMOutputSchema, RuntimeLLMResult } from "./llm.js";
export type { RuntimeWorkflowOptions } from "./workflow.js";
export type { Paths as RuntimePaths };
export { agent, env, exec, llm, log, report, shell, ssh, workflow, workflowFile };

/** Fixed when the SDK is imported. */
export const paths: Paths = currentPaths();

export const runtime = { agent, env, exec, llm, log, paths, report, shell, ssh, workflow, workflowFile };
export default runtime;
