import { messageOf, UserError } from "../../guest/support/index.js";
import { driverOf } from "../compose/agent-image.js";
import type { Deployment } from "../compose/deployment.js";
import { agentOf } from "../compose/deployment.js";
import type { SandboxRow } from "../store/sandboxes.js";
import { shortId } from "../support/ids.js";
import type { Services } from "./services.js";

// What a person can do to a sandbox by hand.

/** Its jobs are canceled first: a workflow's job would take the stop for a crash, and bring the sandbox back. */
export async function stopSandbox({ store, jobs, sandboxes }: Services, id: string, graceMs?: number): Promise<void> {
  const reason = `its sandbox ${shortId(id)} was stopped`;
  const { status, job_id } = store.sandboxes.get(id) ?? {};
  const starter = status === "pending" && job_id ? [job_id] : [];
  await Promise.all([...starter, ...store.jobs.usersOf(id)].map((jobId) => jobs.stop(jobId, reason, { graceMs })));
  await sandboxes.stop(id);
}

export async function resumeSandbox({ setUps }: Services, deployment: Deployment, row: SandboxRow): Promise<void> {
  checkUsable(deployment, row);
  const policy = row.policy === "sticky" || row.status === "running" ? row.policy : "kept";
  await setUps.acquire({ id: row.id, deployment, agent: row.agent, policy, keepsRunning: true, follows: false });
}

export async function removeSandbox(services: Services, { id, status }: SandboxRow, force?: boolean): Promise<void> {
  if (!force && (status === "running" || status === "pending"))
    throw new UserError(`sandbox ${shortId(id)} is running: stop it first, or pass --force`);
  await stopSandbox(services, id, 0);
  await services.sandboxes.remove(id);
}

/** Refuses a sandbox that must not be started again. */
export function checkUsable(deployment: Deployment, row: SandboxRow): void {
  const agent = agentOf(deployment, row.agent);
  if (!agent.enabled) throw new UserError(`the agent ${row.agent} is disabled`);
  // The host writes in such a workspace, so no container may ever have it.
  if (deployment.spec.executor && row.driver !== driverOf(agent, deployment.settings))
    throw new UserError(`sandbox ${shortId(row.id)} holds only the engine of runs whose calls go to the executor`);
}

export interface Pruned {
  dry_run: boolean;
  matched: string[];
  removed: string[];
  warnings: string[];
  /** By id: those that hold something which exists nowhere else. They are among the matched only if that was asked for. */
  precious: Record<string, string>;
}

/** With `force`, removes each in turn. One that fails becomes a warning, and the rest go on. */
export async function prune(
  all: { id: string; holds?: string; remove(): Promise<unknown> }[],
  { force, includePrecious }: { force?: boolean; includePrecious?: boolean },
): Promise<Pruned> {
  const matches = all.filter(({ holds }) => includePrecious || !holds);
  const [removed, warnings]: [string[], string[]] = [[], []];
  for (const { id, remove } of force ? matches : []) {
    await remove().then(
      (done) => done !== false && removed.push(id),
      (error) => warnings.push(`${shortId(id)}: ${messageOf(error)}`),
    );
  }
  const precious = Object.fromEntries(all.flatMap(({ id, holds }) => (holds ? [[id, holds]] : [])));
  return { dry_run: !force, matched: matches.map(({ id }) => id), removed, warnings, precious };
}
