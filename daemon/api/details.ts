import { dirname } from "node:path";
import { DEFAULT_PROVIDER } from "../../guest/providers/index.js";
import { MB, OutputCollector } from "../../guest/support/index.js";
import { driverOf, imageOf } from "../compose/agent-image.js";
import type { Deployment } from "../compose/deployment.js";
import { agentOf, declaredEnvOf, isArmed, schedulersOf } from "../compose/deployment.js";
import { assignmentOf } from "../jobs/kinds/kinds.js";
import type { JobKind, JobRow } from "../store/jobs.js";
import type { Store } from "../store/store.js";
import { idOf, shortId } from "../support/ids.js";
import { jobView, projectView, time } from "./views.js";

// The fuller views, for `ls` and `inspect`.

const MAX_OUTPUT_BYTES = 16 * MB;

/** An `exec` is a job only so that it survives a crash, and is in no listing. */
export const LISTED_KINDS: JobKind[] = ["scheduler", "workflow", "run"];

export type AgentView = ReturnType<typeof agentView>;

export function agentView(deployment: Deployment, name: string) {
  const agent = agentOf(deployment, name);
  const { settings } = deployment;
  const id = idOf("agent", deployment.name, name);
  const models = [
    ["project", agent.model],
    ["agent_env", declaredEnvOf(deployment, name).LLM_MODEL],
    ["daemon_default", settings.defaultModel],
  ] as const;
  const [model_source = "provider_default", resolved_model] = models.find(([, model]) => model) ?? [];
  const driver = driverOf(agent, settings);
  const { provider = DEFAULT_PROVIDER, model, enabled, display_name, description, input_schema, output_schema } = agent;
  return {
    id,
    name,
    short_id: shortId(id),
    provider,
    model,
    resolved_model,
    model_source,
    image: driver === "docker" ? imageOf(agent, settings) : undefined,
    driver,
    scheduler_enabled: isArmed(deployment, name),
    enabled,
    display_name,
    description,
    input_schema,
    output_schema,
  };
}

export type SchedulerView = ReturnType<typeof schedulerView>;

export function schedulerView(deployment: Deployment, agent: string) {
  return {
    agent_name: agent,
    scheduler_id: idOf("scheduler", deployment.name, agent),
    enabled: isArmed(deployment, agent),
    trigger_count: deployment.triggers[agent]?.length ?? 0,
  };
}

export type ProjectDetails = ReturnType<typeof projectDetails>;

export function projectDetails(deployment: Deployment) {
  return {
    project: projectView(deployment),
    agents: Object.keys(deployment.spec.agents)
      .sort()
      .map((name) => agentView(deployment, name)),
    schedulers: schedulersOf(deployment).map(([name]) => schedulerView(deployment, name)),
  };
}

export type ProjectListing = ReturnType<typeof projectListing>;

export function projectListing(store: Store, deployment: Deployment) {
  const { source_path, current_revision, ...project } = projectView(deployment);
  const times = store.projects.times(deployment.name);
  const filter = { project: deployment.name, kinds: LISTED_KINDS };
  return {
    ...project,
    config_file: source_path,
    project_dir: dirname(source_path),
    revision: current_revision,
    service_count: null,
    running_run_count: store.jobs.list({ ...filter, status: "running" }).length,
    latest_run_id: store.jobs.list({ ...filter, limit: 1 })[0]?.id,
    created_at: time(times?.created_at),
    updated_at: time(times?.updated_at),
    removed_at: time(times?.removed_at),
  };
}

export type JobDetails = ReturnType<typeof jobDetails>;

export function jobDetails(store: Store, row: JobRow) {
  const view = jobView(store, row);
  const collector = new OutputCollector(MAX_OUTPUT_BYTES);
  let prompt: string | undefined;
  for (const { stream, text } of store.output.after(row.id)) {
    if (stream === "prompt") prompt ??= text;
    else collector.add(stream, text);
  }
  const sandbox = store.sandboxes.get(view.sandbox_id ?? "");
  const { output, stdout } = collector.result();
  // An agent's answer is on standard output, and what it did on the way is on standard error.
  const assignment = assignmentOf(row);
  const isTurn = "task" in assignment && "prompt" in assignment.task;
  return {
    ...view,
    prompt,
    output: (isTurn ? stdout : output) || undefined,
    driver: sandbox?.driver,
    image_ref: sandbox?.image ?? undefined,
    logs_command: `agent-compose -p ${row.project} logs --run ${view.short_id} --follow`,
  };
}
