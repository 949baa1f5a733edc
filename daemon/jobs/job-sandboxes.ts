import { setTimeout as sleep } from "node:timers/promises";
import { messageOf } from "../../guest/support/index.js";
import type { Deployment } from "../compose/deployment.js";
import { agentOf } from "../compose/deployment.js";
import type { SandboxPolicy } from "../compose/schema.js";
import { DriverUnavailable, type Loss } from "../sandbox/driver.js";
import type { Lease, SandboxRequest } from "../sandbox/lease.js";
import type { Sandboxes } from "../sandbox/sandboxes.js";
import type { SandboxRow } from "../store/sandboxes.js";
import { idOf } from "../support/ids.js";
import type { Origin } from "../workspaces/origin.js";
import { checkoutOf } from "./checkout.js";
import type { Job } from "./job.js";

const AWAY_POLL_MS = 1000;
const MAX_AWAY_POLLS = 900;

/** Which sandbox a step wants. */
export interface SandboxChoice {
  /** The default is the policy of the job's trigger, or else of its scheduler. */
  policy?: SandboxPolicy;
  title?: string;
  /** Under `new`, steps with different keys get different sandboxes. */
  key?: string;
  /** This is set for an engine whose calls go to an executor. No container has ever had this sandbox's workspace. */
  onHost?: boolean;
  /** A resume names its run's own sandbox, which is then taken as it stands. */
  id?: string;
  /** A resume in a new sandbox names the code that its run began with. */
  origin?: Origin;
}

export const AFTER_JOB = ["stop", "keep", "remove", "leave"] as const;

/** How a kind of job comes by its sandboxes. */
export interface SandboxRules {
  policyOf(choice: SandboxChoice): SandboxPolicy;
  idOf(choice: SandboxChoice): string;
  /** A person named it, so it is taken as it is. */
  isNamed: boolean;
  /** What becomes of it, unless it is sticky. `leave` changes nothing about it. */
  after: (typeof AFTER_JOB)[number];
}

/** These rules follow the policy of the job's trigger or scheduler. The ids follow from the job's, so a replay or a retry finds the same workspaces. */
export function byPolicy({ row, trigger, agent, subject }: Job): SandboxRules {
  const policyOf = (choice: SandboxChoice): SandboxPolicy =>
    subject || trigger?.declared?.checkout
      ? "new"
      : (choice.policy ?? trigger?.declared?.sandbox_policy ?? agent.scheduler?.sandbox_policy ?? "new");
  return {
    policyOf,
    idOf: (choice) =>
      policyOf(choice) === "sticky"
        ? idOf("sandbox", row.project, row.agent, row.trigger_id ?? "", ...(row.mock ? ["rehearsal"] : []))
        : idOf("sandbox", row.id, choice.key ?? ""),
    isNamed: false,
    after: "stop",
  };
}

/** Returns the deployment as an engine on the host sees it. An agent's network, volumes and services are for its workers' containers. */
function onHost(deployment: Deployment, name: string): Deployment {
  const { spec, settings } = deployment;
  const own = agentOf(deployment, name);
  // Nothing of the repository may run on the host, and the user's own folder is no place for the engine.
  const workspace = own.workspace && { ...own.workspace, setup: undefined, mode: undefined };
  const agent = { ...own, workspace, network: undefined, volumes: undefined, services: undefined };
  return { ...deployment, settings: { ...settings, driver: "local" }, spec: { ...spec, agents: { [name]: agent } } };
}

/** The sandboxes of one job. */
export class JobSandboxes {
  private readonly all: Sandboxes;

  constructor(
    private readonly job: Job,
    private readonly rules: SandboxRules,
  ) {
    this.all = job.services.sandboxes;
  }

  policyOf(choice: SandboxChoice): SandboxPolicy {
    return this.rules.policyOf(choice);
  }

  idFor(choice: SandboxChoice): string {
    if (choice.id) return choice.id;
    const id = this.rules.idOf(choice);
    return choice.onHost ? idOf("sandbox", id, "host") : id;
  }

