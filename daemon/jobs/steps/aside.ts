// A run that waits for a person needs no sandbox. Its engine is ended, and a resume takes up the answer.
import { newRunId } from "../../../guest/workflow/index.js";
import type { Job } from "../job.js";
import type { SandboxChoice } from "../job-sandboxes.js";
import type { Step } from "./step.js";

/** It waits for a person, or has its answer and waits for its turn. */
export function hasLeftQueue({ store, row }: Job): boolean {
  return ["answer", "turn"].includes(store.jobs.waitingFor(row.id) ?? "");
}

/** The way to set aside the run that a step is seeing through. */
export function ownRunOf(step: Step, choice: SandboxChoice, runId: string): Job["ownRun"] {
  const { job, sandboxes } = step;
  let isAsking = false;
  const ask = async (): Promise<void> => {
    isAsking = true;
    const { command } = step.note;
    const found = command && (await job.services.sandboxes.rejoin(command.sandboxId));
    if (found && "supervisor" in found) await found.supervisor.controlRun(runId, { type: "set-aside" });
  };
  const done = (): void => {
    isAsking = false;
  };
  // If it fails, the next tick asks again.
  return {
    isShared: sandboxes.policyOf(choice) === "sticky",
    setAside: () => void (isAsking || ask().then(done, done)),
  };
}

/** Records that a run's engine has ended for that reason, and lets go of its sandbox. */
export async function setAside(step: Step, choice: SandboxChoice, runId: string): Promise<void> {
  const { job, sandboxes } = step;
  const { command } = step.note;
  job.store.db.transaction(() => {
    step.save({ runId: newRunId(), resumeFrom: runId, asItStood: true });
    job.store.jobs.update(job.row.id, { set_aside: 1 });
    job.log({
      type: "scheduler.workflow.set_aside",
      message: `${runId} is set aside, and goes on as ${step.note.runId} once it is answered`,
    });
  });
  await job.indexRuns(step.seq, false);
  if (command) await sandboxes.forget(command);
  if (command && sandboxes.policyOf(choice) !== "sticky") await sandboxes.release(command.sandboxId);
  job.services.wake();
}

/** Waits until a job that was set aside has its answer and its turn. For any other it does nothing. */
export async function whileAside(job: Job): Promise<void> {
  const { jobs } = job.store;
  if (!jobs.get(job.row.id)?.set_aside) return;
  await job.until(() => !hasLeftQueue(job));
  jobs.update(job.row.id, { set_aside: 0 });
}
