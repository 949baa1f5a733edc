import { createTask, type ScheduledTask } from "node-cron";
import type { Logger } from "pino";
import { canonicalJson } from "../../guest/support/json.js";
import { parseCron } from "../compose/cron.js";
import type { Trigger } from "../compose/triggers.js";
import { isArmed } from "../deployment.js";
import type { Definition } from "../store/projects.js";
import type { Store } from "../store/store.js";
import type { TriggerRow } from "../store/triggers.js";
import type { Jobs } from "./jobs.js";

/** Past this many, the rest of the slots that one trigger missed are recorded as one. */
const MAX_MISSED_SLOTS = 500;

export function canFire({ schedule }: Trigger): boolean {
  return schedule.kind === "cron";
}

/** The daemon's one clock. Each second it takes what is due from the store, so sleep, restart and jumps are one case. */
export class Clock {
  private task?: ScheduledTask;

  constructor(
    private readonly store: Store,
    private readonly jobs: Jobs,
    private readonly logger: Logger,
  ) {}

  start(): void {
    // In UTC, which has no hour that comes twice.
    this.task = createTask("* * * * * *", () => this.tick(Date.now()), { timezone: "UTC" });
    this.task.on("execution:missed", () => undefined); // The next tick finds all that is due.
    void this.task.start();
  }

  async stop(): Promise<void> {
    await this.task?.destroy();
  }

  /** Gives a project's triggers their next times. One whose id and schedule are unchanged keeps the time it had. */
  arm(definition: Definition): void {
    const project = definition.spec.name;
    const before = new Map(this.store.triggers.of(project).map((row) => [`${row.agent} ${row.id}`, row]));
    const rows = Object.entries(definition.triggers).flatMap(([agent, triggers]) =>
      triggers.map(({ id, schedule }): TriggerRow => {
        const old = before.get(`${agent} ${id}`);
        const text = canonicalJson(schedule);
        const kept = old?.schedule === text ? old.next_due : null;
        const fires = schedule.kind === "cron" && isArmed(definition, agent);
        const next_due = fires ? (kept ?? parseCron(schedule.expression, schedule.timezone).next(Date.now())) : null;
        return { project, agent, id, schedule: text, next_due, last_fired_at: old?.last_fired_at ?? null };
      }),
    );
    this.store.triggers.replace(project, rows);
  }

  tick(now: number): void {
    for (const row of this.store.triggers.due(now)) {
      try {
        this.store.db.transaction(() => this.take(row, now));
      } catch (error) {
        this.logger.error(
          { err: error, project: row.project, agent: row.agent, trigger: row.id },
          "could not fire a trigger",
        );
      }
    }
  }

  /** Of several slots that are due, the last fires and the others are recorded as skipped. */
  private take(row: TriggerRow & { next_due: number }, now: number): void {
    const deployment = this.store.projects.active(row.project);
    const trigger = deployment.triggers[row.agent]?.find(({ id }) => id === row.id);
    if (trigger?.schedule.kind !== "cron")
      throw new Error("the trigger is armed but is not a cron trigger of the project");
    const cron = parseCron(trigger.schedule.expression, trigger.schedule.timezone);
    const request = { deployment, agent: row.agent, trigger };
    const missed = (slot: number, what: string): void =>
      this.jobs.fire(
        { ...request, slot },
        `${what} ${new Date(slot).toISOString()} passed while the daemon was not running, or the clock jumped`,
      );

    let slot = row.next_due;
    let next = cron.next(slot);
    for (let count = 1; next <= now; count++) {
      const tooMany = count === MAX_MISSED_SLOTS;
      missed(slot, tooMany ? "every slot up to now from" : "the slot at");
      slot = tooMany ? now : next;
      next = cron.next(slot);
    }
    this.store.triggers.save({ ...row, next_due: next, last_fired_at: now });
    this.jobs.fire({ ...request, slot });
  }
}
