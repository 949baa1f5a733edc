import type { NodeContext, Workflow } from "@google/adk";
import { inLanes } from "../../guest/dialects/index.js";
import type { SpecOperations } from "../../guest/dialects/spec/index.js";
import { interpretSpec, validateSpec } from "../../guest/dialects/spec/index.js";
import type { Json } from "../../guest/support/index.js";
import { sha256 } from "../../guest/support/index.js";
import { type AdkNode, adk, inputOf, outputEvent } from "./adk.js";

/**
 * Makes an ADK workflow of a WorkflowSpec, as parsed from its JSON. It throws on a spec that is invalid, or that names
 * a profile which `profiles` lacks.
 */
export function buildAdkWorkflow(document: unknown, profiles: Record<string, AdkNode>): Workflow {
  const { spec, errors } = validateSpec(document, Object.keys(profiles));
  if (errors) throw new Error(`the WorkflowSpec is refused:\n${errors.map(({ message }) => message).join("\n")}`);
  const name = spec.name.replaceAll("-", "_");
  const author = `${name}_orchestrator`;

  const orchestrate = async (ctx: NodeContext, input: unknown): Promise<unknown> => {
    const operations: SpecOperations = {
      async agent({ executionId, profile, message }) {
        // ADK answers a run id that it has seen from its record, so a rerun repeats no finished step.
        const runId = `generated-${sha256(executionId).slice(0, 20)}`;
        const { output } = await ctx.runNode(profiles[profile] as AdkNode, message, { runId, useSubBranch: true });
        return (output ?? null) as Json;
      },
      parallel: (branches, limit) =>
        inLanes(
          branches.map((branch) => () => branch(operations)),
          limit,
        ),
    };
    return outputEvent(ctx, author, await interpretSpec(spec, inputOf(input), operations));
  };
  const orchestrator = adk.node(orchestrate, { name: author, rerunOnResume: true });
  return new adk.Workflow({ name, description: spec.description, edges: [[adk.START, orchestrator]] });
}
