import { existsSync } from "node:fs";
import { basename, relative } from "node:path";
import * as z from "zod";
import { readWithCompanions } from "../../../guest/dialects/index.js";
import { ID } from "../../../guest/journal/index.js";
import type { Json } from "../../../guest/support/index.js";
import { checkOptions, isBuiltIn, isObject, sha256 } from "../../../guest/support/index.js";
import type { RunOptions } from "../../../guest/workflow/index.js";
import { resumeRequest, runOptions } from "../../../guest/workflow/index.js";
import { withAgentDefaults } from "../../compose/deployment.js";
import { byPolicy } from "../job-sandboxes.js";
import type { Step } from "../steps/step.js";
import type { SandboxRun } from "../steps/workflow.js";
import { planInSandbox, runInSandbox } from "../steps/workflow.js";
import type { Work } from "./work.js";

export const runOrder = z.object({
  runId: z.string().regex(ID),
  /** A workflow on the host, and the folder whose child workflows and tools go with it. A resume may leave it out. */
  from: z.object({ file: z.string(), dir: z.string() }).optional(),
  args: z.custom<Json>().optional(),
  options: z.custom<RunOptions>(isObject, "must be an object").transform((given) => checkOptions(runOptions, given)),
  resume: resumeRequest.optional(),
});
export type RunOrder = z.output<typeof runOrder>;

/** A run that is asked of an agent directly, and not through its scheduler. */
export interface OrderedJob {
  kind: "workflow";
  order: RunOrder;
}

export function orderedWork({ kind, order }: OrderedJob): Work {
  return {
    columns: { kind, run_order: JSON.stringify(order), source: "workflow command" },
    sandboxes: byPolicy,
    perform: async (steps) => ({
      status: "succeeded",
      result: JSON.stringify(await steps.only((step) => runOrdered(step, order))),
    }),
  };
}

async function runOrdered(step: Step, order: RunOrder): Promise<Json> {
  const { runId, args, resume } = order;
  const options = resume?.inherit ? order.options : withAgentDefaults(step.job.agent, order.options);
  const run: SandboxRun = { args, options, resume, files: step.job.deployment.files, ...(await filesOfOrder(order)) };
  if (resume?.dryRun) return planInSandbox(step, run, runId);
  if (!step.note.runId && !step.note.losses && !step.note.resumeFrom && step.job.row.attempt === 1)
    step.save({ runId });
  return runInSandbox(step, run, {});
}

/** The host's files for an order, by their path from its folder, and the name of that folder in the sandbox. */
async function filesOfOrder({
  from,
  options,
  resume,
}: RunOrder): Promise<{ folder: string; file?: string; files: Record<string, string> } | undefined> {
  if (!from) return undefined;
  const folder = `files-${sha256(from.dir).slice(0, 12)}`;
  if (resume?.inherit && !existsSync(from.file)) return { folder, files: {} }; // The run has a stored copy.
  // The sandbox has its own copy, which it finds by this path.
  if (isBuiltIn(from.file)) return { folder, file: `workflows/${basename(from.file, ".js")}.workflow.js`, files: {} };
  const read = await readWithCompanions(from.file, from.dir, options);
  const files = Object.fromEntries([...read].map(([path, text]) => [relative(from.dir, path), text]));
  return { folder, file: relative(from.dir, from.file), files };
}
