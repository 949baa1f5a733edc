import { UserError } from "../../guest/support/errors.js";
import { parseCron } from "../compose/cron.js";
import type { Schedule, Trigger } from "../compose/triggers.js";
import { agentOf } from "../deployment.js";
import { newId, shortId } from "../ids.js";
import type { RunOrder } from "../runs/run-order.js";
import type { EventRow } from "../store/events.js";
import type { JobKind, JobRow } from "../store/jobs.js";
import type { Deployment } from "../store/projects.js";
import type { Store } from "../store/store.js";
import type { Work } from "./work.js";

const MAX_OPEN_JOBS = 10_000;

export class QueueFull extends UserError {}

export interface JobRequest {
  deployment: Deployment;
  agent: string;
  /** By default `scheduler`. Only those jobs keep to its concurrency policy, timeout and retries. */
  kind?: JobKind;
  work?: Work;
  /** Run in place of the scheduler's own script or workflow. */
  order?: RunOrder;
  trigger?: Trigger;
  /** JSON text. */
  payload?: string;
  mock?: boolean;
}

/** Lets jobs in. Each starts out queued, and `Jobs` starts it when its scheduler's policy allows. */
export class JobQueue {
  /** Projects that are going down. */
  readonly closing = new Set<string>();

  constructor(
    private readonly store: Store,
    /** Called, perhaps inside a transaction, for each job that is recorded. */
    private readonly onAdded: (row: JobRow) => void,
  ) {}

  /** A job that somebody asks for. It throws where a trigger's slot would be skipped. */
  ask(request: JobRequest): JobRow {
    if (!agentOf(request.deployment, request.agent).enabled)
      throw new UserError(`the agent ${request.agent} is disabled`);
    const obstacle = this.obstacleTo(request, false);
    if (obstacle) throw new UserError(obstacle);
    const row = rowOf(request, request.order ? "workflow command" : "manual");
    this.add(row);
    return row;
  }

  /** Records a trigger's slot once, and returns whether it is to run. `mayWait` lifts the policy `skip`. */
  fire(
    request: JobRequest & { trigger: Trigger },
    slot: number,
    how: { skipReason?: string; mayWait?: boolean },
  ): boolean {
    const reason = how.skipReason ?? this.obstacleTo(request, how.mayWait === true);
    return this.add({ ...rowOf(request, sourceOf(request.trigger.schedule)), slot }, reason) && !reason;
  }

  /** An event waits its turn under every policy. When there is no room for it, its sender is told. */
  deliver(request: JobRequest, event: EventRow): void {
    const obstacle = this.obstacleTo(request, true);
    if (obstacle && event.source !== "system") throw new QueueFull(obstacle, 1);
    this.add({ ...rowOf(request, event.topic), event_id: event.id }, obstacle);
  }

  private add(queued: JobRow, skipReason?: string): boolean {
    const row: JobRow = skipReason
      ? { ...queued, status: "skipped", error: skipReason, completed_at: Date.now() }
      : queued;
    if (!this.store.jobs.add(row)) return false;
    if (skipReason) this.store.jobs.log(row.id, { type: "scheduler.run.skipped", level: "warn", message: skipReason });
    this.onAdded(row);
    return true;
  }

  private obstacleTo({ deployment, agent, kind = "scheduler" }: JobRequest, mayWait: boolean): string | undefined {
    if (this.closing.has(deployment.name)) return `${deployment.name} is going down`;
    if (kind !== "scheduler") return undefined;
    const open = this.store.jobs.openOf(deployment.name, agent);
    if (open.length >= MAX_OPEN_JOBS) return `${agent} has ${MAX_OPEN_JOBS} jobs waiting already`;
    const skips = !mayWait && agentOf(deployment, agent).scheduler?.concurrency_policy === "skip";
    return skips && open[0]
      ? `${agent} is busy with job ${shortId(open[0])}, and its concurrency_policy is skip`
      : undefined;
  }
}

function sourceOf(schedule: Schedule): string {
  if (schedule.kind === "cron")
    return `cron:${schedule.expression}@${parseCron(schedule.expression, schedule.timezone).zone}`;
  return schedule.kind === "event" ? schedule.topic : `${schedule.kind}:${schedule.ms}`;
}

function rowOf(
  { deployment, agent, kind = "scheduler", work, order, trigger, payload, mock }: JobRequest,
  source: string,
): JobRow {
  return {
    id: newId(),
    project: deployment.name,
    agent,
    revision: deployment.revision,
    kind,
    work: work ? JSON.stringify(work) : null,
    trigger_id: trigger?.id ?? null,
    trigger_kind: trigger?.schedule.kind ?? null,
    source,
    slot: null,
    event_id: null,
    mock: Number(mock === true),
    status: "queued",
    attempt: 0,
    due_at: null,
    stopping: null,
    payload: payload ?? null,
    run_order: order ? JSON.stringify(order) : null,
    result: null,
    error: null,
    exit_code: null,
    started_at: Date.now(),
    completed_at: null,
  };
}
