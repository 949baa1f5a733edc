import type { SandboxPolicy } from "../compose/schema.js";
import type { Database } from "./database.js";
import { where } from "./where.js";

export const SANDBOX_STATUSES = ["pending", "running", "stopped", "failed", "deleting"] as const;
export type SandboxStatus = (typeof SANDBOX_STATUSES)[number];

export interface SandboxRow {
  id: string;
  project: string;
  agent: string;
  /** A `kept` one was asked for by hand, and runs until it is stopped by hand. */
  policy: SandboxPolicy | "kept";
  driver: "docker" | "local";
  /** The engine that its container is on, which may no longer be its project's. */
  docker_host: string | null;
  image: string | null;
  title: string | null;
  status: SandboxStatus;
  /** The job that last used it. */
  job_id: string | null;
  /** It holds a worktree of a run in this other sandbox. */
  parent_id: string | null;
  /** While a set-up runs there on changed code, this is a JSON list of all the hosts that it may reach. */
  set_up_hosts: string | null;
  created_at: number;
  updated_at: number;
}

export type NewSandboxRow = Omit<SandboxRow, "set_up_hosts" | "created_at" | "updated_at">;

export class SandboxStore {
  constructor(private readonly db: Database) {}

  get(id: string): SandboxRow | undefined {
    return this.db.get("SELECT * FROM sandboxes WHERE id = ?", id);
  }

  of(project: string): SandboxRow[] {
    return this.db.all("SELECT * FROM sandboxes WHERE project = ? ORDER BY created_at", project);
  }

  /** Newest first. `before` is a sandbox's id. */
  page(filter: { project: string; statuses?: string[]; before?: string; limit: number }): SandboxRow[] {
    const { statuses = [undefined], ...rest } = filter;
    const ofStatus = (status: string | undefined): (SandboxRow & { place: number })[] => {
      const bound = { ...rest, status };
      const matches = where(bound, {
        status: "status = :status",
        before: "(created_at, rowid) < (SELECT created_at, rowid FROM sandboxes WHERE id = :before)",
      });
      const sql = `SELECT *, rowid AS place FROM sandboxes WHERE project = :project AND ${matches}
        ORDER BY created_at DESC, rowid DESC LIMIT :limit`;
      return this.db.all(sql, bound);
    };
    const rows = [...new Set<string | undefined>(statuses)].flatMap(ofStatus);
    return rows.sort((a, b) => b.created_at - a.created_at || b.place - a.place).slice(0, filter.limit);
  }

  startingWith(project: string, prefix: string): SandboxRow[] {
    const sql = "SELECT * FROM sandboxes WHERE id >= :prefix AND id < :prefix || 'g' AND +project = :project LIMIT 10";
    return this.db.all(sql, { project, prefix });
  }

  runningIn(project: string): SandboxRow[] {
    return this.running().filter((row) => row.project === project);
  }

  running(): SandboxRow[] {
    return this.db.all("SELECT * FROM sandboxes WHERE status = 'running'");
  }

  save(row: NewSandboxRow): void {
    this.db.run(
      `INSERT INTO sandboxes VALUES (:id, :project, :agent, :policy, :driver, :docker_host, :image, :title, :status, :job_id, :now, :now, :parent_id, NULL)
       ON CONFLICT DO UPDATE SET policy = :policy, driver = :driver, docker_host = :docker_host, image = :image, title = coalesce(:title, title),
         status = :status, job_id = :job_id, updated_at = :now`,
      { ...row, now: Date.now() },
    );
  }

  setSetUpHosts(id: string, hosts: string[] | undefined): void {
    this.db.run("UPDATE sandboxes SET set_up_hosts = ? WHERE id = ?", hosts ? JSON.stringify(hosts) : null, id);
  }

  /** Notes that it was in use just now. */
  touch(id: string): void {
    this.db.run("UPDATE sandboxes SET updated_at = ? WHERE id = ?", Date.now(), id);
  }

  delete(id: string): void {
    this.db.run("DELETE FROM sandboxes WHERE id = ?", id);
  }

  setStatus(id: string, status: SandboxStatus): void {
    this.db.run("UPDATE sandboxes SET status = :status, updated_at = :now WHERE id = :id AND status != :status", {
      id,
      status,
      now: Date.now(),
    });
  }
}

export const SET_UP_TITLE = "set-up";

/** One in which a workspace's `setup` runs, and no agent. No job can give a sandbox these marks. */
export const isForSetUp = (row: SandboxRow | undefined): boolean =>
  row?.policy === "kept" && row.title === SET_UP_TITLE && row.job_id === null;
