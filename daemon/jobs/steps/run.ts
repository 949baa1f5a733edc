import { existsSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import type { RunState } from "../../../guest/journal/index.js";
import { JOURNAL_FILE, loadUnmasked, wasOnlyWaiting } from "../../../guest/journal/index.js";
import type { Json } from "../../../guest/support/index.js";
import { EXIT, UserError } from "../../../guest/support/index.js";
import type { ResumeRequest } from "../../../guest/workflow/index.js";
import { newRunId } from "../../../guest/workflow/index.js";
import { hasGivenWay } from "../../store/phase.js";
import type { Job } from "../job.js";
import type { EngineEnd } from "./after-engine.js";
import { afterEngine } from "./after-engine.js";
import { recordSetAside, whileAside } from "./aside.js";
import { type JobCommand, outOfMemoryError, runCommand, SandboxLost } from "./command.js";
import type { Step } from "./step.js";

const LOSS_BACKOFF_MS = 1000;

/** Returns the command that starts the run. `resume` is set when the daemon resumes it, and then wins over all else. */
export type RunCommand = (runId: string, resume: ResumeRequest | undefined) => JobCommand;

export interface CompletedRun {
  runId: string;
  run: RunState;
  result: Json;
  sandboxId: string;
  cellId: string;
}

/** Sees a run through to its end, and resumes it whenever its engine or its sandbox has died. It throws unless it completed. */
export async function completeRun(step: Step, commandFor: RunCommand): Promise<CompletedRun> {
  const { job } = step;
  for (;;) {
    const end = await runEngine(step, commandFor);
    const { runId, run } = end;
    const { sandboxId = "", id: cellId = "" } = step.note.command ?? {};
    if (run) job.noteRun(runId, sandboxId);
    job.signal.throwIfAborted();
    const next = afterEngine(end);
    if (next.kind === "done" && run?.result)
      return { runId, run, result: loadUnmasked(job.runDirOf(runId), run.result), sandboxId, cellId };
    if (next.kind === "out-of-memory") throw outOfMemoryError(job, sandboxId);
    if (next.kind === "fail") throw new UserError(next.why, EXIT.failed);
    if (next.kind === "resume") await recordLoss(step, end, next);
    else await recordSetAside(step, runId);
  }
}

/** Starts the step's engine, or goes back to it, and resolves when its command has ended. */
async function runEngine(step: Step, commandFor: RunCommand): Promise<EngineEnd> {
  const { job } = step;
  const { runId = newRunId(), resumeFrom, losses = 0 } = step.note;
  step.save({ ...step.note, runId });
  if (!step.note.command) await whileAside(job);
  const resume = resumeFrom === undefined ? undefined : await resumeOf(job, resumeFrom);
  const command = await runCommand(step, commandFor(runId, resume)).catch(
    // A sandbox that will not start just after a loss is likely part of the same trouble.
    (error: Error) => (error instanceof SandboxLost || (losses && !step.note.command) ? error : Promise.reject(error)),
  );
  const wasDiskFull = await job.untilRoom(false);
  const run = await journalOf(job, runId);
  return { runId, run, command, wasDiskFull, losses, isWaiting: hasGivenWay(job.store.jobs.phaseOf(job.row.id)) };
}

async function journalOf(job: Job, runId: string): Promise<RunState | undefined> {
  return existsSync(join(job.runDirOf(runId), JOURNAL_FILE)) ? job.readRun(runId) : undefined;
}

/** A run that was lost while it only waited for a person comes back as one that was set aside does. */
async function resumeOf(job: Job, runId: string): Promise<ResumeRequest> {
  const run = await journalOf(job, runId);
  const wasWaiting = run && run.status !== "failed" && run.status !== "completed" && wasOnlyWaiting(run);
  return { runId, reuse: run?.setAside || wasWaiting ? "after-wait" : "after-loss" };
}

async function recordLoss(
  step: Step,
  { runId, run }: EngineEnd,
  { why, losses }: { why: string; losses: number },
): Promise<void> {
  const { job } = step;
  job.store.db.transaction(() => {
    step.save({ resumeFrom: run ? runId : step.note.resumeFrom, losses });
    job.log({ type: "scheduler.workflow.resuming", level: "warn", message: `resuming ${runId}: ${why}` });
  });
  await sleep((losses - 1) * LOSS_BACKOFF_MS, undefined, { signal: job.signal });
}
