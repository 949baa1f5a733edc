import { copyFileSync, existsSync, readdirSync, renameSync, statSync, truncateSync } from "node:fs";
import { join } from "node:path";
import { createTask } from "node-cron";
import type { Logger } from "pino";
import { MB, parseDuration } from "../../guest/support/index.js";
import type { Notifier } from "../notify/notifier.js";
import type { Sandboxes } from "../sandbox/sandboxes.js";
import type { SandboxRow } from "../store/sandboxes.js";
import type { Store } from "../store/store.js";
import { removeFolder } from "../support/folders.js";
import type { Home } from "../support/home.js";
import { Serial } from "../support/serial.js";
import { Retention } from "./retention.js";

const DEFAULTS = { idle_timeout: "1h" };
const MAX_LOG_BYTES = 10 * MB;
const KEPT_LOGS = 3;
const UNUSED_MS = 86_400_000;
const STOP_RETRY_MS = 60_000;
/** Longer than a month, so that a monthly job's recovery is still told. */
const MESSAGES_KEPT_MS = 40 * 86_400_000;

/** `never` is no duration, and so no limit. */
const limitMs = (text: string): number => parseDuration(text) ?? Infinity;

/** Keeps what a daemon leaves behind within bounds: idle sandboxes, history and its own log. */
export class Housekeeper {
  readonly retention: Retention;
  private readonly serial = new Serial();
  /** Sandboxes that are being stopped, or that would not stop a moment ago. */
  private readonly stopping = new Set<string>();

  constructor(
    private readonly home: Home,
    private readonly store: Store,
    private readonly sandboxes: Sandboxes,
    private readonly logger: Logger,
    notifier: Notifier,
  ) {
    const tell = (project: string, text: string): void => {
      logger.warn({ project }, text);
      const commands = ["sandbox prune --include-sticky", "scheduler prune --include-changes"].map(
        (words) => `agent-compose -p ${project} ${words}`,
      );
      notifier.trouble("retention", "max_bytes", {
        kind: "failed",
        project,
        title: `${project} is past its retention's max_bytes`,
        text,
        commands,
      });
    };
    this.retention = new Retention(home, store, sandboxes, (step) => this.logging(step), tell);
  }

  start(): void {
    const task = createTask("*/5 * * * *", () => this.sweep(), { timezone: "UTC" });
    task.on("execution:missed", () => undefined); // The next sweep finds all that is due.
    void task.start();
    void this.sweep();
  }

  /** A `new` sandbox that no job is using is one whose job could not stop it. */
  stopIdle(now: number): void {
    const isIdle = ({ id, project, agent, policy, updated_at }: SandboxRow): boolean => {
      const { idle_timeout = DEFAULTS.idle_timeout } =
        this.store.projects.known(project).spec.agents[agent]?.sandbox ?? {};
      const allowedMs = { sticky: limitMs(idle_timeout), new: 0, kept: Infinity }[policy];
      return now - updated_at > allowedMs && !this.sandboxes.isInUse(id);
    };
    for (const { id } of this.store.sandboxes.running().filter(isIdle)) {
      if (this.stopping.has(id)) continue;
      this.stopping.add(id);
      this.sandboxes.stop(id, isIdle).then(
        () => this.stopping.delete(id),
        (error) => {
          this.logger.error({ err: error, sandbox: id }, "could not stop an idle sandbox");
          setTimeout(() => this.stopping.delete(id), STOP_RETRY_MS);
        },
      );
    }
  }

  /** It never rejects: what cannot be deleted is logged, and tried again next time. */
  sweep(): Promise<void> {
    return this.serial.run("", async () => {
      await this.logging(async () => rotate(this.home.log));
      for (const name of this.store.projects.names())
        await this.logging(() => this.retention.sweep(this.store.projects.known(name)));
      await this.logging(async () => this.store.answers.deleteExpired());
      await this.logging(() => this.sweepMounted());
      await this.logging(async () => this.store.outbox.forget(Date.now() - MESSAGES_KEPT_MS));
    });
  }

  /** Old skills and guest bundles. A running sandbox may have any of them mounted. */
  private async sweepMounted(): Promise<void> {
    const { home, store } = this;
    const needed = [this.sandboxes.guestDir, ...store.history.skillsInUse().map((name) => join(home.skills, name))];
    const all = [home.guests, home.skills]
      .filter(existsSync)
      .flatMap((dir) => readdirSync(dir).map((name) => join(dir, name)));
    for (const dir of all) {
      const changedAt = statSync(dir, { throwIfNoEntry: false })?.mtimeMs ?? Infinity;
      if (!needed.includes(dir) && Date.now() - changedAt > UNUSED_MS && !store.history.hasLiveSandboxes())
        await removeFolder(dir);
    }
  }

  private async logging(step: () => Promise<unknown>): Promise<void> {
    await step().catch((error) => this.logger.error({ err: error }, "could not clean up"));
  }
}

/** By copy, since the file is the daemon's standard output, which it cannot open anew. */
function rotate(log: string): void {
  if ((statSync(log, { throwIfNoEntry: false })?.size ?? 0) < MAX_LOG_BYTES) return;
  for (let n = KEPT_LOGS - 1; n >= 1; n--) if (existsSync(`${log}.${n}`)) renameSync(`${log}.${n}`, `${log}.${n + 1}`);
  copyFileSync(log, `${log}.1`);
  truncateSync(log);
}
