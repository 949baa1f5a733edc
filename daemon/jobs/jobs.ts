// A job is one firing of a trigger, or one thing that a person asked of an agent. A nightly fix might go like this:
//
//   queued              the clock, an event or a command has added its row
//   working             `dispatch` has started it, and its step runs an engine in a sandbox
//   needs-answer        the run has reached `approve()`, and has nothing else to do
//   aside-needs-answer  ten minutes later its engine is ended, and its sandbox stops
//   aside-needs-turn    a person has answered
//   working             a resume of the run takes up the answer
//   ended
//
// `store/phase.ts` has these moves, `kinds/` what each kind of job does, `steps/` the record that lets a job go on after
// a crash, and `requests/` what its runs ask of the daemon.

import { EventEmitter } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import type { Logger } from "pino";
import { EXIT, parseDuration, UserError } from "../../guest/support/index.js";
import type { SchedulerSpec } from "../compose/schema.js";
import { jobTimeoutOf } from "../compose/time-limits.js";
import { Events } from "../scheduler/events.js";
import { JobQueue, type JobRequest } from "../scheduler/queue.js";
import { canGoOn, type Ending, type JobRow, type OpenJob, type Stop } from "../store/jobs.js";
import type { Store } from "../store/store.js";
import { subjectOfJob } from "../store/subjects.js";
import { shortId } from "../support/ids.js";
import { recordAttempt, recordEnd, reopen } from "./ending.js";
import type { ActiveJobs } from "./job.js";
import { Job, type JobServices } from "./job.js";
import type { Assignment } from "./kinds/kinds.js";
import { execute, workOf } from "./kinds/kinds.js";
import { tellEnding } from "./messages.js";
import { Questions } from "./questions.js";
import { SandboxLimit } from "./sandbox-limit.js";
import { askToSetAside, waitsInSharedSandbox } from "./steps/aside.js";
import { turnsOf } from "./turns.js";

/** How long a job that waits for a person keeps its sandbox, unless its agent has an `idle_timeout`. */
const WAIT_IN_SANDBOX = "10m";
const INPUT_POLL_MS = 20;

/** Starts, runs and stops jobs. It goes by the store alone, so a job that a crash left running is simply begun again. */
export class Jobs {
  /** This emits a job's id when it has news, and `ended` with each job's row. */
  readonly news = new EventEmitter().setMaxListeners(0);
  readonly queue: JobQueue;
  readonly events: Events;
  readonly questions: Questions;
  private readonly store: Store;
  /** These jobs have been told to set their run aside, and have not yet replied. */
  private readonly beingSetAside = new Set<string>();
  private readonly services: JobServices;
  private wakeUp?: NodeJS.Immediate;
  private halted = false;

  constructor(
    parts: Pick<JobServices, "home" | "store" | "sandboxes" | "setUps" | "notifier" | "disk">,
    private readonly active: ActiveJobs,
    private readonly logger: Logger,
  ) {
    const { store, sandboxes, disk } = parts;
    this.store = store;
    this.queue = new JobQueue(store, disk, (row) => {
      if (row.status === "queued") return this.wake();
      tellEnding(this.services, row);
      this.news.emit("ended", row);
    });
    this.events = new Events(store, this.queue);
    this.questions = new Questions(store, () => this.wake());
    this.services = {
      ...parts,
      events: this.events,
      questions: this.questions,
      sandboxLimit: new SandboxLimit(store, sandboxes),
      notify: (jobId) => this.news.emit(jobId),
      wake: () => this.wake(),
    };
  }

  /** Starts a job by hand, or queues it. */
  invoke(request: JobRequest, assignment: Assignment): JobRow {
    const work = workOf(assignment);
    work.check?.(request);
    const row = this.queue.ask(request, work.columns);
    this.dispatch();
    return this.store.jobs.get(row.id) ?? row;
  }

  invokeAll(requests: JobRequest[]): JobRow[] {
    for (const request of requests) workOf({ kind: "scheduler" }).check?.(request);
    const rows = this.queue.askAll(requests);
    this.dispatch();
    return rows.map(({ id }) => this.rowOf(id));
  }

  /** Takes a failed job up again where it failed, with its payload and the project as it is now. */
  retry(row: JobRow, by: string): JobRow {
    const { id, project, agent, kind, status } = row;
    if (!canGoOn(row))
      throw new UserError(
        `job ${shortId(id)} is ${status}, and only one that failed or was interrupted can be retried`,
      );
    if (kind === "exec") throw new UserError("an exec cannot be retried: run it again");
    const deployment = this.store.projects.active(project);
    if (row.trigger_id && !deployment.triggers[agent]?.some((trigger) => trigger.id === row.trigger_id))
      throw new UserError(`the trigger of job ${shortId(id)} is no longer in the project`);
    const subject = subjectOfJob(row);
    const latest = subject && !row.mock ? this.store.subjects.jobOf(subject.id) : row;
    if (latest && latest.id !== id)
      throw new UserError(`the news of job ${shortId(id)} has gone to job ${shortId(latest.id)}`);
    this.takeUp(row, `retried by ${by}`);
    return this.rowOf(id);
  }

