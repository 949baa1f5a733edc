import type { Database } from "./database.js";

/** Each may do all that the one before may. */
export const ROLES = ["viewer", "approver", "admin"] as const;
export type Role = (typeof ROLES)[number];

export interface Person {
  name: string;
  role: Role;
}

/** People's tokens, and their sessions on the page. Only hashes are stored. */
export class TokenStore {
  constructor(private readonly db: Database) {}

  /** Returns false if the name is taken. */
  add({ name, role }: Person, hash: string): boolean {
    return (
      this.db.durably(() =>
        this.db.run("INSERT OR IGNORE INTO tokens VALUES (?, ?, ?, ?)", name, role, hash, Date.now()),
      ) > 0
    );
  }

  remove(name: string): boolean {
    return this.db.durably(() => this.db.run("DELETE FROM tokens WHERE name = ?", name)) > 0;
  }

  all(): (Person & { created_at: number })[] {
    return this.db.all("SELECT name, role, created_at FROM tokens ORDER BY name");
  }

  holderOf(hash: string): Person | undefined {
    return this.db.get("SELECT name, role FROM tokens WHERE hash = ?", hash);
  }

  addSession(hash: string, tokenHash: string, expiresAt: number): void {
    this.db.run("DELETE FROM sessions WHERE expires_at < ?", Date.now());
    this.db.run("INSERT INTO sessions VALUES (?, ?, ?)", hash, tokenHash, expiresAt);
  }

  endSession(hash: string): void {
    this.db.run("DELETE FROM sessions WHERE hash = ?", hash);
  }

  /** Returns the hash of the token with which a session was begun. It lasts only while that token does. */
  tokenOfSession(hash: string): string | undefined {
    const sql = "SELECT token_hash FROM sessions WHERE hash = ? AND expires_at > ?";
    return this.db.get<{ token_hash: string }>(sql, hash, Date.now())?.token_hash;
  }
}
