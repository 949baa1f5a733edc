import { EXIT, UserError } from "../../guest/support/index.js";
import { parseCron } from "../compose/cron.js";
import type { Deployment } from "../compose/deployment.js";
import { agentOf } from "../compose/deployment.js";
import { declaredNameOf } from "../compose/repository-names.js";
import type { Schedule, Trigger } from "../compose/triggers.js";
import type { EventRow } from "../store/events.js";
import type { JobKind, JobRow } from "../store/jobs.js";
import type { Store } from "../store/store.js";
import { type JobSubject, subjectOfJob } from "../store/subjects.js";
import type { Disk } from "../support/disk.js";
import { idOf, newId, shortId } from "../support/ids.js";

const MAX_OPEN_JOBS = 10_000;

export class QueueFull extends UserError {}

export interface JobRequest {
  deployment: Deployment;
  agent: string;

  trigger?: Trigger;
  /** JSON text. */
  payload?: string;
  mock?: boolean;
  subject?: JobSubject;
}

/** Lets jobs in. Each starts out queued, and `Jobs` starts it when its scheduler's policy allows. */
export class JobQueue {
  /** Projects that are going down. */
  readonly closing = new Set<string>();

  constructor(
    private readonly store: Store,
    private readonly disk: Disk,
    /** Called, perhaps inside a transaction, for each job that is recorded. */
    private readonly onAdded: (row: JobRow) => void,
  ) {}

  /** A job that somebody asks for. It throws where a trigger's slot would be skipped. */
  ask(request: JobRequest, columns: Pick<JobRow, "kind"> & Partial<JobRow>): JobRow {
    this.checkRoom(request, columns.kind, false);
    const row = { ...rowOf(request, "manual"), ...columns };
    this.add(row);
    return row;
  }

  /** One job for each of an agent's repositories. One that is busy is skipped, and holds up no other. */
  askAll(requests: JobRequest[]): JobRow[] {
    const batch = newId();
    return this.store.db.transaction(() =>
      requests.map((request) => {
        if (!agentOf(request.deployment, request.agent).enabled)
          throw new UserError(`the agent ${declaredNameOf(request.agent)} is disabled`);
        const row = { ...rowOf(request, "manual"), batch };
        // A trial's job may still wait for its approval, and its work must not be paid for again.
        const twin = this.store.jobs.openWith(row);
        this.add(
          row,
          twin ? `job ${shortId(twin)} has the same payload, and has not ended` : this.obstacleTo(request, false),
        );
        return row;
      }),
    );
  }

  /** Throws unless a job that somebody asks for can be taken. */
  checkRoom(request: JobRequest, kind: JobKind, mayWait: boolean = true): void {
    if (!agentOf(request.deployment, request.agent).enabled)
      throw new UserError(`the agent ${request.agent} is disabled`);
    const open = request.subject && !request.mock ? this.store.subjects.jobOf(request.subject.id) : undefined;
    if (open?.completed_at === null)
      throw new UserError(`#${request.subject?.number} has the open job ${shortId(open.id)}`);
    const obstacle = this.obstacleTo(request, mayWait, kind);
    if (obstacle) throw new UserError(obstacle);
  }

  /** Records a trigger's slot once, and returns whether it is to run. `mayWait` lifts the policy `skip`. */
  fire(
    request: JobRequest & { trigger: Trigger },
    slot: number,
    how: { skipReason?: string; mayWait?: boolean },
  ): boolean {
    const reason = how.skipReason ?? this.obstacleTo(request, how.mayWait === true);
    return (
      this.add(
        { ...rowOf(request, sourceOf(request.trigger.schedule)), slot, batch: batchOf(request, String(slot)) },
        reason,
      ) && !reason
    );
  }

  /** An event waits its turn under every policy. When there is no room for it, its sender is told. */
  deliver(request: JobRequest, event: EventRow, skipReason?: string): void {
    const obstacle = skipReason ? undefined : this.obstacleTo(request, true);
    if (obstacle && event.source !== "system") throw new QueueFull(obstacle, EXIT.failed);
    this.add(
      { ...rowOf(request, event.topic), event_id: event.id, batch: batchOf(request, event.id) },
      skipReason ?? obstacle,
    );
  }

  private add(queued: JobRow, skipReason?: string): boolean {
    const row: JobRow = skipReason
      ? { ...queued, status: "skipped", phase: "ended", error: skipReason, completed_at: Date.now() }
      : queued;
    if (!this.store.jobs.add(row)) return false;
    const subject = subjectOfJob(row);
    if (subject && !row.mock) this.store.subjects.addJob(subject.id, row.id);
    if (skipReason) this.store.jobs.log(row.id, { type: "scheduler.run.skipped", level: "warn", message: skipReason });
    this.onAdded(row);
    return true;
  }

  private obstacleTo(
    { deployment, agent, mock, subject }: JobRequest,
    mayWait: boolean,
    kind: JobKind = "scheduler",
  ): string | undefined {
    if (this.closing.has(deployment.name)) return `${deployment.name} is going down`;
    const trouble = this.disk.trouble();
    if (trouble || kind !== "scheduler" || subject) return trouble;
    const open = this.store.jobs.openOf(deployment.name, agent, mock === true);
    if (open.length >= MAX_OPEN_JOBS) return `${agent} has ${MAX_OPEN_JOBS} jobs waiting already`;
    const skips = !mayWait && agentOf(deployment, agent).scheduler?.concurrency_policy === "skip";
    return skips && open[0]
      ? `${agent} is busy with job ${shortId(open[0])}, and its concurrency_policy is skip`
      : undefined;
  }
}

function batchOf({ deployment, agent, trigger }: JobRequest, cause: string): string | null {
  const declared = declaredNameOf(agent);
  return declared === agent ? null : idOf("batch", deployment.name, declared, trigger?.id ?? "", cause);
}

function sourceOf(schedule: Schedule): string {
  if (schedule.kind === "cron")
    return `cron:${schedule.expression}@${parseCron(schedule.expression, schedule.timezone).zone}`;
  if (schedule.kind === "event") return schedule.topic;
  return "ms" in schedule ? `${schedule.kind}:${schedule.ms}` : schedule.kind;
}

function rowOf({ deployment, agent, trigger, payload, mock, subject }: JobRequest, source: string): JobRow {
  return {
    id: newId(),
    project: deployment.name,
    agent,
    revision: deployment.revision,
    kind: "scheduler",
    work: null,
    trigger_id: trigger?.id ?? null,
    trigger_kind: trigger?.schedule.kind ?? null,
    source,
    slot: null,
    event_id: null,
    subject: subject ? JSON.stringify(subject) : null,
    batch: null,
    mock: Number(mock === true),
    status: "queued",
    attempt: 0,
    due_at: null,
    phase: "queued",
    waiting_since: null,
    stopping: null,
    payload: payload ?? null,
    result: null,
    error: null,
    exit_code: null,
    started_at: Date.now(),
    completed_at: null,
  };
}
