import type { Logger } from "pino";
import { sha256 } from "../../guest/support/index.js";
import { Database } from "../store/database.js";
import { OutboxStore } from "../store/outbox.js";
import type { Store } from "../store/store.js";
import { newId } from "../support/ids.js";
import type { Message } from "./message.js";
import { Outbox } from "./outbox.js";

const DAY_MS = 86_400_000;

/** How long the same trouble is only counted. A failure ends with a message of its own, and the others do not. */
const QUIET_MS: Partial<Record<Message["kind"], number>> = { failed: 7 * DAY_MS };

/** An error without what differs each time: ids, times and numbers. */
export function causeOf(error: string): string {
  return sha256(error.replace(/[\w-]*\d[\w-]*/g, "#")).slice(0, 24);
}

/** Tells people, through each project's `notify` channels. Call it in the transaction that records what happened. */
export class Notifier {
  private readonly outbox: Outbox;
  /** For the one message that the store cannot take: that its disk is full. */
  private spare?: Outbox;

  constructor(
    private readonly store: Store,
    private readonly logger: Logger,
  ) {
    this.outbox = this.outboxOn(store.outbox);
  }

  /** With `once`, it is told one time however often this is called. */
  tell(message: Message, once?: string): void {
    this.outbox.add(message, once && sha256(once));
  }

  /** The same cause again is counted, and told again only after a long while. */
  trouble(subject: string, cause: string, message: Message): void {
    const now = Date.now();
    const key = { project: message.project, subject, cause: causeOf(cause) };
    const before = this.store.outbox.trouble(key);
    const [count, first_at] = [(before?.count ?? 0) + 1, before?.first_at ?? now];
    const counted = before ? { ...message, repeats: { count, since: new Date(first_at).toISOString() } } : message;
    const isQuiet = before && now - before.told_at < (QUIET_MS[message.kind] ?? DAY_MS / 2);
    const { message_id = newId(), told_at = now } = isQuiet ? before : {};
    if (isQuiet) this.store.outbox.rewrite(message_id, JSON.stringify(counted));
    else this.outbox.add(counted, message_id);
    this.store.outbox.saveTrouble({ ...key, message_id, count, first_at, last_at: now, told_at });
  }

  /** Tells of it only if there was trouble. `message` is given how often that had come. */
  recovered(project: string, subject: string, message: (count: number) => Message): void {
    const count = this.store.outbox.clearTroubles(project, subject).reduce((sum, one) => sum + one.count, 0);
    if (count > 0) this.outbox.add(message(count));
  }

  /** Tells every project's people, without writing to the disk. */
  tellAll(message: Omit<Message, "project">): void {
    this.spare ??= this.outboxOn(new OutboxStore(new Database(":memory:")));
    // One id, so that a channel which several projects share hears of it once.
    const id = newId();
    for (const { name } of this.store.projects.allActive()) this.spare.add({ ...message, project: name }, id);
  }

  flush(): void {
    this.outbox.flush();
    this.spare?.flush();
  }

  private outboxOn(rows: OutboxStore): Outbox {
    return new Outbox(rows, (project) => this.store.projects.find(project)?.spec.notify ?? [], this.logger);
  }
}
