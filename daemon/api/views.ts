import type { JSONParsed } from "hono/utils/types";
import { outcomeText } from "../../guest/journal/index.js";
import { canonicalJson, type Secrets } from "../../guest/support/index.js";
import { budgetText } from "../compose/budget.js";
import type { Deployment } from "../compose/deployment.js";
import { isArmed, schedulersOf } from "../compose/deployment.js";
import type { Schedule } from "../compose/triggers.js";
import { givenNameOf } from "../compose/triggers.js";
import { secretsOf } from "../gateway/command-env.js";
import { assignmentOf } from "../jobs/kinds/kinds.js";
import type { Downed } from "../projects/down.js";
import type { Upped } from "../projects/up.js";
import { isRetained } from "../sandbox/retained.js";
import { canGoOn, type JobRow, type LogRow } from "../store/jobs.js";
import { awaitedIn } from "../store/phase.js";
import type { AskedQuestion } from "../store/questions.js";
import type { SandboxRow } from "../store/sandboxes.js";
import type { Store } from "../store/store.js";
import { subjectOfJob, type WatchKey } from "../store/subjects.js";
import type { Home } from "../support/home.js";
import { idOf, shortId } from "../support/ids.js";

// What the API answers, and `--json` prints. Programs read these shapes: add to them, and never change them.
// In them a job is called a run, as it is on the command line; the runs of workflows are under `runs` of each job.

export const time = (ms: number | null | undefined): string | undefined =>
  ms == null ? undefined : new Date(ms).toISOString();

export type ProjectView = ReturnType<typeof projectView>;

export function projectView(deployment: Deployment) {
  const id = idOf("project", deployment.name);
  return {
    id,
    name: deployment.name,
    short_id: shortId(id),
    source_path: deployment.file,
    current_revision: deployment.revision,
    spec_hash: deployment.hash,
    agent_count: Object.keys(deployment.spec.agents).length,
    scheduler_count: schedulersOf(deployment).length,
  };
}

/** One line of what `up` or `down` did. */
export interface ResourceChange {
  action: "created" | "updated" | "unchanged" | "removed";
  resource_type: "project" | "project_agent" | "scheduler" | "sandbox";
  id: string;
  short_id: string;
  name: string;
  message?: string;
}

/** A project's parts by id, each with a text that changes when it does. */
function partsOf(
  deployment: Deployment | undefined,
): Map<string, Pick<ResourceChange, "resource_type" | "name"> & { text: string }> {
  const parts: ReturnType<typeof partsOf> = new Map();
  if (!deployment || deployment.removed) return parts;
  const { name: project, spec, files, skills, hash } = deployment;
  parts.set(idOf("project", project), { resource_type: "project", name: project, text: hash });
  for (const [name, { scheduler, ...agent }] of Object.entries(spec.agents)) {
    parts.set(idOf("agent", project, name), {
      resource_type: "project_agent",
      name,
      text: canonicalJson([agent, skills[name]]),
    });
    if (!scheduler) continue;
    const workflows = [scheduler, ...(scheduler.triggers ?? [])].map(
      ({ workflow }) => workflow && files[workflow.file],
    );
    parts.set(idOf("scheduler", project, name), {
      resource_type: "scheduler",
      name,
      text: canonicalJson([scheduler, workflows]),
    });
  }
  return parts;
}

function changesBetween(before: Deployment | undefined, after: Deployment | undefined): ResourceChange[] {
  const [old, now] = [partsOf(before), partsOf(after)];
  return [...new Map([...now, ...old])].map(([id, { resource_type, name }]) => {
    const [was, is] = [old.get(id)?.text, now.get(id)?.text];
    const action = was === undefined ? "created" : is === undefined ? "removed" : was === is ? "unchanged" : "updated";
    return { action, resource_type, id, short_id: shortId(id), name };
  });
}

export function upView({ before, after, imagesChanged, warnings }: Upped) {
  const changes = changesBetween(before, after);
  const unchanged = !imagesChanged && changes.every(({ action }) => action === "unchanged");
  return {
    project: projectView(after),
    revision: { revision: after.revision, spec_hash: after.hash },
    applied: true,
    budget: budgetText(after.spec),
    unchanged,
    changes,
    warnings,
  };
}

