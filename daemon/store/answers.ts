import { type CachedAnswer, withAnswer } from "../../guest/workflow/index.js";
import { Serial } from "../support/serial.js";
import type { Database } from "./database.js";

interface AnswerKey {
  project: string;
  agent: string;
  call: string;
}

/** The answers that calls with a `cache` have had. */
export class AnswerStore {
  private readonly claims = new Serial();

  constructor(private readonly db: Database) {}

  /** Resolves, once no other call is getting this answer, to what gives the claim up. Claims end with the daemon. */
  claim(key: AnswerKey, signal: AbortSignal): Promise<() => void> {
    return new Promise((resolve, reject) => {
      this.claims.run(JSON.stringify(key), () => new Promise<void>(resolve), signal).catch(reject);
    });
  }

  get(key: AnswerKey): CachedAnswer[] {
    const sql = "SELECT answers FROM cached_answers WHERE project = :project AND agent = :agent AND call = :call";
    return JSON.parse(this.db.get<{ answers: string }>(sql, key)?.answers ?? "[]");
  }

  add(key: AnswerKey, answer: CachedAnswer): void {
    const answers = JSON.stringify(withAnswer(this.get(key), answer));
    this.db.run("INSERT OR REPLACE INTO cached_answers VALUES (:project, :agent, :call, :answers, :expires)", {
      ...key,
      answers,
      expires: Math.ceil(answer.expires),
    });
  }

  deleteExpired(): void {
    this.db.run("DELETE FROM cached_answers WHERE expires_at < ?", Date.now());
  }
}
