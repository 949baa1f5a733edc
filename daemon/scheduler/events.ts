import { randomUUID } from "node:crypto";
import type { JsonObject } from "../../guest/support/index.js";
import { EXIT, UserError } from "../../guest/support/index.js";
import { isArmed } from "../compose/deployment.js";
import { meetsWhen } from "../compose/event-paths.js";
import { matchesTopic } from "../compose/topics.js";
import { isForAnother, reasonToSkip } from "../forge/deliveries.js";
import type { EventRow } from "../store/events.js";
import type { Store } from "../store/store.js";
import type { JobQueue } from "./queue.js";

const MAX_CHAIN_LENGTH = 32;
/** Depth alone would let a loop that branches run billions of jobs. */
const MAX_REPEATS = 1000;

export interface NewEvent {
  project: string;
  topic: string;
  source: EventRow["source"];
  body: JsonObject;
  /** The event that fired the job which publishes this one. */
  parentId?: string | null;
  deliveryKey?: string;
  details?: JsonObject;
  mock?: boolean;
}

/** What a trigger's callback is given. */
export interface Envelope {
  topic: string;
  createdAt: string;
  payload: JsonObject;
}

export class Events {
  constructor(
    private readonly store: Store,
    private readonly queue: JobQueue,
  ) {}

  /** Stores an event together with a queued job for each trigger of its project that it matches. */
  publish(given: NewEvent): EventRow {
    return this.store.db.transaction(() => {
      const event = this.store.events.add(this.rowOf(given));
      const deployment = this.store.projects.known(event.project);
      const payload = JSON.stringify(envelopeOf(event));
      for (const [agent, triggers] of Object.entries(deployment.triggers)) {
        if (deployment.removed || !isArmed(deployment, agent)) continue;
        const matching = triggers.filter(
          ({ schedule, declared }) =>
            schedule.kind === "event" &&
            matchesTopic(schedule.topic, event.topic) &&
            meetsWhen(given.body, declared?.when),
        );
        const isWebhook = event.source === "webhook";
        // Of an agent's many repositories, a delivery is for the one that it names.
        if (isWebhook && isForAnother(given.body, deployment, agent)) continue;
        const skipReason = isWebhook ? reasonToSkip(given.body, deployment, agent) : undefined;
        for (const trigger of isWebhook ? matching.slice(0, 1) : matching)
          this.queue.deliver({ deployment, agent, trigger, payload, mock: given.mock }, event, skipReason);
      }
      return event;
    });
  }

  private rowOf({
    project,
    topic,
    source,
    body,
    parentId,
    deliveryKey,
    details = {},
    mock,
  }: NewEvent): Omit<EventRow, "sequence"> {
    const id = `evt_${randomUUID()}`;
    const parent = parentId ? this.store.events.get(parentId) : undefined;
    const ancestry: string[] = parent ? [...JSON.parse(parent.ancestry), parent.topic] : [];
    const repeats = ancestry.includes(topic);
    const loops = (how: string): UserError => {
      const round = [...ancestry.slice(Math.max(ancestry.lastIndexOf(topic), 0)), topic].join(" → ");
      return new UserError(`a loop of events was cut off, ${how}: ${round}`, EXIT.failed);
    };
    if (ancestry.length >= MAX_CHAIN_LENGTH) throw loops(`after ${MAX_CHAIN_LENGTH} in a row`);
    if (parent && repeats && this.store.events.repeatsIn(parent.root_id) >= MAX_REPEATS)
      throw loops(`after ${MAX_REPEATS} had come round again`);
    const named = [body.correlationId, body.correlation_id].find((one) => typeof one === "string" && one.trim());
    return {
      id,
      project,
      topic,
      source,
      correlation_id: String(named ?? parent?.correlation_id ?? id),
      parent_id: parent?.id ?? null,
      root_id: parent?.root_id ?? id,
      ancestry: JSON.stringify(ancestry),
      repeats: Number(repeats),
      delivery_key: deliveryKey ?? null,
      details: JSON.stringify(details),
      body: JSON.stringify(body),
      created_at: Date.now(),
      mock: Number(mock === true),
    };
  }
}

export function envelopeOf(event: EventRow): Envelope {
  const { id: eventId, sequence, source, topic, correlation_id: correlationId, parent_id } = event;
  const body: JsonObject = JSON.parse(event.body);
  const about = {
    eventId,
    sequence,
    source,
    provider: source,
    topic,
    correlationId,
    ...(parent_id && { parentEventId: parent_id }),
  };
  // The daemon's own events have no `body` around what they say.
  const payload = source === "system" ? { ...about, ...body } : { ...about, ...JSON.parse(event.details), body };
  return { topic, createdAt: new Date(event.created_at).toISOString(), payload };
}