export function downView(store: Store, { before, stops }: Downed) {
  const failures = stops.filter(({ error }) => error).length;
  const sandboxes = stops.map(
    ({ id, error }): ResourceChange => ({
      action: error ? "unchanged" : "updated",
      resource_type: "sandbox",
      id,
      short_id: shortId(id),
      name: store.sandboxes.get(id)?.agent ?? shortId(id),
      message: error ?? "stopped",
    }),
  );
  const project = projectView(before);
  const stillDown: ResourceChange = {
    action: "unchanged",
    resource_type: "project",
    id: project.id,
    short_id: project.short_id,
    name: project.name,
  };
  return {
    project,
    status: failures ? "partial-failure" : before.removed ? "unchanged" : "down",
    failed_sandbox_stops: failures,
    changes: [...(before.removed ? [stillDown] : changesBetween(before, failures ? before : undefined)), ...sandboxes],
  };
}

export type SandboxView = ReturnType<typeof sandboxView>;

export function sandboxView({ home, store }: { home: Home; store: Store }, row: SandboxRow) {
  const retains = isRetained(store, row);
  return {
    sandbox_id: row.id,
    sandbox_short_id: shortId(row.id),
    agent: row.agent,
    status: row.status,
    title: row.title ?? undefined,
    parent_sandbox_id: row.parent_id ?? undefined,
    run_id: row.job_id ?? undefined,
    run_short_id: row.job_id ? shortId(row.job_id) : undefined,
    created_at: time(row.created_at),
    updated_at: time(row.updated_at),
    driver: row.driver,
    image: row.image ?? undefined,
    workspace: home.workspaceOf(row.id),
    policy: row.policy,
    stopped_runtime_policy: retains ? "retain" : "remove",
    stopped_runtime_state: row.status === "stopped" ? (retains ? "retained" : "released") : undefined,
    vm_status: row.status,
    workspace_path: home.workspaceOf(row.id),
    guest_image: row.image ?? undefined,
  };
}

function scheduleText(schedule: Schedule): string {
  if (schedule.kind === "cron")
    return schedule.timezone ? `${schedule.expression} (${schedule.timezone})` : schedule.expression;
  if (schedule.kind === "event") return schedule.topic;
  if ("ms" in schedule) return `${schedule.ms}ms`;
  const whose = schedule.kind === "pull_requests" && (schedule.own ? "own" : "others'");
  return [whose, schedule.label && `label ${schedule.label}`].filter(Boolean).join(", ");
}

export type TriggerView = JSONParsed<ReturnType<typeof triggerViews>[number]>;

export function triggerViews(store: Store, deployment: Deployment) {
  const rows = new Map(store.triggers.of(deployment.name).map((row) => [`${row.agent} ${row.id}`, row]));
  return Object.entries(deployment.triggers).flatMap(([agent, triggers]) =>
    triggers.map((trigger) => {
      const { id, schedule, declared } = trigger;
      const schedulerId = idOf("scheduler", deployment.name, agent);
      const row = rows.get(`${agent} ${id}`);
      const last = store.jobs.lastOf(deployment.name, agent, id);
      return {
        agent_name: agent,
        name: declared || trigger.registeredAs ? givenNameOf(trigger) : undefined,
        trigger_id: id,
        trigger_short_id: shortId(id),
        kind: schedule.kind,
        source: declared ? "declarative" : "script",
        scheduler_id: schedulerId,
        scheduler_short_id: shortId(schedulerId),
        scheduler_enabled: isArmed(deployment, agent),
        trigger_enabled: true,
        schedule: declared?.interval ?? declared?.timeout ?? scheduleText(schedule),
        topic: "topic" in schedule ? schedule.topic : undefined,
        interval_ms: "ms" in schedule ? schedule.ms : undefined,
        next_fire_at: time(row?.next_due),
        last_fired_at: time(last?.started_at ?? row?.last_fired_at),
        last_run: last && { ...jobView(store, last), payload_json: undefined, result_json: undefined },
        ...("pollMs" in schedule ? watchView(store, { project: deployment.name, agent, trigger_id: id }) : undefined),
      };
    }),
  );
}

/** Others' pull requests that never had a job are left out, since a repository may have a thousand. */
function watchView({ subjects, ledger }: Store, key: WatchKey) {
  const { error, failing_since } = subjects.watchOf(key) ?? {};
  return {
    error: error ?? undefined,
    failing_since: time(failing_since),
    subjects: subjects.of(key).flatMap(({ id, number, url, title, pull, standing }) => {
      const [job_count, cost_usd] = [subjects.jobCount(id), ledger.countedForSubject(id)];
      if (job_count === 0 && standing === "waiting for news") return [];
      return { number, url, title, pull: pull ?? undefined, standing, job_count, cost_usd };
    }),
  };
}

