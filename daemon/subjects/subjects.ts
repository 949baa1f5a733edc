import type { Logger } from "pino";
import { type JsonObject, MINUTE, messageOf, UserError } from "../../guest/support/index.js";
import { type Deployment, isArmed } from "../compose/deployment.js";
import { nameOf, type Trigger } from "../compose/triggers.js";
import { otherRepositoryIn } from "../forge/deliveries.js";
import { secretsOf } from "../gateway/command-env.js";
import type { Notifier } from "../notify/notifier.js";
import type { JobRequest } from "../scheduler/queue.js";
import type { JobRow } from "../store/jobs.js";
import type { WatchKey, WatchRow } from "../store/subjects.js";
import type { Disk } from "../support/disk.js";
import type { WatchServices } from "./forge-link.js";
import type { Watch } from "./watch.js";

const MAX_POLLS_AT_ONCE = 8;
/** People are told of a forge that has been away for this long. */
const PATIENCE_MS = 60 * MINUTE;

interface Entry {
  key: WatchKey;
  deployment: Deployment;
  trigger: Trigger;
  periodMs: number;
  stop: AbortController;
  /** This is by `performance.now()`, so that a clock which is set back stalls nothing. */
  dueAt: number;
  watch?: Watch;
}

const nameFor = ({ project, agent, trigger_id }: WatchKey): string => `${project} ${agent} ${trigger_id}`;

/** Polls the forges of all projects' `issues` and `pull_requests` triggers. */
export class Subjects {
  private entries = new Map<string, Entry>();
  private readonly polling = new Set<string>();

  constructor(private readonly services: WatchServices & { notifier: Notifier; disk: Disk; logger: Logger }) {
    services.jobs.news.on("ended", ({ subject, project, agent }: JobRow) => {
      if (subject) this.lookSoon((entry) => entry.key.project === project && entry.key.agent === agent);
    });
  }

  /** Watches what the projects that are up ask for. Call it when one has changed. */
  arm(): void {
    const { subjects, projects } = this.services.store;
    const entries = new Map<string, Entry>();
    for (const deployment of projects.allActive())
      for (const [agent, triggers] of Object.entries(deployment.triggers))
        for (const trigger of isArmed(deployment, agent) ? triggers : []) {
          if (!("pollMs" in trigger.schedule)) continue;
          const key = { project: deployment.name, agent, trigger_id: trigger.id };
          const before = this.entries.get(nameFor(key));
          const fresh = { key, deployment, trigger, periodMs: trigger.schedule.pollMs, stop: new AbortController() };
          entries.set(nameFor(key), before?.deployment === deployment ? before : { ...fresh, dueAt: 0 });
          // A forge's times are whole seconds.
          const since = Math.floor(Date.now() / 1000) * 1000;
          if (!subjects.watchOf(key)) subjects.saveWatch({ ...key, since, failing_since: null, error: null });
        }
    for (const [name, entry] of this.entries) if (entries.get(name) !== entry) entry.stop.abort();
    for (const row of subjects.watches()) if (!entries.has(nameFor(row))) subjects.dropWatch(row);
    this.entries = entries;
  }

  stop(): void {
    for (const { stop } of this.entries.values()) stop.abort();
    this.entries.clear();
  }

  /** Starts the polls that are due, the most overdue first. */
  tick(): void {
    const now = performance.now();
    const due = [...this.entries].filter(([name, { dueAt }]) => dueAt <= now && !this.polling.has(name));
    if (due.length === 0 || this.services.disk.trouble()) return;
    due.sort(([, a], [, b]) => a.dueAt - b.dueAt);
    for (const [name, entry] of due.slice(0, MAX_POLLS_AT_ONCE - this.polling.size)) {
      this.polling.add(name);
      // The clock ticks once a second, and a period of one second must not miss every other tick.
      entry.dueAt = now + entry.periodMs - Math.min(entry.periodMs / 10, 500);
      this.poll(entry)
        .catch((error) => this.services.logger.error({ err: error, ...entry.key }, "could not record a poll"))
        .finally(() => {
          this.polling.delete(name);
          if ([...this.entries.values()].some(({ dueAt }) => dueAt <= now)) this.tick();
        });
    }
  }

  /** A webhook's delivery is no news itself, and only makes the daemon look. */
  hear(project: string, body: JsonObject): void {
    this.lookSoon(({ key, deployment }) => key.project === project && !otherRepositoryIn(body, deployment, key.agent));
  }

  /** Resolves to the job that a person asks for, for one subject of a trigger. */
  async requestFor(request: JobRequest & { trigger: Trigger }, number: number): Promise<JobRequest> {
    const { deployment, agent, trigger, mock } = request;
    if (!("pollMs" in trigger.schedule))
      throw new UserError(`--subject needs an issues or a pull_requests trigger, and ${nameOf(trigger)} is none`);
    const [{ Watch }, { requestByHand }] = await Promise.all([import("./watch.js"), import("./poll.js")]);
    const watch = new Watch(this.services, deployment, agent, trigger, AbortSignal.timeout(10 * MINUTE));
    return requestByHand(watch, number, mock);
  }

  private lookSoon(isWanted: (entry: Entry) => boolean): void {
    for (const entry of this.entries.values()) if (isWanted(entry)) entry.dueAt = 0;
    setImmediate(() => this.tick());
  }

  private async poll(entry: Entry): Promise<void> {
    const { key, deployment, trigger, stop } = entry;
    const row = this.services.store.subjects.watchOf(key) as WatchRow;
    // A daemon with no such trigger does not load the forges.
    const [{ Watch }, { poll }] = await Promise.all([import("./watch.js"), import("./poll.js")]);
    try {
      entry.watch ??= new Watch(this.services, deployment, key.agent, trigger, stop.signal);
      await poll(entry.watch, row.failing_since ?? undefined);
      if (row.failing_since !== null && !stop.signal.aborted) this.recover(entry, row);
    } catch (error) {
      if (!stop.signal.aborted) this.fail(entry, row, secretsOf(deployment, key.agent).mask(messageOf(error)));
      if (!stop.signal.aborted && !(error instanceof UserError)) throw error;
    }
  }

  private fail({ key, trigger }: Entry, row: WatchRow, error: string): void {
    const { store, notifier } = this.services;
    const since = row.failing_since ?? Date.now();
    store.db.transaction(() => {
      store.subjects.saveWatch({ ...row, failing_since: since, error });
      if (Date.now() - since < PATIENCE_MS) return;
      notifier.trouble(`forge ${nameFor(key)}`, "away", {
        kind: "failed",
        project: key.project,
        title: `${key.project}/${key.agent} (${nameOf(trigger)}) cannot follow its forge`,
        text: `${error}\nThat began at ${new Date(since).toISOString()}. News waits meanwhile, and none is lost.`,
        commands: [`agent-compose -p ${key.project} scheduler ls`],
      });
    });
  }

  private recover({ key, trigger }: Entry, row: WatchRow): void {
    const { store, notifier } = this.services;
    const title = `${key.project}/${key.agent} (${nameOf(trigger)}) follows its forge again`;
    store.db.transaction(() => {
      store.subjects.saveWatch({ ...row, failing_since: null, error: null });
      notifier.recovered(key.project, `forge ${nameFor(key)}`, () => ({
        kind: "recovered",
        project: key.project,
        title,
      }));
    });
  }
}
