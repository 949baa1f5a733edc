import { clip, didYouMean, UserError } from "../../guest/support/index.js";
import type { Deployment } from "../compose/deployment.js";
import { agentOf, schedulersOf } from "../compose/deployment.js";
import { agentsFor, pickRepositories } from "../compose/repositories.js";
import { declaredNameOf } from "../compose/repository-names.js";
import { nameOf, type Trigger } from "../compose/triggers.js";
import { JOB_STATUSES, type JobFilter, type JobRow } from "../store/jobs.js";
import type { SandboxRow } from "../store/sandboxes.js";
import type { Store } from "../store/store.js";
import { idOf, shortId } from "../support/ids.js";
import type { JobQuery } from "./requests.js";

const MIN_PREFIX = 6;

class NotFound extends UserError {}

interface Named {
  name: string;
  id: string;
}

/** What a person means by a name, an id, or the start of either. An exact name always wins. */
function resolve<T extends Named>(kind: string, reference: string, candidates: T[]): T {
  const exact = candidates.filter(({ name, id }) => name === reference || id === reference);
  const starts = ({ name, id }: T): boolean =>
    reference.length >= MIN_PREFIX && (name.startsWith(reference) || id.startsWith(reference));
  const [found, ...others] = exact.length > 0 ? exact : candidates.filter(starts);
  const names = candidates.map(({ name }) => name);
  if (!found)
    throw new NotFound(
      `there is no ${kind} "${reference}".${didYouMean(reference, names) || ` Known: ${clip(names.join(", "), 300) || "none"}`}`,
    );
  if (others.length > 0)
    throw new UserError(
      `"${reference}" could be more than one ${kind}: ${[found, ...others].map(({ name }) => name).join(", ")}`,
    );
  return found;
}

/** Returns the agent's name, which is its scheduler's too. */
export function resolveScheduler(deployment: Deployment, reference: string): string {
  const schedulers = schedulersOf(deployment).map(([name]) => ({ name, id: idOf("scheduler", deployment.name, name) }));
  return resolve("scheduler", reference, schedulers).name;
}

/** Returns the one scheduler that is meant, or one for each of an agent's repositories. */
export function resolveSchedulers(deployment: Deployment, reference: string, repositories: string[] = []): string[] {
  if (agentsFor(deployment.spec, reference).length > 0)
    return pickRepositories(deployment.spec, reference, repositories).map((one) => resolveScheduler(deployment, one));
  const name = resolveScheduler(deployment, reference);
  if (repositories.length > 0)
    throw new UserError(`--repo needs an agent whose workspace has repositories, and ${name} is none`);
  return [name];
}

/** A workflow run's id stands for the job that started it. */
export function resolveJob(store: Store, project: string, reference: string): JobRow {
  const [id, another] =
    reference.length >= MIN_PREFIX ? store.jobs.idsStartingWith(project, reference.toLowerCase()) : [];
  if (another) throw new UserError(`"${reference}" is the start of more than one run's id`);
  const job = id ? store.jobs.get(id) : store.jobs.ownerOf(project, reference);
  if (!job) throw new NotFound(`there is no run "${reference}": "scheduler runs" and "logs" show their ids`);
  return job;
}

export function resolveAgent({ name: project, spec }: Deployment, reference: string): string {
  // It says how to name one of an agent's repositories.
  if (agentsFor(spec, reference).length > 0) agentOf({ spec }, reference);
  const agents = Object.keys(spec.agents).map((name) => ({ name, id: idOf("agent", project, name) }));
  return resolve("agent", reference, agents).name;
}

export function resolveSandbox(store: Store, project: string, reference: string): SandboxRow {
  const near = store.sandboxes.startingWith(project, reference.toLowerCase());
  const sandboxes = (near.length > 0 ? near : store.sandboxes.page({ project, limit: 20 })).map((row) => ({
    name: shortId(row.id),
    id: row.id,
    row,
  }));
  return resolve("sandbox", reference.toLowerCase(), sandboxes).row;
}

/** Among one agent's triggers, or all the project's. */
export function resolveTrigger(
  deployment: Deployment,
  agent: string | undefined,
  reference: string,
): { agent: string; trigger: Trigger } {
  const triggers = Object.entries(deployment.triggers).flatMap(([owner, all]) =>
    !agent || owner === agent
      ? all.map((trigger) => ({ name: nameOf(trigger), id: trigger.id, agent: owner, trigger }))
      : [],
  );
  // An agent's repositories share their triggers' ids.
  return resolve("trigger", reference, [
    ...new Map(triggers.map((one) => [`${declaredNameOf(one.agent)} ${one.id}`, one])).values(),
  ]);
}

/** The first of several readings of a reference that finds something. */
export function firstOf<T>(complaint: string, ...readings: (() => T)[]): T {
  for (const read of readings) {
    try {
      return read();
    } catch (error) {
      if (!(error instanceof NotFound)) throw error;
    }
  }
  throw new NotFound(complaint);
}

export function resolveJobFilter(store: Store, deployment: Deployment, query: JobQuery): JobFilter {
  const { name: project } = deployment;
  const status = query.status?.toLowerCase() || undefined;
  if (status && !JOB_STATUSES.some((known) => known === status)) {
    throw new UserError(`a status is one of ${JOB_STATUSES.join(", ")}.${didYouMean(status, JOB_STATUSES)}`);
  }
  const [first] = query.scheduler ? resolveSchedulers(deployment, query.scheduler) : [];
  const owner =
    agentsFor(deployment.spec, query.scheduler ?? "").length > 0 ? { agents: query.scheduler } : { agent: first };
  let triggerId = query.trigger || undefined;
  // The exact id of a trigger that is gone still finds its history.
  if (triggerId && store.jobs.list({ project, ...owner, triggerId, limit: 1 }).length === 0)
    triggerId = resolveTrigger(deployment, first, triggerId).trigger.id;
  return {
    project,
    ...owner,
    triggerId,
    status,

    jobId: query.run && resolveJob(store, project, query.run).id,
  };
}