  async acquire(choice: SandboxChoice): Promise<Lease> {
    const { deployment, row, store, signal } = this.job;
    const { after, isNamed } = this.rules;
    const id = this.idFor(choice);
    const used = store.jobs.sandboxIds(row.id);
    const known = store.sandboxes.get(id)?.policy;
    const isFirstVisit = !used.includes(id) && !isNamed && !choice.id;
    const request: SandboxRequest = {
      id,
      origin: choice.origin,
      ...(!choice.origin && checkoutOf(this.job)),
      follows: isFirstVisit && known === "sticky",
      onRun: (runId) => this.job.noteRun(runId, id),
      deployment: choice.onHost ? onHost(deployment, row.agent) : deployment,
      agent: row.agent,
      policy: known !== "sticky" && after === "keep" ? ("kept" as const) : (known ?? this.policyOf(choice)),
      title: choice.title,
      jobId: row.id,
      keepsRunning: used.includes(id) || isNamed,
      isVisit: after === "leave",
      signal,
      onChange: (what: string, message?: string) => this.changed(id, what, message),
    };
    // Somebody who has just asked for the job is told at once that Docker is away. Nobody else is there to ask again.
    const isAttended =
      row.slot === null && row.event_id === null && !row.subject && row.attempt === 1 && used.length === 0;
    const { sandboxLimit, setUps } = this.job.services;
    const acquire = async (): Promise<Lease> => {
      if (this.job.isConfined && !choice.onHost) await setUps.findRegistries(deployment, row.agent, signal);
      return setUps.acquire(request);
    };
    return sandboxLimit.take(this.job, id, () => (isAttended ? acquire() : this.retryWhileUnavailable(acquire)));
  }

  rejoin(id: string): Promise<Lease | Loss> {
    return this.retryWhileUnavailable(() => this.all.rejoin(id));
  }

  /** Stops a sandbox that the job is done with, unless it is meant to stay. */
  async release(id: string): Promise<void> {
    const { row, store } = this.job;
    const { after } = this.rules;
    const isFree = ({ policy }: SandboxRow): boolean =>
      policy !== "sticky" && after !== "keep" && after !== "leave" && !this.all.isInUse(id, row.id);
    try {
      store.sandboxes.touch(id);
      if (await this.all.stop(id, isFree)) this.changed(id, "stopped");
      if (after === "remove") await this.all.remove(id, isFree);
    } catch (error) {
      this.job.log({ type: "scheduler.sandbox.stop_failed", level: "error", message: messageOf(error), sandboxId: id });
    }
  }

  /** `command` is one that may still be running. */
  async close(command?: { id: string; sandboxId: string }): Promise<void> {
    const { row, store } = this.job;
    if (command) await this.forget(command);
    const own = store.jobs.sandboxIds(row.id);
    // A worktree's container ends with its run, whatever becomes of the run's own.
    const worktrees = store.jobs.sandboxIds(row.id, true).filter((id) => !own.includes(id));
    await Promise.allSettled(worktrees.map((id) => this.all.stop(id, () => !this.all.isInUse(id, row.id))));
    for (const id of own) await this.release(id);
  }

  /** Ends a command if it still runs, and has its sandbox drop its output. */
  async forget({ id, sandboxId }: { id: string; sandboxId: string }): Promise<void> {
    const found = await this.all.rejoin(sandboxId).catch(() => undefined);
    if (found && "supervisor" in found) await found.supervisor.forget(id).catch(() => undefined);
  }

  private changed(sandboxId: string, what: string, message?: string): void {
    const { row, store } = this.job;
    this.job.log({
      type: `scheduler.sandbox.${what}`,
      level: what === "conflict" ? "warn" : "info",
      sandboxId,
      message,
    });
    if (!["created", "resumed", "stopped"].includes(what)) return;
    const { title = null, driver = null } = store.sandboxes.get(sandboxId) ?? {};
    const noun = row.kind === "scheduler" ? "session" : "sandbox";
    this.job.announce(`agent-compose.${noun}.${what}`, { sandboxId, title, driver, source: row.kind });
  }

  private async retryWhileUnavailable<T>(step: () => Promise<T>): Promise<T> {
    for (let polls = 0; ; polls++) {
      try {
        return await step();
      } catch (error) {
        if (!(error instanceof DriverUnavailable) || polls === MAX_AWAY_POLLS) throw error;
        const message = `waiting for Docker: ${error.message}`;
        if (polls === 0) this.job.log({ type: "scheduler.run.waiting", level: "warn", message });
      }
      await sleep(AWAY_POLL_MS, undefined, { signal: this.job.signal });
    }
  }
}
