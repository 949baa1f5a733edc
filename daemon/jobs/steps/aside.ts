// A run that waits for a person needs no sandbox. Its engine is ended, and a resume takes up the answer.

import { newRunId } from "../../../guest/workflow/index.js";
import { isAside } from "../../store/phase.js";
import type { Store } from "../../store/store.js";
import type { Job, JobServices } from "../job.js";
import { noteOf, type Step } from "./step.js";

/** Returns the run that a job's step has started itself. One that a script's command started could not be brought back. */
function runOfStep({ steps }: Store, jobId: string): { runId: string; sandboxId: string } | undefined {
  const { runId, command } = noteOf(steps.inFlight(jobId));
  return runId && command ? { runId, sandboxId: command.sandboxId } : undefined;
}

const isSticky = ({ sandboxes }: Store, sandboxId: string = ""): boolean =>
  sandboxes.get(sandboxId)?.policy === "sticky";

export const waitsInSharedSandbox = (store: Store, jobId: string): boolean =>
  isSticky(store, runOfStep(store, jobId)?.sandboxId);

/** Tells the engine of a job's run to end. It refuses if it has work under way. */
export async function askToSetAside({ store, sandboxes }: JobServices, jobId: string): Promise<void> {
  const run = runOfStep(store, jobId);
  const found = run && (await sandboxes.rejoin(run.sandboxId));
  if (found && "supervisor" in found) await found.supervisor.controlRun(run.runId, { type: "set-aside" });
}

/** Records that a run's engine has ended for that reason, and lets go of its sandbox. */
export async function recordSetAside(step: Step, runId: string): Promise<void> {
  const { job, sandboxes } = step;
  const { command } = step.note;
  job.store.db.transaction(() => {
    step.save({ runId: newRunId(), resumeFrom: runId });
    job.store.jobs.advance(job.row.id, "set-aside");
    job.log({
      type: "scheduler.workflow.set_aside",
      message: `${runId} is set aside, and goes on as ${step.note.runId} once it is answered`,
    });
  });
  await job.indexRuns(step.seq, false);
  if (command) await sandboxes.forget(command);
  if (command && !isSticky(job.store, command.sandboxId)) await sandboxes.release(command.sandboxId);
  job.services.wake();
}

/** Waits until a job that was set aside has its answer and its turn. */
export function whileAside(job: Job): Promise<void> {
  return job.until(() => !isAside(job.store.jobs.phaseOf(job.row.id)));
}
