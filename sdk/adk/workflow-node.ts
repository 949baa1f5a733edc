import { basename, resolve } from "node:path";
import type { BaseNode, NodeContext, NodeOptions } from "@google/adk";
import { findRunDir, runsDirOf } from "../../guest/journal/index.js";
import { currentPaths, sha256 } from "../../guest/support/index.js";
import { type RuntimeWorkflowEvent, type RuntimeWorkflowOptions, workflowFile } from "../index.js";
import { adk, eventOf, inputOf, outputEvent } from "./adk.js";

export interface WorkflowNodeOptions extends Omit<RuntimeWorkflowOptions, "args" | "runId" | "resumeRunId" | "signal"> {
  /** ADK's own settings: `name` (by default from the file's), `description`, `retryConfig`, `inputSchema`, ... */
  node?: NodeOptions;
}

/**
 * Makes an ADK node of a workflow file of any dialect. The node's input is the workflow's `args`, and its output the
 * result. When ADK runs it again in one invocation, it resumes its last run.
 */
export function workflowNode(path: string, { node, ...options }: WorkflowNodeOptions = {}): BaseNode {
  const name = node?.name ?? `workflow_${basename(path).replace(/\..*/, "").replace(/\W/g, "_")}`;
  const runsDir = runsDirOf(resolve(options.stateRoot ?? currentPaths().stateRoot));

  const run = async (ctx: NodeContext, input: unknown): Promise<unknown> => {
    const stem = `adk-${sha256(`${ctx.invocationId} ${ctx.nodePath} ${ctx.runId}`).slice(0, 20)}`;
    let runs = 0;
    while (findRunDir(`${stem}-${runs + 1}`, runsDir)) runs++;
    const onUpdate = (update: RuntimeWorkflowEvent): void => {
      // Partial, so that a session does not store it.
      if (update.type === "phase")
        ctx.emit(eventOf(ctx, name, `Phase: ${update.title}\n`, { partial: true, customMetadata: { update } }));
      options.onUpdate?.(update);
    };
    const { result } = await workflowFile(path, {
      ...options,
      args: inputOf(input),
      runId: `${stem}-${runs + 1}`,
      resumeRunId: runs > 0 ? `${stem}-${runs}` : undefined,
      signal: ctx.abortSignal ?? ctx.invocationContext.abortSignal,
      onUpdate,
    });
    return outputEvent(ctx, name, result);
  };
  return adk.node(run, { rerunOnResume: true, ...node, name });
}
