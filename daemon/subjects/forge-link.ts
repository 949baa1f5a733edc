import type { Deployment } from "../compose/deployment.js";
import { remoteOf } from "../forge/agent-remote.js";
import type { SubjectReader } from "../forge/subject-reader.js";
import { secretsOf } from "../gateway/command-env.js";
import type { Jobs } from "../jobs/jobs.js";
import { agentReaderOf } from "../publish/agent-reader.js";
import { agentTargetOf } from "../publish/agent-target.js";
import type { Store } from "../store/store.js";
import type { Workspaces } from "../workspaces/workspaces.js";

export interface WatchServices {
  store: Store;
  jobs: Jobs;
  workspaces: Workspaces;
}

/** One agent's way to its forge, at one revision of its project. It keeps what it has read from one look to the next. */
export class ForgeLink {
  private made?: { target: ReturnType<typeof agentTargetOf>; reader: SubjectReader; token: string };

  /** `pullUrl` tells the repository of an agent whose workspace is a folder. */
  constructor(
    readonly services: WatchServices,
    readonly deployment: Deployment,
    private readonly agent: string,
    readonly signal: AbortSignal,
    private readonly pullUrl?: string | null,
  ) {}

  /** Call this before each look. An App's token may have been renewed since the last. */
  async beginRound(): Promise<SubjectReader> {
    const { services, deployment, agent, signal } = this;
    const origin = this.pullUrl?.replace(/(\/-)?\/(pulls?|merge_requests)\/\d+$/, "");
    const remote = { ...(await remoteOf(deployment, agent, origin)), failsAtLimit: true };
    if (this.made?.token !== remote.token) {
      const secrets = secretsOf(deployment, agent, [remote.token]);
      const target = agentTargetOf(services.store, { project: deployment.name, agent }, remote, { secrets, signal });
      this.made = {
        target,
        token: remote.token,
        reader: await agentReaderOf(services.workspaces, deployment, agent, target),
      };
    }
    this.reader.beginRound();
    return this.reader;
  }

  get reader(): SubjectReader {
    return (this.made as NonNullable<ForgeLink["made"]>).reader;
  }

  get target(): ReturnType<typeof agentTargetOf> {
    return (this.made as NonNullable<ForgeLink["made"]>).target;
  }
}
