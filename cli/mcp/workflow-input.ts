import * as z from "zod";
import { SLUG } from "../../guest/dialects/spec/index.js";
import type { RunOptions } from "../../guest/workflow/index.js";

export const agentProfiles = z
  .array(z.string().regex(SLUG))
  .optional()
  .describe("The agents that a WorkflowSpec may use (default: the compose file's)");

/** What names a workflow, and decides whether it is valid. */
export const ofWorkflow = {
  workflowPath: z
    .string()
    .default("workflows/release-diff-review.workflow.js")
    .describe("A file, or a name from workflow_list"),
  agentProfiles,
};

export function profileOptions({ agentProfiles: names }: { agentProfiles?: string[] }): RunOptions {
  return { agentProfiles: names && Object.fromEntries(names.map((name) => [name, {}])) };
}
