/** @jsxImportSource preact */
import type { VNode } from "preact";
import type { JobView, TriggerView } from "../../../../daemon/api/views.js";
import { declaredNameOf } from "../../../../daemon/compose/repository-names.js";
import { formatUsd } from "../../../../guest/support/money/index.js";
import { shortTime } from "../../board/board.js";
import type { ProjectReply, ProjectsReply } from "../shapes.js";
import { pathOf } from "./address.js";
import { JobStatus, JobTable, jobsAddress, noteOf, SubjectLink } from "./jobs.js";
import { Action, Problem, Table, when } from "./parts.js";
import { type Ask, may, type Sending, useDraft, usePoll, useSending } from "./server.js";

function start(sending: Sending, project: string, scheduler: string, request: object): void {
  void sending.send<JobView>(pathOf("projects", project, "schedulers", scheduler, "jobs"), request, (job) =>
    job.batch ? "Started a job for each repository." : `Started ${job.short_id}.`,
  );
}

function Invoke({ project, schedulers, sending }: ProjectReply & { sending: Sending }): VNode {
  // The whole form outlasts a visit elsewhere, so that a rehearsal's payload is never sent for real.
  const [payload, setPayload] = useDraft(`payload of ${project.name}`);
  const [chosen, setChosen] = useDraft(`scheduler of ${project.name}`);
  const [mock, setMock] = useDraft(`mock of ${project.name}`);
  const names = [...new Set(schedulers.flatMap(({ name }) => [declaredNameOf(name), name]))];
  const scheduler = chosen || String(names[0]);
  const invoke = ({ detail }: MouseEvent): void => {
    if (detail < 2)
      start(sending, project.name, scheduler, { payload: payload.trim() || undefined, mock: mock !== "" });
  };
  return (
    <form onSubmit={(event) => event.preventDefault()} aria-label={`Invoke in ${project.name}`}>
      <label>
        Scheduler
        <select name="scheduler" value={scheduler} onChange={(event) => setChosen(event.currentTarget.value)}>
          {names.map((name) => (
            <option key={name}>{name}</option>
          ))}
        </select>
      </label>
      <label class="wide">
        Payload (JSON)
        <textarea
          name="payload"
          rows={2}
          spellcheck={false}
          placeholder="{}"
          value={payload}
          onInput={(event) => setPayload(event.currentTarget.value)}
        />
      </label>
      <label class="check">
        <input
          type="checkbox"
          name="mock"
          checked={mock !== ""}
          onChange={(event) => setMock(event.currentTarget.checked ? "yes" : "")}
        />{" "}
        On mock
      </label>
      <button type="submit" class="primary" aria-disabled={sending.isBusy} onClick={invoke}>
        Invoke
      </button>
      <output>{sending.said}</output>
      <Problem text={sending.error} />
    </form>
  );
}

function Subjects({ triggers }: { triggers: TriggerView[] }): VNode {
  return (
    <>
      <h3>Subjects</h3>
      {triggers.map(({ trigger_id, agent_name, error }) => (
        <Problem key={trigger_id} text={error && `${agent_name} cannot follow its forge: ${error}`} />
      ))}
      <Table
        title="Subjects"
        rows={triggers.flatMap(({ subjects = [], agent_name }) => subjects.map((one) => ({ ...one, agent_name })))}
        keyOf={({ agent_name, url }) => `${agent_name} ${url}`}
        empty="No issue or pull request is being looked after."
        columns={{
          Subject: (one) => <SubjectLink {...one} />,
          Title: ({ title }) => noteOf(title),
          Scheduler: ({ agent_name }) => agent_name,
          Status: ({ standing }) => standing,
          Jobs: ({ job_count }) => job_count,
          Cost: ({ cost_usd }) => formatUsd(cost_usd),
        }}
      />
    </>
  );
}

function Project(reply: ProjectReply): VNode {
  const { project, schedulers, triggers, jobs } = reply;
  const sending = useSending();
  const nameOf = ({ name, trigger_short_id }: TriggerView): string => name ?? trigger_short_id;
  return (
    <section class="project" aria-label={project.name}>
      <h2>
        {project.name} <small>{project.config_file}</small>
      </h2>
      <p>
        <a href={`#/${pathOf("projects", project.name, "pulls")}`}>Pull requests of {project.name}</a>
      </p>
      {schedulers.length > 0 && may("admin") && <Invoke {...reply} sending={sending} />}
      <h3>Schedules</h3>
      <Table
        title="Schedules"
        rows={triggers}
        keyOf={({ agent_name, trigger_id }) => `${agent_name} ${trigger_id}`}
        empty="It has no triggers."
        columns={{
          Scheduler: ({ agent_name }) => agent_name,
          Trigger: nameOf,
          Schedule: ({ schedule, interval_ms }) => (
            <code>{interval_ms && /^\d+ms$/.test(schedule) ? shortTime(interval_ms) : schedule}</code>
          ),
          "Next firing": (one) => (one.scheduler_enabled && one.trigger_enabled ? when(one.next_fire_at) : "disabled"),
          "Last fired": ({ last_fired_at }) => when(last_fired_at) || "never",
          "Last result": ({ last_run }) => last_run && <JobStatus job={last_run} />,
          Now: (one) =>
            !one.subjects && (
              <Action
                title="Fire"
                needs="admin"
                warning={`Fire ${nameOf(one)} now? It is a real job.`}
                sending={sending}
                act={() => start(sending, project.name, one.agent_name, { trigger: one.trigger_id })}
              />
            ),
        }}
      />
      {triggers.some(({ subjects }) => subjects) && <Subjects triggers={triggers} />}
      <h3>History</h3>
      <JobTable title="History" {...{ jobs, triggers }} empty="Nothing has run yet." />
      {jobs.length > 0 && <a href={jobsAddress(project.name)}>All jobs of {project.name}</a>}
    </section>
  );
}

export function NoDaemon({ more = "" }: { more?: string }): VNode {
  const sending = useSending();
  return (
    <p class="banner parked">
      <span>{sending.error ?? `No daemon is running, so no trigger fires. ${more}`}</span>
      <Action title="Start the daemon" sending={sending} act={() => sending.send("daemon", {}, () => "")} />
    </p>
  );
}

export function Projects(): VNode {
  // What was last known stays while the daemon is away, and so does a form that is being filled in.
  const read = async (ask: Ask, last?: ProjectsReply): Promise<ProjectsReply & { isAway: boolean }> => {
    const { projects } = await ask<ProjectsReply>("projects");
    return { projects: projects ?? last?.projects, isAway: !projects };
  };
  const { value, error } = usePoll(read, 1500, []);
  return (
    <>
      <h1>Projects</h1>
      <Problem text={error} />
      {value?.isAway && <NoDaemon />}
      {value?.projects?.length === 0 && <p class="muted">No project is deployed. To deploy one: agent-compose up</p>}
      {value?.projects?.map((reply) => (
        <Project key={reply.project.id} {...reply} />
      ))}
    </>
  );
}
