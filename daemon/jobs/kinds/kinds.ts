import * as z from "zod";
import { clip, messageOf } from "../../../guest/support/index.js";
import { Declined } from "../../../guest/workflow/index.js";
import type { Ending, JobRow } from "../../store/jobs.js";
import type { Job } from "../job.js";
import { JobSandboxes } from "../job-sandboxes.js";
import { Steps } from "../steps/step.js";
import type { DirectRunJob } from "./direct-run.js";
import { directRunJob, directRunWork } from "./direct-run.js";
import type { ScheduledJob } from "./scheduled.js";
import { scheduledWork } from "./scheduled.js";
import type { TaskJob } from "./task.js";
import { taskJob, taskWork } from "./task.js";
import type { Work } from "./work.js";
import { BadInput } from "./work.js";

const MAX_ERROR_LENGTH = 16_000;

/** What a job is for. */
export type Assignment = ScheduledJob | DirectRunJob | TaskJob;

const storedAssignment = z.discriminatedUnion("kind", [
  z.object({ kind: z.literal("scheduler") }),
  directRunJob,
  taskJob,
]);

export function assignmentOf({ kind, work }: JobRow): Assignment {
  return storedAssignment.parse({ ...JSON.parse(work ?? "{}"), kind });
}

export function workOf(assignment: Assignment): Work {
  if (assignment.kind === "scheduler") return scheduledWork;
  return assignment.kind === "workflow" ? directRunWork(assignment) : taskWork(assignment);
}

/** Does a job's work, or goes on with it, and lets go of its sandboxes. A failure is an ending too. */
export async function execute(job: Job): Promise<Ending> {
  const work = workOf(assignmentOf(job.row));
  const steps = new Steps(job, new JobSandboxes(job, work.sandboxes(job)));
  const ending = await perform(work, steps).finally(() => steps.close());
  // A command's own exit code is what `run` and `exec` are asked for.
  const isJudged = ending.status === "succeeded" && ending.exitCode === undefined;
  const excess = isJudged ? job.store.jobs.firstExcess(job.row.id)?.excess : undefined;
  const judged: Ending = excess ? { ...ending, status: "failed", error: clip(excess, MAX_ERROR_LENGTH) } : ending;
  const declined = judged.status === "failed" && (await uncaughtDecline(job));
  return declined ? { status: "canceled", error: job.secrets.mask(declined.message) } : judged;
}

/** Resolves to a person's no, if nothing but that made a job's last run fail. The journal's word alone is not taken. */
async function uncaughtDecline(job: Job): Promise<Declined | undefined> {
  const { store, row } = job;
  const [answer, last] = [store.questions.declined(row.id), store.jobs.runs(row.id).at(-1)];
  if (!answer || !last) return undefined;
  const { error, unhandled = [] } = (await job.readRun(last.run_id).catch(() => undefined)) ?? {};
  const failures = [...(error ? [error] : []), ...unhandled];
  return failures.length > 0 && failures.every(({ code }) => code === "declined") ? new Declined(answer) : undefined;
}

async function perform(work: Work, steps: Steps): Promise<Ending> {
  const { job } = steps;
  try {
    job.signal.throwIfAborted();
    return await work.perform(steps);
  } catch (thrown) {
    const { status = "failed", reason = messageOf(thrown) } = job.stopping ?? {};
    return { status, error: clip(job.secrets.mask(reason), MAX_ERROR_LENGTH), isFinal: thrown instanceof BadInput };
  }
}
