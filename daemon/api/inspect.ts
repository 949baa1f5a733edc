import type { Deployment } from "../compose/deployment.js";
import { agentOf } from "../compose/deployment.js";
import type { Services } from "../projects/services.js";
import type { Store } from "../store/store.js";
import { idOf } from "../support/ids.js";
import { agentView, jobDetails, LISTED_KINDS, projectDetails, schedulerView } from "./details.js";
import { firstOf, resolveAgent, resolveJob, resolveSandbox, resolveScheduler, resolveTrigger } from "./references.js";
import type { InspectQuery } from "./requests.js";
import { jobView, projectView, sandboxView, triggerViews } from "./views.js";

/** What `inspect` and `scheduler inspect` print. */
export function inspect({ home, store }: Services, deployment: Deployment, query: InspectQuery): object {
  const { name: project } = deployment;
  const { kind, reference } = query;
  if (kind === "scheduler") return { project: projectView(deployment), ...inspectScheduled(store, deployment, query) };
  const readings = {
    run: () => jobDetails(store, resolveJob(store, project, reference)),
    sandbox: () => sandboxView({ home, store }, resolveSandbox(store, project, reference)),
    agent() {
      const agent = resolveAgent(deployment, reference);
      const [latest] = store.jobs.list({ project, agent, kinds: LISTED_KINDS, limit: 1 });
      const running = store.sandboxes.runningIn(project).filter((row) => row.agent === agent);
      return {
        project: projectView(deployment),
        agent: agentView(deployment, agent),
        schedulers: agentOf(deployment, agent).scheduler ? [schedulerView(deployment, agent)] : [],
        latest_run: latest && jobView(store, latest),
        running_sandboxes: running.map((row) => sandboxView({ home, store }, row)),
      };
    },
  };
  if (kind !== "any") return readings[kind]();
  if (reference.length >= 12 && idOf("project", project).startsWith(reference)) return projectDetails(deployment);
  return firstOf<object>(`${project} has no run, sandbox or agent "${reference}"`, ...Object.values(readings));
}

function inspectScheduled(store: Store, deployment: Deployment, { reference, scheduler }: InspectQuery): object {
  const sourceOf = (agent: string): string => (agentOf(deployment, agent).scheduler?.script ? "script" : "declarative");
  const asTrigger = (): object => {
    const { agent, trigger } = resolveTrigger(
      deployment,
      scheduler && resolveScheduler(deployment, scheduler),
      reference,
    );
    const view = triggerViews(store, deployment).find(
      (one) => one.agent_name === agent && one.trigger_id === trigger.id,
    );
    const how = trigger.declared ? { definition: trigger.declared } : { registered: trigger.schedule };
    return { resource: "trigger", source: sourceOf(agent), agent_name: agent, trigger: view, ...how };
  };
  if (scheduler) return asTrigger();
  return firstOf(
    `${deployment.name} has no run, scheduler or trigger "${reference}"`,
    () => {
      const run = jobView(store, resolveJob(store, deployment.name, reference));
      return { resource: "run", source: run.source, agent_name: run.agent_name, run };
    },
    () => {
      const agent = resolveScheduler(deployment, reference);
      const view = { ...agentOf(deployment, agent).scheduler, ...schedulerView(deployment, agent) };
      return { resource: "scheduler", source: sourceOf(agent), agent_name: agent, scheduler: view };
    },
    asTrigger,
  );
}
