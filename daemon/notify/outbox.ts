import type { Logger } from "pino";
import type { ChannelSpec } from "../compose/notify.js";
import type { OutboxRow, OutboxStore } from "../store/outbox.js";
import { newId } from "../support/ids.js";
import { channelId, channelName, deliver } from "./deliver.js";
import { linkFor } from "./links.js";
import type { Message } from "./message.js";

const HOUR_MS = 3_600_000;
const GIVE_UP_MS = 7 * 24 * HOUR_MS;
/** These are about one message. Any other answer would be the same for the next. */
const REFUSALS = [400, 413, 422];

/** At least once a minute for the first hour, and then every ten. */
export function retryDelayMs(attempts: number, ageMs: number, retryAfterMs: number = 0): number {
  return Math.min(Math.max(2 ** attempts * 1000, retryAfterMs), ageMs < HOUR_MS ? 55_000 : 600_000);
}

const wants = ({ on }: ChannelSpec, { kind }: Message): boolean =>
  on.some((one) => one === (kind === "recovered" ? "failed" : kind));

/** Each channel gets a link of its own to a question, so that an answer tells where it came from. */
function forChannel({ answerAt, ...message }: Message, channel: ChannelSpec): Message {
  return answerAt ? { ...message, link: `${answerAt.base}/${linkFor(answerAt, channel)}` } : message;
}

/** Sends stored messages, to each channel one at a time and in order. After a crash one may go twice, with the same id. */
export class Outbox {
  /** By project and channel. */
  private readonly busy = new Set<string>();
  /** Outcomes that the store could not take, as on a full disk. Their messages must not be sent again meanwhile. */
  private readonly unrecorded = new Map<number, Partial<OutboxRow>>();

  constructor(
    private readonly rows: OutboxStore,
    private readonly channelsOf: (project: string) => ChannelSpec[],
    private readonly logger: Logger,
  ) {}

  /** A message with an `id` that has been added before is dropped. */
  add(message: Message, id: string = newId()): void {
    this.channelsOf(message.project).forEach((channel, place) => {
      if (!wants(channel, message)) return;
      const row = { message_id: id, project: message.project, channel: channelId(channel), place };
      this.rows.add({ ...row, message: JSON.stringify(forChannel(message, channel)) });
    });
  }

  /** Sends what is due. It never throws. */
  flush(): void {
    try {
      for (const [id, changes] of this.unrecorded) this.record(id, changes);
      const now = Date.now();
      for (const row of this.rows.heads(now)) {
        const lane = `${row.project} ${row.channel}`;
        if (this.busy.has(lane) || this.unrecorded.has(row.id)) continue;
        const channel = this.channelsOf(row.project).find((one) => channelId(one) === row.channel);
        if (!channel) this.redirect(row);
        // A time that far ahead was worked out before the clock was set back.
        else if (row.due_at <= now || row.due_at > now + HOUR_MS) void this.send(row, channel, lane);
      }
    } catch (error) {
      this.logger.error({ err: error }, "could not read the outbox");
    }
  }

  /** An address that was mended gets what the wrong one did not. */
  private redirect({ id, project, place, message }: OutboxRow): void {
    const successor = this.channelsOf(project)[place];
    const moved =
      successor &&
      wants(successor, JSON.parse(message)) &&
      this.rows.update(id, { channel: channelId(successor), due_at: Date.now(), attempts: 0 });
    if (!moved) this.record(id, { done_at: Date.now(), error: "its channel was removed" });
    setImmediate(() => this.flush());
  }

  private async send(row: OutboxRow, channel: ChannelSpec, lane: string): Promise<void> {
    this.busy.add(lane);
    const stamp = { id: row.message_id, at: new Date(row.created_at).toISOString() };
    const { ok, status = 0, answer, retryAfterMs } = await deliver(channel, { ...JSON.parse(row.message), ...stamp });
    const [now, attempts] = [Date.now(), row.attempts + 1];
    const age = now - row.created_at;
    if (ok) this.record(row.id, { attempts, error: null, done_at: now });
    else {
      const error = `${status || ""} ${answer}`.trim();
      const done_at = age > GIVE_UP_MS ? now : null;
      const due_at = now + retryDelayMs(attempts, age, retryAfterMs);
      this.record(row.id, { attempts, error, done_at, due_at, refused: Number(REFUSALS.includes(status)) });
      const about = { project: row.project, channel: channelName(channel), attempts, error };
      this.logger.warn(about, done_at ? "gave up on a message" : "could not send a message");
    }
    this.busy.delete(lane);
    this.flush();
  }

  private record(id: number, changes: Partial<OutboxRow>): void {
    try {
      this.rows.update(id, changes);
      this.unrecorded.delete(id);
    } catch {
      this.unrecorded.set(id, changes);
    }
  }
}
