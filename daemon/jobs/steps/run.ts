import { existsSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import type { RunState } from "../../../guest/journal/index.js";
import { hasEnded, JOURNAL_FILE, loadUnmasked } from "../../../guest/journal/index.js";
import type { Command } from "../../../guest/supervisor/index.js";
import type { Json } from "../../../guest/support/index.js";
import { UserError } from "../../../guest/support/index.js";
import { newRunId } from "../../../guest/workflow/index.js";
import type { GuestPaths } from "../../sandbox/driver.js";
import type { SandboxChoice } from "../job-sandboxes.js";
import { hasLeftQueue, ownRunOf, setAside, whileAside } from "./aside.js";
import { type CommandResult, type JobCommand, outOfMemoryError, runCommand, SandboxLost } from "./command.js";
import type { Step } from "./step.js";

const MAX_LOSSES = 5;
const LOSS_BACKOFF_MS = 1000;
const STEADY_MS = 60_000;

export interface RunCommand extends Omit<JobCommand, "make"> {
  /** The command that starts the run. `resumeFrom` is set when the daemon resumes it, and then wins over all else. */
  make(paths: GuestPaths, runId: string, resumeFrom: string | undefined): Partial<Command>;
  /** The sandbox for the next engine, where that can differ from `choice`. */
  choose?(resumeFrom: string | undefined): SandboxChoice;
}

export interface CompletedRun {
  runId: string;
  run: RunState;
  result: Json;
  sandboxId: string;
  cellId: string;
}

/** Sees a run through to its end, and resumes it whenever its engine or its sandbox has died. It throws unless it completed. */
export async function completeRun(step: Step, given: RunCommand): Promise<CompletedRun> {
  const { job } = step;
  for (;;) {
    const { runId = newRunId(), resumeFrom, losses = 0 } = step.note;
    step.save({ ...step.note, runId });
    if (!step.note.command) await whileAside(job);
    const choice = given.choose?.(resumeFrom) ?? given.choice;
    job.ownRun = ownRunOf(step, choice, runId);
    const ended = await runCommand(step, {
      ...given,
      choice,
      make: (paths) => given.make(paths, runId, resumeFrom),
    }).catch(
      // A sandbox that will not start just after a loss is likely part of the same trouble.
      (error: Error) =>
        error instanceof SandboxLost || (losses && !step.note.command) ? error : Promise.reject(error),
    );

    const wasFull = await job.untilRoom(false);
    const runDir = job.runDirOf(runId);
    const run = existsSync(join(runDir, JOURNAL_FILE)) ? await job.readRun(runId) : undefined;
    const { sandboxId = "", id: cellId = "" } = step.note.command ?? {};
    if (run) job.noteRun(runId, sandboxId);
    job.signal.throwIfAborted();

    job.ownRun = undefined;
    if (run?.setAside && hasLeftQueue(job)) {
      await setAside(step, choice, runId);
      continue;
    }
    const wasLost = ended instanceof Error;
    if (!wasLost && ended.outOfMemory && run?.failedCount) throw outOfMemoryError(job, sandboxId);
    // Calls that failed for want of room are not the run's failures.
    const lackedRoom =
      run?.status === "completed" ? wasFull && run.failedCount > 0 : wasFull || run?.error?.code === "ENOSPC";
    if (run?.status === "completed" && run.result && !lackedRoom)
      return { runId, run, result: loadUnmasked(runDir, run.result), sandboxId, cellId };
    const why = lackedRoom ? "the disk was full" : wasLost ? ended.message : engineEnd(ended);
    // The engine refuses to resume a run whose own engine is still on its way out.
    const died = run ? !hasEnded(run) || (wasLost && run.status === "aborted") : wasLost || ended.signal || losses > 0;
    if (!died && !lackedRoom && !run?.setAside)
      throw new UserError(run ? `${runId} did not complete: ${run.error?.message ?? why}` : why, 1);
    if (run?.paused)
      throw new UserError(`${runId} was paused when it was lost, so it is not resumed by itself: ${why}`, 1);

    const inARow = run && gotSomewhere(run) ? 1 : losses + 1;
    if (inARow > MAX_LOSSES) throw new UserError(`${runId} was lost ${inARow} times in a row: ${why}`, 1);
    job.store.db.transaction(() => {
      // A run that was lost while it only waited must come back as one that was set aside does.
      const asItStood = run ? run.setAside || hasLeftQueue(job) : step.note.asItStood;
      step.save({ resumeFrom: run ? runId : resumeFrom, losses: inARow, asItStood });
      job.log({ type: "scheduler.workflow.resuming", level: "warn", message: `resuming ${runId}: ${why}` });
    });
    await sleep((inARow - 1) * LOSS_BACKOFF_MS, undefined, { signal: job.signal });
  }
}

function engineEnd({ output, exitCode, signal }: CommandResult): string {
  if (signal) return `its engine was killed by ${signal}`;
  return output.stderr.trim() || `its engine ended with code ${exitCode}`;
}

function gotSomewhere({ calls, parked, startedAt, lastEventAt }: RunState): boolean {
  const wasWaiting = parked.size > 0 || calls.some(({ question }) => question);
  return wasWaiting || calls.some(({ status }) => status === "done") || lastEventAt - startedAt > STEADY_MS;
}
