import type { Database } from "./database.js";
import { where } from "./where.js";

export interface EventRow {
  sequence: number;
  id: string;
  project: string;
  topic: string;
  source: "scheduler" | "webhook" | "system";
  correlation_id: string;
  parent_id: string | null;
  /** The first event of its chain. */
  root_id: string;
  /** JSON text: the topics of the events that led to it, oldest first. */
  ancestry: string;
  /** Its own topic is among those. */
  repeats: number;
  /** What a webhook's sender calls this delivery. */
  delivery_key: string | null;
  /** JSON text: what a handler is given beside the body. */
  details: string;
  /** JSON text. */
  body: string;
  created_at: number;
  /** A rehearsal published it, so the jobs that it fires are rehearsals too. */
  mock: number;
}

export interface EventFilter {
  project?: string;
  source?: string;
  topic?: string;
  correlation_id?: string;
  /** With this, the oldest come first. */
  after_sequence?: number;
  offset: number;
  limit: number;
}

const CLAUSES = {
  project: "project = :project",
  source: "source = :source",
  topic: "topic = :topic",
  correlation_id: "correlation_id = :correlation_id",
  after_sequence: "sequence > :after_sequence",
};

export class EventStore {
  constructor(private readonly db: Database) {}

  add(event: Omit<EventRow, "sequence">): EventRow {
    const sql = `INSERT INTO events VALUES (NULL, :id, :project, :topic, :source, :correlation_id, :parent_id, :root_id,
      :ancestry, :repeats, :delivery_key, :details, :body, :created_at, :mock) RETURNING sequence`;
    return { ...event, ...(this.db.get(sql, event) as { sequence: number }) };
  }

  get(id: string): EventRow | undefined {
    return this.db.get("SELECT * FROM events WHERE id = ?", id);
  }

  delivered(project: string, deliveryKey: string): EventRow | undefined {
    return this.db.get("SELECT * FROM events WHERE project = ? AND delivery_key = ?", project, deliveryKey);
  }

  repeatsIn(rootId: string): number {
    const sql = "SELECT count(*) AS count FROM events WHERE root_id = ? AND repeats";
    return this.db.get<{ count: number }>(sql, rootId)?.count ?? 0;
  }

  list({ project, source, topic, correlation_id, after_sequence, offset, limit }: EventFilter): {
    rows: EventRow[];
    total: number;
  } {
    const bound = { project, source, topic, correlation_id, after_sequence, offset, limit };
    const matches = where(bound, CLAUSES);
    const order = after_sequence === undefined ? "DESC" : "ASC";
    return {
      rows: this.db.all(
        `SELECT * FROM events WHERE ${matches} ORDER BY sequence ${order} LIMIT :limit OFFSET :offset`,
        bound,
      ),
      total: this.db.get<{ count: number }>(`SELECT count(*) AS count FROM events WHERE ${matches}`, bound)?.count ?? 0,
    };
  }
}
