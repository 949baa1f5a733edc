import { existsSync } from "node:fs";
import { basename } from "node:path";
import { newestOfChain } from "../../../guest/journal/index.js";
import { originOf } from "../../workspaces/origin.js";
import type { SandboxChoice } from "../job-sandboxes.js";
import type { Step } from "./step.js";

/**
 * Returns the sandbox in which a resume goes on with its run's own code: the same one if no other job has been in it since,
 * and else a new one, made from what the run began with. It returns nothing for a run that the daemon does not know.
 */
export function ownSandboxOf(
  { job, sandboxes, seq }: Step,
  resumed: string,
  usual: SandboxChoice,
): SandboxChoice | undefined {
  const { store, row } = job;
  const dir = job.runDirOf(resumed);
  const newest = existsSync(dir) ? basename(newestOfChain(dir)) : resumed;
  const worked =
    store.runCode.sandboxOf({ ...row, runId: newest }) ?? store.runCode.sandboxOf({ ...row, runId: resumed });
  if (!worked) return undefined;
  const sandbox = store.sandboxes.get(worked.sandbox_id ?? "");
  const origin = originOf(worked);
  const isAsLeft =
    sandbox &&
    [worked.job_id, row.id].includes(sandbox.job_id ?? "") &&
    !job.services.sandboxes.isInUse(sandbox.id, row.id);
  // A rehearsal must not write where a real run worked, and the host never takes over a container's workspace.
  const isAlike = store.jobs.get(worked.job_id)?.mock === row.mock && (!usual.onHost || sandbox?.driver === "local");
  if (isAsLeft && isAlike)
    return { ...usual, id: sandbox.id, origin, policy: sandbox.policy === "sticky" ? "sticky" : "new" };
  // With no origin there is no source to go back to, and a sticky workspace's other files would be missing.
  if (!origin && sandboxes.policyOf(usual) === "sticky") return undefined;
  return { ...usual, policy: "new", key: `resume ${seq} ${newest}`, origin };
}