  /** Has a job that has ended go on from the step at which it did. */
  takeUp(row: JobRow, why: string): void {
    const deployment = this.store.projects.active(row.project);
    this.queue.checkRoom({ deployment, agent: row.agent, mock: row.mock === 1, subject: subjectOfJob(row) }, row.kind);
    this.store.db.transaction(() => {
      reopen(this.store, row, deployment);
      this.store.jobs.log(row.id, {
        type: "scheduler.run.retrying",
        level: "warn",
        message: `${why}, after: ${row.error}`,
      });
    });
    this.dispatch();
  }

  /** Does what the open jobs are due for. The clock calls it each second. */
  dispatch(now: number = Date.now()): void {
    if (this.halted) return;
    this.services.notifier.flush();
    if (this.services.disk.trouble()) return;
    this.questions.expire(now);
    const groups = new Map<string, OpenJob[]>();
    for (const job of this.store.jobs.open()) {
      const key = job.kind === "scheduler" && !job.subject ? `${job.project} ${job.agent} ${job.mock}` : job.id;
      if (!groups.get(key)?.push(job)) groups.set(key, [job]);
    }
    for (const jobs of groups.values()) {
      try {
        this.dispatchGroup(jobs, now);
      } catch (error) {
        this.logger.error({ err: error, project: jobs[0]?.project, agent: jobs[0]?.agent }, "could not start a job");
      }
    }
    this.services.sandboxLimit.admit();
    for (const { job } of this.active.values()) job.poke();
  }

  /** Resolves when it has ended, to whether it was still open. */
  async stop(jobId: string, reason: string, how: Pick<Stop, "graceMs" | "cause"> = {}): Promise<boolean> {
    const wasOpen = this.halt(jobId, { status: "canceled", reason, ...how });
    const full = wasOpen && this.services.disk.trouble();
    if (full)
      throw new UserError(
        `job ${shortId(jobId)} is being stopped, but that cannot be recorded yet: ${full}`,
        EXIT.failed,
      );
    await this.active.get(jobId)?.done;
    // It may have been failing already, and have gone back to the queue for a retry.
    this.halt(jobId, { status: "canceled", reason, ...how });
    return wasOpen;
  }

  /** Gives a job's command more standard input, as soon as it is running. No data ends its input. */
  async input(jobId: string, data: Buffer): Promise<void> {
    for (let entry = this.active.get(jobId); entry; entry = this.active.get(jobId)) {
      if (entry.job.input) return entry.job.input(data);
      await sleep(INPUT_POLL_MS);
    }
    throw new UserError("the job is not running");
  }

  /** Stops a project's jobs, and starts none until `work` is done. */
  async whileStopped<T>(project: string, reason: string, work: () => Promise<T>): Promise<T> {
    this.queue.closing.add(project);
    try {
      const own = this.store.jobs.open().filter((job) => job.project === project);
      await Promise.all(own.map(({ id }) => this.stop(id, reason, { cause: "interrupted" })));
      return await work();
    } finally {
      this.queue.closing.delete(project);
    }
  }

  /** Starts no more. With a reason it stops those that are running; without, they are left to the next daemon. */
  async shutDown(reason?: string): Promise<void> {
    this.halted = true;
    const stop = (id: string): Promise<boolean> => this.stop(id, String(reason), { cause: "interrupted" });
    if (reason) await Promise.allSettled([...this.active.keys()].map(stop));
  }

  private wake(): void {
    this.wakeUp ??= setImmediate(() => {
      this.wakeUp = undefined;
      try {
        this.dispatch();
      } catch (error) {
        this.logger.error({ err: error }, "could not start jobs");
      }
    });
  }

  /** `jobs` are those of one scheduler, oldest first, or a single job of no scheduler. */
  private dispatchGroup(jobs: OpenJob[], now: number): void {
    const newest = jobs.at(-1) as OpenJob;
    const policy = this.schedulerOf(newest)?.concurrency_policy;
    const running = jobs.filter(({ phase }) => phase !== "queued");
    for (const open of running) this.watch(this.active.get(open.id)?.job ?? this.goOn(open.id), open, now);
    let inLine = jobs;
    if (policy === "replace" && newest.phase === "queued") {
      const stop: Stop = { status: "canceled", reason: `replaced by job ${shortId(newest.id)}` };
      for (const { id } of jobs.slice(0, -1)) this.halt(id, stop);
      inLine = [...running.map((job) => ({ ...job, phase: "working" as const })), newest];
    }
    if (this.queue.closing.has(newest.project)) return;
    const { due, makeWay } = turnsOf(inLine, policy === "parallel", now, ({ id }) =>
      waitsInSharedSandbox(this.store, id),
    );
    for (const { id } of makeWay) this.setAside(id);
    for (const { id, phase } of due) {
      if (phase === "queued") this.start(this.rowOf(id), now);
      else this.store.jobs.advance(id, "got-turn");
    }
  }

