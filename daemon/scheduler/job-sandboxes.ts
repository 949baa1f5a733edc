import { setTimeout as sleep } from "node:timers/promises";
import { messageOf } from "../../guest/support/errors.js";
import type { SandboxPolicy } from "../compose/schema.js";
import { idOf } from "../ids.js";
import { DriverAway, type Loss } from "../sandbox/driver.js";
import type { Lease, Sandboxes } from "../sandbox/sandboxes.js";
import type { SandboxRow } from "../store/sandboxes.js";
import type { CallNote } from "./calls.js";
import { onHost } from "./host-engine.js";
import type { Job } from "./job.js";

const AWAY_POLL_MS = 1000;
const MAX_AWAY_POLLS = 900;

/** Which sandbox a call wants. */
export interface Place {
  /** By default its trigger's, or else its scheduler's. */
  policy?: SandboxPolicy;
  title?: string;
  /** Under `new`, calls with different keys get different sandboxes. */
  key?: string;
  /** For an engine whose calls go to an executor. No container has ever had this sandbox's workspace. */
  onHost?: boolean;
}

/** The sandboxes of one job. Their ids follow from the job's, so a replay or a retry finds the same workspaces. */
export class JobSandboxes {
  private readonly all: Sandboxes;

  constructor(private readonly job: Job) {
    this.all = job.services.sandboxes;
  }

  policyOf(place: Place): SandboxPolicy {
    const { work, trigger, agent } = this.job;
    if (work) return "new";
    return place.policy ?? trigger?.declared?.sandbox_policy ?? agent.scheduler?.sandbox_policy ?? "new";
  }

  idFor(place: Place): string {
    const { row, work } = this.job;
    if (place.onHost) return idOf("sandbox", this.idFor({ ...place, onHost: false }), "host");
    if (work) return work.sandboxId;
    return this.policyOf(place) === "sticky"
      ? idOf("sandbox", row.project, row.agent, row.trigger_id ?? "")
      : idOf("sandbox", row.id, place.key ?? "");
  }

  async acquire(place: Place): Promise<Lease> {
    const { deployment, row, store, work, signal } = this.job;
    const id = this.idFor(place);
    const used = store.jobs.sandboxIds(row.id);
    const known = store.sandboxes.get(id)?.policy;
    const request = {
      id,
      deployment: place.onHost ? onHost(deployment, row.agent) : deployment,
      agent: row.agent,
      policy: known !== "sticky" && work?.after === "keep" ? ("kept" as const) : (known ?? this.policyOf(place)),
      title: place.title,
      jobId: row.id,
      asItIs: used.includes(id) || work !== undefined,
      isVisit: work?.after === "leave",
      signal,
      onChange: (what: string, message?: string) => this.changed(id, what, message),
    };
    // Somebody who has just asked for the job is told at once that Docker is away. Nobody else is there to ask again.
    const isAttended = row.slot === null && row.event_id === null && row.attempt === 1 && used.length === 0;
    return isAttended ? this.all.acquire(request) : this.patiently(() => this.all.acquire(request));
  }

  rejoin(id: string): Promise<Lease | Loss> {
    return this.patiently(() => this.all.rejoin(id));
  }

  /** Stops a sandbox that the job is done with, unless it is meant to stay. */
  async release(id: string): Promise<void> {
    const { row, store, work } = this.job;
    const isFree = ({ policy }: SandboxRow): boolean =>
      policy !== "sticky" && work?.after !== "keep" && work?.after !== "leave" && !this.all.isInUse(id, row.id);
    try {
      store.sandboxes.touch(id);
      if (await this.all.stop(id, isFree)) this.changed(id, "stopped");
      if (work?.after === "remove") await this.all.remove(id, isFree);
    } catch (error) {
      this.job.log({ type: "scheduler.sandbox.stop_failed", level: "error", message: messageOf(error), sandboxId: id });
    }
  }

  async close(): Promise<void> {
    const { row, store } = this.job;
    // A job that was stopped before its replay got that far still has a command running.
    const { command }: CallNote = JSON.parse(store.calls.inFlight(row.id)?.note ?? "{}");
    const found = command && (await this.all.rejoin(command.sandboxId).catch(() => undefined));
    if (found && "supervisor" in found) await found.supervisor.forget(command.id).catch(() => undefined);
    for (const id of store.jobs.sandboxIds(row.id)) await this.release(id);
  }

  private changed(sandboxId: string, what: string, message?: string): void {
    const { row, store } = this.job;
    this.job.log({ type: `scheduler.sandbox.${what}`, sandboxId, message });
    if (what === "waiting") return;
    const { title = null, driver = null } = store.sandboxes.get(sandboxId) ?? {};
    const noun = row.kind === "scheduler" ? "session" : "sandbox";
    this.job.announce(`agent-compose.${noun}.${what}`, { sandboxId, title, driver, source: row.kind });
  }

  private async patiently<T>(step: () => Promise<T>): Promise<T> {
    for (let polls = 0; ; polls++) {
      try {
        return await step();
      } catch (error) {
        if (!(error instanceof DriverAway) || polls === MAX_AWAY_POLLS) throw error;
        const message = `waiting for Docker: ${error.message}`;
        if (polls === 0) this.job.log({ type: "scheduler.run.waiting", level: "warn", message });
      }
      await sleep(AWAY_POLL_MS, undefined, { signal: this.job.signal });
    }
  }
}
