import { MB, memoryAtHand, setting, UserError } from "../../guest/support/index.js";
import type { Sandboxes } from "../sandbox/sandboxes.js";
import type { Store } from "../store/store.js";
import type { RunningJob } from "./running-job.js";

const SANDBOX_BYTES = 1024 * MB;
const LIMIT_VARIABLE = "AGENT_COMPOSE_MAX_SANDBOXES";

/** One for each gigabyte, unless the daemon's settings say otherwise. */
export function sandboxLimit(): number {
  const given = setting(LIMIT_VARIABLE);
  if (given === undefined) return Math.max(Math.floor(memoryAtHand() / SANDBOX_BYTES), 2);
  if (!/^[1-9]\d*$/.test(given))
    throw new UserError(`${LIMIT_VARIABLE} must be a whole number from 1, not "${given}"`, 1);
  return Number(given);
}

interface Claim {
  job: RunningJob;
  sandboxId: string;
  granted: boolean;
}

/** Of those that wait, oldest first, the one whose project has the fewest places, and then has waited longest for its turn. */
export function fairest<T>(
  waiting: T[],
  projectOf: (one: T) => string,
  held: string[],
  served: string[],
): T | undefined {
  const rank = (one: T): number =>
    held.filter((project) => project === projectOf(one)).length * (served.length + 1) + served.indexOf(projectOf(one));
  return waiting.reduce<T | undefined>((best, one) => (best && rank(best) <= rank(one) ? best : one), undefined);
}

/** Keeps the sandboxes of all projects within one limit. Those that a person keeps running are theirs to count. */
export class Places {
  private readonly limit = sandboxLimit();
  private readonly claims = new Set<Claim>();
  /** Projects, with the one that last got a place at the end. */
  private served: string[] = [];

  constructor(
    private readonly store: Store,
    private readonly sandboxes: Sandboxes,
  ) {}

  get isCrowded(): boolean {
    return [...this.claims].some(({ granted }) => !granted);
  }

  /** Calls `acquire` once there is a place for the sandbox. */
  async take<T>(job: RunningJob, sandboxId: string, acquire: () => Promise<T>): Promise<T> {
    const { jobs, sandboxes } = this.store;
    const isUp = (id: string): boolean => sandboxes.get(id)?.status === "running";
    // A job that has a sandbox never waits for a second, or two such jobs could wait for each other.
    const isFree = jobs.sandboxIds(job.row.id).some(isUp) || (isUp(sandboxId) && !this.isIdle(sandboxId));
    const claim = { job, sandboxId, granted: isFree };
    this.claims.add(claim);
    try {
      this.admit();
      if (!claim.granted) {
        jobs.beginWait(job.row.id, "sandbox");
        const message = `waiting for a sandbox: all ${this.limit} are in use (${LIMIT_VARIABLE})`;
        job.log({ type: "scheduler.run.waiting", level: "warn", message });
        await job.until(() => claim.granted);
      }
      if (jobs.waitingFor(job.row.id) === "sandbox") jobs.endWait(job.row.id);
      await this.makeRoom();
      return await acquire();
    } finally {
      this.claims.delete(claim);
    }
  }

  /** Gives out the places that are free. */
  admit(): void {
    if (!this.isCrowded) return;
    const held = this.held();
    for (;;) {
      for (const claim of this.claims) claim.granted ||= held.has(claim.sandboxId);
      const waiting = held.size < this.limit ? [...this.claims].filter(({ granted }) => !granted) : [];
      const next = fairest(waiting, ({ job }) => job.row.project, [...held.values()], this.served);
      if (!next) return;
      const { project } = next.job.row;
      held.set(next.sandboxId, project);
      this.served = [...this.served.filter((one) => one !== project), project];
    }
  }

  /** The projects of the sandboxes that jobs are using or are about to, by the sandboxes' ids. */
  private held(): Map<string, string> {
    const busy = this.store.sandboxes.running().filter(({ id }) => this.sandboxes.isInUse(id));
    const held = new Map(busy.map(({ id, project }) => [id, project]));
    for (const { granted, sandboxId, job } of this.claims) if (granted) held.set(sandboxId, job.row.project);
    return held;
  }

  private isIdle(id: string): boolean {
    return this.store.sandboxes.get(id)?.policy !== "kept" && !this.sandboxes.isInUse(id);
  }

  /** Stops the idle sandboxes that are past the limit, those first that have been idle longest. */
  private async makeRoom(): Promise<void> {
    const held = this.held();
    const idle = this.store.sandboxes.running().filter(({ id }) => !held.has(id) && this.isIdle(id));
    const surplus = idle.sort((a, b) => b.updated_at - a.updated_at).slice(Math.max(this.limit - held.size, 0));
    // One that will not stop is the housekeeper's to report, and must not keep all other work from starting.
    await Promise.allSettled(
      surplus.map(({ id }) => this.sandboxes.stop(id, () => this.isIdle(id) && !this.held().has(id))),
    );
  }
}
