import type { Logger } from "pino";
import { canonicalJson } from "../../guest/support/index.js";
import { parseCron } from "../compose/cron.js";
import type { Definition } from "../compose/deployment.js";
import { agentOf, isArmed } from "../compose/deployment.js";
import type { Schedule } from "../compose/triggers.js";
import type { Store } from "../store/store.js";
import type { TriggerRow } from "../store/triggers.js";
import type { Disk } from "../support/disk.js";
import type { JobQueue } from "./queue.js";

const TICK_MS = 1000;
/** Past this many, the rest of the slots that one trigger missed are recorded as one. */
const MAX_MISSED_SLOTS = 1000;
/** A tick that is out by more than this is a sleep or a jump, and no mere busy machine. */
const JUMP_MS = 60_000;

type Armed = TriggerRow & { next_due: number };

/** The slot that follows a time. A `timeout` has just the one after `up`. */
function stepOf(schedule: Schedule): ((afterMs: number) => number) | undefined {
  if (schedule.kind === "event" || "pollMs" in schedule) return undefined;
  if (schedule.kind === "cron") return parseCron(schedule.expression, schedule.timezone).next;
  const periodMs = schedule.kind === "interval" ? Math.max(schedule.ms, TICK_MS) : schedule.ms;
  return (afterMs) => afterMs + periodMs;
}

/** The daemon's one clock. Each second it takes what is due from the store, so sleep, restart and jumps are one case. */
export class Clock {
  /** By `performance.now()`. */
  lastGoodTick = 0;
  private lastTick = Infinity;
  private startedAt = 0;
  private timer?: NodeJS.Timeout;

  constructor(
    private readonly store: Store,
    private readonly queue: JobQueue,
    private readonly logger: Logger,
    private readonly disk: Disk,
    /** All else that is due by the clock. */
    private readonly afterTick: (now: number) => void,
  ) {}

  start(): void {
    this.startedAt = Date.now();
    this.beat();
  }

  stop(): void {
    clearTimeout(this.timer);
  }

  /** Gives a project's triggers their next times. One whose id and schedule are unchanged keeps the time it had. */
  arm(definition: Definition): void {
    const [project, now] = [definition.spec.name, Date.now()];
    const before = new Map(this.store.triggers.of(project).map((row) => [`${row.agent} ${row.id}`, row]));
    const rows = Object.entries(definition.triggers).flatMap(([agent, triggers]) =>
      triggers.map(({ id, schedule }): TriggerRow => {
        const text = canonicalJson(schedule);
        const old = before.get(`${agent} ${id}`);
        const { next_due: kept = null, last_fired_at = null } = old?.schedule === text ? old : {};
        const isSpent = schedule.kind === "timeout" && last_fired_at !== null;
        const next_due = isArmed(definition, agent) && !isSpent ? (kept ?? stepOf(schedule)?.(now) ?? null) : null;
        return { project, agent, id, schedule: text, next_due, last_fired_at };
      }),
    );
    this.store.triggers.replace(project, rows);
  }

  /** A plain timer. node-cron stops for as long as the clock was set back, and counts each second that a sleep skipped. */
  private beat(): void {
    this.timer = setTimeout(() => this.beat(), TICK_MS - (Date.now() % TICK_MS));
    try {
      this.tick(Date.now());
      this.lastGoodTick = performance.now();
    } catch (error) {
      this.logger.error({ err: error }, "a tick failed");
    }
  }

  private tick(now: number): void {
    // On a full disk slots stay due, and are dealt with by `catch_up` once there is room.
    if (!this.disk.trouble()) this.fireDue(now);
    this.afterTick(now);
  }

  private fireDue(now: number): void {
    if (now < this.lastTick - JUMP_MS) for (const row of this.store.triggers.armed()) this.pullBack(row, now);
    this.lastTick = now;
    const fired = new Set<string>();
    for (const row of this.store.triggers.due(now)) {
      try {
        this.store.db.transaction(() => this.take(row, now, fired));
      } catch (error) {
        this.logger.error(
          { err: error, project: row.project, agent: row.agent, trigger: row.id },
          "could not fire a trigger",
        );
      }
    }
  }

  /** A time that was worked out while the clock was ahead must not stall its trigger. No slot fires twice for this. */
  private pullBack(row: Armed, now: number): void {
    const next = stepOf(JSON.parse(row.schedule))?.(now) ?? Infinity;
    if (next < row.next_due) this.store.triggers.save({ ...row, next_due: next });
  }

  /** Records each slot that is due. `fired` has the schedulers that got a job in this tick. */
  private take(row: Armed, now: number, fired: Set<string>): void {
    const deployment = this.store.projects.active(row.project);
    const trigger = deployment.triggers[row.agent]?.find(({ id }) => id === row.id);
    const step = trigger && stepOf(trigger.schedule);
    if (!trigger || !step) throw new Error("the trigger is armed but is not a timed trigger of the project");
    const catchUp = trigger.declared?.catch_up ?? agentOf(deployment, row.agent).scheduler?.catch_up ?? "once";
    const request = { deployment, agent: row.agent, trigger };
    const scheduler = `${row.project} ${row.agent}`;
    const passed = (slot: number, what: string): string =>
      `${what} ${new Date(slot).toISOString()} passed while the daemon was not running or its disk was full, or the clock jumped`;

    let slot: number | null = row.next_due;
    for (let count = 1; slot !== null && slot <= now; count++) {
      let next: number | null = trigger.schedule.kind === "timeout" ? null : step(slot);
      const isLast = next === null || next > now;
      const wasMissed = !isLast || slot < this.startedAt || now - slot > JUMP_MS;
      const skips = wasMissed && (catchUp === "none" || (catchUp === "once" && !isLast));
      let skipReason = skips ? `${passed(slot, "the slot at")}, and catch_up is ${catchUp}` : undefined;
      if (count === MAX_MISSED_SLOTS && !isLast) {
        skipReason = passed(slot, "every slot up to now from");
        next = catchUp === "none" ? step(now) : now;
      }
      // Triggers that are due together wait for each other, and so do slots that are all being made up for.
      const mayWait = fired.has(scheduler) || (wasMissed && catchUp === "all");
      if (this.queue.fire(request, slot, { skipReason, mayWait })) fired.add(scheduler);
      slot = next;
    }
    this.store.triggers.save({ ...row, next_due: slot, last_fired_at: now });
  }
}
