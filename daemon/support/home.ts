import { chmodSync, existsSync, mkdirSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { homePath, messageOf, setting, UserError } from "../../guest/support/index.js";

const APART = "runs-apart";

/** Where the daemon keeps things. Guests can write below `sandboxDir`'s folders and in `runsDir`, and nowhere else. */
export class Home {
  readonly socket: string;
  readonly lock: string;
  readonly log: string;
  readonly database: string;
  readonly guests: string;
  readonly sandboxes: string;
  readonly skills: string;
  /** Variables for the daemon, whichever command starts it. */
  readonly settings: string;

  constructor(readonly path: string = homePath()) {
    this.socket = setting("AGENT_COMPOSE_SOCKET") ?? join(path, "daemon.sock");
    this.lock = join(path, "daemon.lock");
    this.log = join(path, "daemon.log");
    this.database = join(path, "state.db");
    this.guests = join(path, "guest");
    this.sandboxes = join(path, "sandboxes");
    this.skills = join(path, "skills");
    this.settings = join(path, "daemon.env");
  }

  /** It holds keys, so only its owner may enter. */
  make(): void {
    try {
      mkdirSync(this.path, { recursive: true });
      chmodSync(this.path, 0o700);
    } catch (error) {
      throw new UserError(
        `cannot use ${this.path} as the home: ${messageOf(error)}. Set AGENT_COMPOSE_HOME to a folder of your own`,
      );
    }
  }

  sandboxDir(id: string): string {
    return join(this.sandboxes, id.slice(0, 24));
  }

  workspaceOf(sandboxId: string): string {
    return join(this.sandboxDir(sandboxId), "workspace");
  }

  /** A project's mirrors, a folder for each source. Sandboxes can read them. */
  sourcesDir(project: string): string {
    return join(this.path, "sources", project);
  }

  /** What set-up has made for a project's agents. Sandboxes can read it. */
  setUpsDir(project: string): string {
    return join(this.path, "set-ups", project);
  }

  poolsDir(project: string): string {
    return join(this.path, "pools", project);
  }

  /** An agent's sandboxes share one, but for those of a job on a stranger's code. */
  runsDir(project: string, agent: string, strangerJob?: string): string {
    return join(this.path, "projects", project, agent, ...(strangerJob ? [APART, strangerJob] : ["runs"]));
  }

  /** Returns all of an agent's folders of runs, the shared one first. */
  runsDirs(project: string, agent: string): string[] {
    const apart = join(this.path, "projects", project, agent, APART);
    const jobs = existsSync(apart) ? readdirSync(apart) : [];
    return [undefined, ...jobs].map((job) => this.runsDir(project, agent, job));
  }

  /** A run that is nowhere yet is taken to be in the shared folder. */
  runDirOf({ project, agent }: { project: string; agent: string }, runId: string): string {
    const usual = join(this.runsDir(project, agent), runId);
    const all = existsSync(usual) ? [] : this.runsDirs(project, agent);
    return all.map((dir) => join(dir, runId)).find(existsSync) ?? usual;
  }

  jobDir(id: string): string {
    return join(this.path, "jobs", id);
  }
}