  /** Holds a running job to its timeout, and has one that waits for a person let go of its sandbox in time. */
  private watch(job: Job, { due_at, phase, waiting_since }: OpenJob, now: number): void {
    const { sandbox } = job.agent;
    if (phase === "needs-answer") {
      const isLong =
        now - (waiting_since ?? now) >= (parseDuration(sandbox?.idle_timeout ?? WAIT_IN_SANDBOX) ?? Infinity);
      if (isLong || this.services.sandboxLimit.isCrowded) this.setAside(job.row.id);
    } else if (phase === "working" && due_at !== null && due_at <= now) {
      job.stop({
        status: "failed",
        reason: `the job did not finish within its timeout of ${jobTimeoutOf(job.deployment, job.row)}`,
      });
    }
  }

  /** If this fails, the next tick asks again. */
  private setAside(id: string): void {
    if (this.beingSetAside.has(id)) return;
    this.beingSetAside.add(id);
    const done = (): void => void this.beingSetAside.delete(id);
    askToSetAside(this.services, id).then(done, done);
  }

  private schedulerOf({ project, agent, kind }: OpenJob): SchedulerSpec | undefined {
    return kind === "scheduler" ? this.store.projects.known(project).spec.agents[agent]?.scheduler : undefined;
  }

  /** A job takes the project's latest revision when it first starts, and keeps that to its end. */
  private start(row: JobRow, now: number): void {
    const isFirst = row.attempt === 0;
    const latest = this.store.projects.known(row.project);
    const hasTrigger = !row.trigger_id || latest.triggers[row.agent]?.some(({ id }) => id === row.trigger_id);
    const scheduler = this.schedulerOf(row);
    if (!latest.spec.agents[row.agent]?.enabled || (row.kind === "scheduler" && !scheduler) || !hasTrigger) {
      this.halt(row.id, { status: "canceled", reason: "its agent or trigger was removed or disabled while it waited" });
      return;
    }
    const timeoutMs = scheduler && parseDuration(jobTimeoutOf(latest, row) ?? "");
    const attempt = row.attempt + 1;
    const notes = [row.source, row.mock && "on mock", !isFirst && `attempt ${attempt}`];
    this.store.db.transaction(() => {
      this.store.jobs.advance(row.id, "started", {
        status: "running",
        attempt,
        error: null,
        due_at: timeoutMs ? now + timeoutMs : null,
        ...(isFirst && { revision: latest.revision, started_at: now }),
      });
      this.store.jobs.log(row.id, { type: "scheduler.run.started", message: notes.filter(Boolean).join(", ") });
    });
    this.begin(row.id);
  }

  private goOn(id: string): Job {
    const message = "the daemon was away, and goes on where the job was";
    this.store.jobs.log(id, { type: "scheduler.run.recovered", level: "warn", message });
    return this.begin(id);
  }

  private begin(id: string): Job {
    const row = this.rowOf(id);
    const latest = this.store.projects.known(row.project);
    const deployment = latest.revision === row.revision ? latest : this.store.projects.at(row.project, row.revision);
    const job = new Job(row, deployment ?? latest, this.services);
    const done = execute(job)
      .then((ending) => job.untilRoom(false).then(() => this.end(job, ending)))
      // It stays open in the store, so the next tick begins it again.
      .catch((error) => this.logger.error({ err: error, job: id }, "could not record the end of a job"))
      .finally(() => this.active.delete(id));
    this.active.set(id, { job, done });
    return job;
  }

  private end(job: Job, ending: Ending): void {
    recordAttempt(job, ending);
    this.active.delete(job.row.id);
    this.tellEnded(job.row.id);
    this.wake();
  }

  /** Returns whether the job was open. */
  private halt(id: string, stop: Stop): boolean {
    const status = this.store.jobs.get(id)?.status;
    if (status === "running") (this.active.get(id)?.job ?? this.goOn(id)).stop(stop);
    if (status === "queued") {
      this.store.jobs.markStopping(id, stop);
      recordEnd(this.services, id, { status: stop.status, error: stop.reason });
      this.tellEnded(id);
    }
    return status === "running" || status === "queued";
  }

  private tellEnded(id: string): void {
    const row = this.rowOf(id);
    this.news.emit(id);
    if (row.completed_at === null) return;
    this.news.emit("ended", row);
    this.logger.info({ job: id, project: row.project, agent: row.agent, status: row.status }, "job ended");
  }

  private rowOf(id: string): JobRow {
    return this.store.jobs.get(id) as JobRow;
  }
}
