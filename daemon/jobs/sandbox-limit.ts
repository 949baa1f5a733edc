import { EXIT, MB, memoryAtHand, setting, UserError } from "../../guest/support/index.js";
import type { Sandboxes } from "../sandbox/sandboxes.js";
import type { Store } from "../store/store.js";
import type { RunningJob } from "./running-job.js";

const SANDBOX_BYTES = 1024 * MB;
const LIMIT_VARIABLE = "AGENT_COMPOSE_MAX_SANDBOXES";

/** The limit is one sandbox for each gigabyte, unless the daemon's settings say otherwise. */
export function sandboxLimit(): number {
  const given = setting(LIMIT_VARIABLE);
  if (given === undefined) return Math.max(Math.floor(memoryAtHand() / SANDBOX_BYTES), 2);
  if (!/^[1-9]\d*$/.test(given))
    throw new UserError(`${LIMIT_VARIABLE} must be a whole number from 1, not "${given}"`, EXIT.failed);
  return Number(given);
}

interface Claim {
  job: RunningJob;
  sandboxId: string;
  granted: boolean;
  isWorktree?: boolean;
}

/** Returns the waiter whose project has the fewest sandboxes, and of those the one that was served longest ago. */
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
export class SandboxLimit {
  private readonly limit = sandboxLimit();
  private readonly claims = new Set<Claim>();
  /** The project that last got a sandbox is at the end. */
  private served: string[] = [];

  constructor(
    private readonly store: Store,
    private readonly sandboxes: Sandboxes,
  ) {}

  get isCrowded(): boolean {
    return [...this.claims].some(({ granted }) => !granted);
  }

  /** Calls `acquire` once the limit allows the sandbox. */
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
        jobs.advance(job.row.id, "sandboxes-full");
        const message = `waiting for a sandbox: all ${this.limit} are in use (${LIMIT_VARIABLE})`;
        job.log({ type: "scheduler.run.waiting", level: "warn", message });
        await job.until(() => claim.granted);
      }
      jobs.advance(job.row.id, "got-sandbox");
      await this.makeRoom();
      return await acquire();
    } finally {
      this.claims.delete(claim);
    }
  }

  /** The same for a worktree's container. The job works on while that waits, and can always have one. */
  async takeForWorktree<T>(
    job: RunningJob,
    sandboxId: string,
    signal: AbortSignal,
    acquire: () => Promise<T>,
  ): Promise<T> {
    const claim = { job, sandboxId, granted: false, isWorktree: true };
    this.claims.add(claim);
    try {
      this.admit();
      await job.until(() => claim.granted, signal);
      await this.makeRoom();
      return await acquire();
    } finally {
      this.claims.delete(claim);
    }
  }

  /** Grants as many claims as the limit allows. */
  admit(): void {
    if (!this.isCrowded) return;
    for (const claim of this.claims) claim.granted ||= claim.isWorktree === true && !this.hasWorktree(claim.job);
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

  /** Returns the projects of the sandboxes that jobs are using or are about to, by the sandboxes' ids. */
  private held(): Map<string, string> {
    const busy = this.store.sandboxes.running().filter(({ id }) => this.sandboxes.isInUse(id));
    const held = new Map(busy.map(({ id, project }) => [id, project]));
    for (const { granted, sandboxId, job } of this.claims) if (granted) held.set(sandboxId, job.row.project);
    return held;
  }

  private hasWorktree({ row }: RunningJob): boolean {
    return (
      [...this.claims].some(({ job, granted, isWorktree }) => isWorktree && granted && job.row.id === row.id) ||
      this.store.sandboxes.running().some(({ parent_id, job_id }) => parent_id && job_id === row.id)
    );
  }

  private isIdle(id: string): boolean {
    return this.store.sandboxes.get(id)?.policy !== "kept" && !this.sandboxes.isInUse(id);
  }

  /** Stops the idle sandboxes that are past the limit, those first that have been idle longest. */
  private async makeRoom(): Promise<void> {
    const held = this.held();
    const idle = this.store.sandboxes.running().filter(({ id }) => !held.has(id) && this.isIdle(id));
    const surplus = idle.sort((a, b) => b.updated_at - a.updated_at).slice(Math.max(this.limit - held.size, 0));
    // A sandbox that will not stop is the housekeeper's to report, and must not keep all other work from starting.
    await Promise.allSettled(
      surplus.map(({ id }) => this.sandboxes.stop(id, () => this.isIdle(id) && !this.held().has(id))),
    );
  }
}
