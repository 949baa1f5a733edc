import { existsSync } from "node:fs";
import { basename, relative } from "node:path";
import * as z from "zod";
import { readWithCompanions } from "../../../guest/dialects/index.js";
import { ID } from "../../../guest/journal/index.js";
import type { Json } from "../../../guest/support/index.js";
import { checkOptions, EXIT, isBuiltIn, isObject, MB, sha256, UserError } from "../../../guest/support/index.js";
import type { RunOptions } from "../../../guest/workflow/index.js";
import { optionsOf, resumeRequest, runOptions } from "../../../guest/workflow/index.js";
import { withAgentDefaults } from "../../compose/deployment.js";
import { byPolicy } from "../job-sandboxes.js";
import { runCommand } from "../steps/command.js";
import { ownSandboxOf } from "../steps/own-code.js";
import type { Step } from "../steps/step.js";
import type { SandboxRun } from "../steps/workflow.js";
import { engineCommand, onOwnCode, runInSandbox } from "../steps/workflow.js";
import type { Work } from "./work.js";

export const directRun = z.object({
  runId: z.string().regex(ID),
  /** A workflow on the host, and the folder whose child workflows and tools go with it. A resume may leave it out. */
  from: z.object({ file: z.string(), dir: z.string() }).optional(),
  args: z.custom<Json>().optional(),
  options: z.custom<RunOptions>(isObject, "must be an object").transform((given) => checkOptions(runOptions, given)),
  resume: resumeRequest.optional(),
  dryRun: z.boolean().optional(),
});
export type DirectRun = z.output<typeof directRun>;

export const directRunJob = z.object({
  kind: z.literal("workflow"),
  // A stored order must stay readable, also if a later release has dropped one of its options.
  order: directRun.extend({
    options: z.record(z.string(), z.unknown()).transform((options) => optionsOf({ options })),
  }),
});
/** A run that is asked of an agent directly, and not through its scheduler. */
export type DirectRunJob = z.output<typeof directRunJob>;

export function directRunWork({ kind, order }: DirectRunJob): Work {
  return {
    columns: { kind, work: JSON.stringify({ order }), source: "workflow command" },
    sandboxes: byPolicy,
    perform: async (steps) => ({
      status: "succeeded",
      result: JSON.stringify(await steps.only((step) => runOrdered(step, order))),
    }),
  };
}

async function runOrdered(step: Step, order: DirectRun): Promise<Json> {
  const { runId, args, resume } = order;
  const options = resume?.inherit ? order.options : withAgentDefaults(step.job.agent, order.options);
  const run: SandboxRun = { args, options, resume, files: step.job.deployment.files, ...(await filesOfOrder(order)) };
  if (order.dryRun) return planInSandbox(step, run, runId);
  if (!step.note.runId && !step.note.losses && !step.note.resumeFrom && step.job.row.attempt === 1)
    step.save({ runId });
  return runInSandbox(step, run, {});
}

/** What a resume would reuse depends on the sandbox's own files and settings, so it is worked out there. */
async function planInSandbox(step: Step, run: SandboxRun, runId: string): Promise<Json> {
  const own = run.resume && run.resume.code !== "latest" ? ownSandboxOf(step, run.resume.runId, {}) : undefined;
  const resume = own ? onOwnCode(step.job, run.resume) : run.resume;
  const { exitCode, output } = await runCommand(step, {
    // It gets a sandbox of its own, since a visit would count as a change to the run's.
    choice: { ...own, id: undefined, ...(own?.id && !own.origin ? { id: own.id } : { policy: "new" }) },
    shown: "a dry run",
    maxOutputBytes: 16 * MB,
    make: (paths) => engineCommand({ ...run, resume }, runId, paths, paths.guest, "dry-run.js"),
  });
  if (exitCode !== 0)
    throw new UserError(output.stderr.trim() || `its engine ended with code ${exitCode}`, EXIT.failed);
  return JSON.parse(output.stdout);
}

/** Resolves to the host's files for an order, by their path from its folder, and the name of that folder in the sandbox. */
async function filesOfOrder({
  from,
  options,
  resume,
}: DirectRun): Promise<{ folder: string; file?: string; files: Record<string, string> } | undefined> {
  if (!from) return undefined;
  const folder = `files-${sha256(from.dir).slice(0, 12)}`;
  if (resume?.inherit && !existsSync(from.file)) return { folder, files: {} }; // The run has a stored copy.
  // The sandbox has its own copy, which it finds by this path.
  if (isBuiltIn(from.file)) return { folder, file: `workflows/${basename(from.file, ".js")}.workflow.js`, files: {} };
  const read = await readWithCompanions(from.file, from.dir, options);
  const files = Object.fromEntries([...read].map(([path, text]) => [relative(from.dir, path), text]));
  return { folder, file: relative(from.dir, from.file), files };
}
