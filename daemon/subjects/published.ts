// Keeps the state of the pull requests that agents have opened up to date, where no trigger watches them.

import type { Logger } from "pino";
import { MINUTE, messageOf } from "../../guest/support/index.js";
import type { Deployment } from "../compose/deployment.js";
import { agentsFor } from "../compose/repositories.js";
import { repositoryKeyOf } from "../forge/forges.js";
import type { SubjectView } from "../forge/subject-reader.js";
import { secretsOfProject } from "../gateway/command-env.js";
import type { PullRow, PullState } from "../store/pulls.js";
import type { ForgeLink, WatchServices } from "./forge-link.js";

const PERIOD_MS = MINUTE;
/** A person who asks gets a new look, unless the last is this young. */
const FRESH_MS = 2000;
const AT_ONCE = 4;

export function pullStateOf({ pull, checks, comparison }: SubjectView): PullState {
  if (!pull?.isOpen) return pull?.isMerged ? "merged" : "closed";
  if (comparison?.conflicts) return "conflicting";
  return checks.some(({ state }) => state === "failed") ? "failing" : "open";
}

type Open = PullRow & { number: number };

export class PublishedPulls {
  /** By project and repository: why its last look failed. */
  readonly errors = new Map<string, Map<string, string>>();
  private links = new Map<string, ForgeLink>();
  private lookedAt = -Infinity;
  private looking?: Promise<void>;
  private readonly stopping = new AbortController();

  constructor(private readonly services: WatchServices & { logger: Logger }) {}

  tick(): void {
    void this.look(PERIOD_MS);
  }

  /** Resolves when a look that began at most `ageMs` ago has ended. */
  async look(ageMs: number = FRESH_MS): Promise<void> {
    if (!this.looking && performance.now() - this.lookedAt >= ageMs && !this.stopping.signal.aborted) {
      this.lookedAt = performance.now();
      this.looking = this.lookAtAll()
        .catch((error) => this.services.logger.error({ err: error }, "could not look at the pull requests"))
        .finally(() => {
          this.looking = undefined;
        });
    }
    await this.looking;
  }

  stop(): void {
    this.stopping.abort();
  }

  private async lookAtAll(): Promise<void> {
    const groups = new Map<string, Open[]>();
    for (const row of this.services.store.pulls.unwatched()) {
      const key = `${row.project} ${row.agent} ${row.repository}`;
      if (!groups.get(key)?.push(row)) groups.set(key, [row]);
    }
    this.links = new Map([...this.links].filter(([key]) => groups.has(key)));
    for (const key of this.errors.keys()) this.errors.delete(key);
    const left = groups.entries();
    const work = async (): Promise<void> => {
      for (const [key, rows] of left) await this.lookAt(key, rows);
    };
    await Promise.all(Array.from({ length: AT_ONCE }, work));
  }

  private async lookAt(key: string, rows: Open[]): Promise<void> {
    const { store } = this.services;
    const [first] = rows as [Open];
    const deployment = store.projects.known(first.project);
    const agent = agentOfPull(deployment, first);
    if (deployment.removed || !agent) return;
    try {
      const { ForgeLink } = await import("./forge-link.js");
      const known = this.links.get(key);
      const link =
        known?.deployment === deployment
          ? known
          : new ForgeLink(this.services, deployment, agent, this.stopping.signal, first.url);
      this.links.set(key, link);
      const reader = await link.beginRound();
      const open = new Map((await reader.forge.openPulls()).map((pull) => [pull.number, pull]));
      for (const { number } of rows) {
        const pull = open.get(number) ?? (await reader.forge.pull(number));
        store.pulls.setState(first, number, pullStateOf(await reader.complete({ pull, thread: [], checks: [] })));
      }
    } catch (error) {
      const errors = this.errors.get(first.project) ?? new Map();
      this.errors.set(first.project, errors.set(first.repository, secretsOfProject(deployment).mask(messageOf(error))));
    }
  }
}

/** An agent whose workspace is a folder names no repository, and publishes to that folder's remote. */
function agentOfPull({ spec }: Deployment, { agent, repository }: PullRow): string | undefined {
  return [agent, ...agentsFor(spec, agent)].find((name) => {
    const { publish, workspace } = spec.agents[name] ?? {};
    const url = publish?.url ?? workspace?.url;
    return workspace && (!url || repositoryKeyOf(url) === repository);
  });
}