/** It is stored whole, since the job may be replayed. */
function shownPayload(store: Store, { project, revision, agent, payload }: JobRow): string | undefined {
  if (!payload) return undefined;
  const latest = store.projects.known(project);
  // An old revision may have been deleted.
  const deployment = (latest.revision !== revision && store.projects.at(project, revision)) || latest;
  return Object.hasOwn(deployment.spec.agents, agent) ? secretsOf(deployment, agent).mask(payload) : payload;
}

export type JobView = JSONParsed<ReturnType<typeof jobView>>;

export function jobView(store: Store, row: JobRow) {
  const assignment = assignmentOf(row);
  const sandboxIds = "task" in assignment ? [assignment.sandboxId] : store.jobs.sandboxIds(row.id);
  const subject = subjectOfJob(row);
  return {
    id: row.id,
    short_id: shortId(row.id),
    run_id: row.id,
    run_short_id: shortId(row.id),
    project_id: idOf("project", row.project),
    project_name: row.project,
    source: row.kind === "scheduler" ? "scheduler" : "manual",
    agent_name: row.agent,
    repository: row.agent.split("@")[1],
    batch: row.batch ?? undefined,
    scheduler_id: idOf("scheduler", row.project, row.agent),
    trigger_id: row.trigger_id ?? undefined,
    trigger_kind: row.trigger_kind ?? undefined,
    trigger_source: row.source,
    subject: subject && { on: subject.on, number: subject.number, url: subject.url },
    slot: time(row.slot),
    status: row.status,
    waiting_for: awaitedIn(row.phase),
    parked: row.status === "running" ? store.jobs.parkOf(row.id) : undefined,
    can_retry: (canGoOn(row) && row.kind !== "exec") || undefined,
    mock: row.mock ? true : undefined,
    event_id: row.event_id ?? undefined,
    attempt: row.attempt,
    retry_at: row.status === "queued" ? time(row.due_at) : undefined,
    exit_code: row.exit_code ?? (row.completed_at === null ? undefined : Number(row.status !== "succeeded")),
    sandbox_ids: sandboxIds,
    sandbox_id: sandboxIds.at(-1),
    sandbox_short_id: sandboxIds.map(shortId).at(-1),
    started_at: time(row.started_at),
    completed_at: time(row.completed_at),
    duration_ms: row.completed_at === null ? undefined : row.completed_at - row.started_at,
    error: row.error ?? undefined,
    result_json: row.result ?? undefined,
    payload_json: shownPayload(store, row),
    runs: store.jobs.runs(row.id),
    usage: store.ledger.usageOf(row.id),
  };
}

export type LogView = ReturnType<typeof logView>;

export function logView(project: string, row: LogRow) {
  return {
    id: String(row.id),
    run_id: row.job_id,
    agent_name: row.agent,
    scheduler_id: idOf("scheduler", project, row.agent),
    trigger_id: row.trigger_id ?? undefined,
    type: row.type,
    level: row.level,
    message: row.message || undefined,
    payload_json: row.payload ?? undefined,
    sandbox_id: row.sandbox_id ?? undefined,
    created_at: time(row.created_at),
  };
}

/** Says how a question ended, if it has. `secrets` may be in a choice. */
export function closingText({ outcome, answer, answered_by }: AskedQuestion, secrets: Secrets): string | undefined {
  if (outcome === "withdrawn") return "It was withdrawn: its call or its job has ended";
  const answeredBy = outcome === "answered" ? (answered_by ?? "a person") : undefined;
  return outcome ? secrets.mask(outcomeText({ answer: answer ?? undefined, answeredBy })) : undefined;
}

export type QuestionView = ReturnType<typeof questionView>;

export function questionView({
  id,
  batch,
  project,
  agent,
  job_id,
  run_id,
  call,
  text,
  detail,
  choices,
  asked_at,
  expires_at,
}: AskedQuestion) {
  return {
    ...{ id: String(id), project, agent, jobId: job_id, batch: batch ?? undefined, runId: run_id, call, text },
    detail: detail ?? undefined,
    choices: JSON.parse(choices) as string[],
    askedAt: time(asked_at),
    expiresAt: time(expires_at),
  };
}
