import { parseDuration } from "../../guest/support/index.js";
import type { Deployment } from "../compose/deployment.js";
import { nameOf } from "../compose/triggers.js";
import { canGoOn, type Ending, type JobRow } from "../store/jobs.js";
import type { Store } from "../store/store.js";
import type { Job } from "./job.js";
import { type MessageServices, tellEnding } from "./messages.js";
import { rewindSteps } from "./steps/step.js";

const LOGGED_AS = {
  succeeded: { type: "scheduler.run.completed", level: "info" },
  canceled: { type: "scheduler.run.canceled", level: "warn" },
  failed: { type: "scheduler.run.failed", level: "error" },
} as const;

/** The delay doubles with each retry, so many times at most. */
const MAX_DOUBLINGS = 6;

export function recordEnd(services: MessageServices, id: string, { status, result, error, exitCode }: Ending): void {
  const { db, jobs, steps, questions } = services.store;
  db.transaction(() => {
    jobs.advance(id, "ended", { status, result, error, exit_code: exitCode, completed_at: Date.now() });
    jobs.log(id, { ...LOGGED_AS[status], message: error });
    questions.withdrawAll(id);
    const row = jobs.get(id) as JobRow;
    if (!canGoOn(row)) steps.dropAfter(id, 0);
    tellEnding(services, row);
  });
}

/** Records how an attempt came out, in one transaction with the retry or the event that follows from a failure. */
export function recordAttempt(job: Job, { result, error, ...rest }: Ending): void {
  const { store, row, secrets } = job;
  const ending = { ...rest, result: result && secrets.maskJson(result), error: error && secrets.mask(error) };
  const { retry, on_failure } = (row.kind === "scheduler" && ending.status === "failed" && job.agent.scheduler) || {};
  store.db.transaction(() => {
    store.questions.withdrawAll(row.id);
    if (retry && row.attempt <= retry.max && !ending.isFinal) {
      const delayMs = (parseDuration(retry.delay) ?? 0) * 2 ** Math.min(row.attempt - 1, MAX_DOUBLINGS);
      const due_at = Date.now() + delayMs;
      rewindSteps(store, row.id);
      store.jobs.advance(row.id, "queued", { status: "queued", due_at, stopping: null, error: ending.error });
      const message = `retry ${row.attempt} of ${retry.max} at ${new Date(due_at).toISOString()}: ${ending.error}`;
      job.log({ type: "scheduler.run.retrying", level: "warn", message });
      return;
    }
    if (on_failure) {
      const runIds = store.jobs.runs(row.id).map((run) => run.run_id);
      const trigger = job.trigger ? nameOf(job.trigger) : null;
      const body = { project: row.project, trigger, error: ending.error ?? "", attempts: row.attempt, runIds };
      job.announce(on_failure.topic, body, "scheduler");
    }
    recordEnd(job.services, row.id, ending);
  });
}

/** Puts a failed job back in its queue, to go on from the step that failed. */
export function reopen(store: Store, { id }: JobRow, { revision }: Deployment): void {
  rewindSteps(store, id);
  store.jobs.advance(id, "queued", {
    status: "queued",
    revision,
    stopping: null,
    result: null,
    exit_code: null,
    completed_at: null,
  });
}
