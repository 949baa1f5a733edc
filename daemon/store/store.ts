import { Database } from "./database.js";
import { JobStore } from "./jobs.js";
import { ProjectStore } from "./projects.js";
import { SandboxStore } from "./sandboxes.js";
import { TriggerStore } from "./triggers.js";

export class Store {
  readonly db: Database;
  readonly projects: ProjectStore;
  readonly triggers: TriggerStore;
  readonly jobs: JobStore;
  readonly sandboxes: SandboxStore;

  constructor(path: string) {
    this.db = new Database(path);
    this.projects = new ProjectStore(this.db);
    this.triggers = new TriggerStore(this.db);
    this.jobs = new JobStore(this.db);
    this.sandboxes = new SandboxStore(this.db);
  }
}
