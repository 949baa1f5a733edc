import { UserError } from "../../guest/support/errors.js";
import { didYouMean } from "../../guest/support/suggest.js";
import { nameOf } from "../compose/triggers.js";
import { schedulersOf } from "../deployment.js";
import { idOf } from "../ids.js";
import { JOB_STATUSES, type JobFilter } from "../store/jobs.js";
import type { Deployment } from "../store/projects.js";
import type { Store } from "../store/store.js";
import type { JobQuery } from "./requests.js";

const MIN_PREFIX = 6;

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
    throw new UserError(
      `there is no ${kind} "${reference}".${didYouMean(reference, names) || ` Known: ${names.join(", ") || "none"}`}`,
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

export function resolveJob(store: Store, project: string, reference: string): string {
  const [id, another] =
    reference.length >= MIN_PREFIX ? store.jobs.idsStartingWith(project, reference.toLowerCase()) : [];
  if (another) throw new UserError(`"${reference}" is the start of more than one scheduler run's id`);
  if (!id)
    throw new UserError(
      `there is no scheduler run "${reference}": "scheduler runs" lists them, and --scheduler takes a scheduler's name`,
    );
  return id;
}

export function resolveJobFilter(store: Store, deployment: Deployment, query: JobQuery): JobFilter {
  const { name: project } = deployment;
  const status = query.status?.toLowerCase();
  if (status && !JOB_STATUSES.some((known) => known === status)) {
    throw new UserError(`a status is one of ${JOB_STATUSES.join(", ")}.${didYouMean(status, JOB_STATUSES)}`);
  }
  const agent = query.scheduler && resolveScheduler(deployment, query.scheduler);
  let triggerId = query.trigger;
  // The exact id of a trigger that is gone still finds its history.
  if (triggerId && store.jobs.list({ project, agent, triggerId, limit: 1 }).length === 0) {
    const triggers = Object.entries(deployment.triggers).flatMap(([owner, all]) =>
      !agent || owner === agent ? all : [],
    );
    triggerId = resolve(
      "trigger",
      triggerId,
      triggers.map((trigger) => ({ name: nameOf(trigger), id: trigger.id })),
    ).id;
  }
  return {
    project,
    agent,
    triggerId,
    status,
    limit: query.limit,
    jobId: query.run && resolveJob(store, project, query.run),
  };
}
