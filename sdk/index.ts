import type { Unfinished } from "../guest/journal/index.js";
import type { Paths } from "../guest/support/index.js";
import { currentPaths } from "../guest/support/index.js";
import { agent } from "./agent.js";
import { exec, shell } from "./exec.js";
import { env, log, report, ssh } from "./helpers.js";
import { llm } from "./llm.js";
import { workflow, workflowFile } from "./workflow.js";

export type {
  AgentRecord as RuntimeWorkflowAgent,
  Completed as RuntimeWorkflowResult,
  Completed as RuntimeWorkflowCompleted,
  Meta as RuntimeWorkflowMeta,
  Outcome as RuntimeWorkflowOutcome,
  Update as RuntimeWorkflowEvent,
} from "../guest/journal/index.js";
export type RuntimeWorkflowFailed = Unfinished<"failed">;
export type RuntimeWorkflowAborted = Unfinished<"aborted">;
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
