/** @jsxImportSource preact */

import type { VNode } from "preact";
import type { JobView } from "../../../../daemon/api/views.js";
import { shortTime } from "../../board/board.js";
import type { ProjectReply, ProjectsReply } from "../shapes.js";
import { pathOf } from "./address.js";
import { Problem, RunLink, Status, Table, when } from "./parts.js";
import { useDraft, usePoll, useSending } from "./server.js";

function Invoke({ project, schedulers }: ProjectReply): VNode {
  const { isBusy, said, error, send } = useSending();
  const [payload, setPayload] = useDraft(`payload of ${project.name}`);
  const submit = (event: SubmitEvent): void => {
    event.preventDefault();
    const form = new FormData(event.currentTarget as HTMLFormElement);
    const path = ["projects", project.name, "schedulers", String(form.get("scheduler")), "jobs"];
    const request = { payload: payload.trim() || undefined, mock: form.has("mock") };
    void send<JobView>(pathOf(...path), request, (job) => `Started ${job.short_id}.`);
  };
  return (
    <form onSubmit={submit} aria-label={`Invoke in ${project.name}`}>
      <label>
        Scheduler
        <select name="scheduler">
          {schedulers.map(({ name }) => (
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
        <input type="checkbox" name="mock" /> On mock
      </label>
      <button type="submit" class="primary" aria-disabled={isBusy}>
        Invoke
      </button>
      <output>{said}</output>
      <Problem text={error} />
    </form>
  );
}

function Project(reply: ProjectReply): VNode {
  const { project, schedulers, triggers, jobs } = reply;
  return (
    <section class="project" aria-label={project.name}>
      <h2>
        {project.name} <small>{project.config_file}</small>
      </h2>
      {schedulers.length > 0 && <Invoke {...reply} />}
      <h3>Schedules</h3>
      <Table
        title="Schedules"
        rows={triggers}
        keyOf={({ trigger_id }) => trigger_id}
        empty="It has no triggers."
        columns={{
          Scheduler: ({ agent_name }) => agent_name,
          Trigger: ({ name, trigger_short_id }) => name ?? trigger_short_id,
          Schedule: ({ schedule }) => <code>{schedule}</code>,
          "Next firing": (one) => (one.scheduler_enabled && one.trigger_enabled ? when(one.next_fire_at) : "disabled"),
          "Last fired": ({ last_fired_at }) => when(last_fired_at) || "never",
          "Last result": ({ last_run }) => last_run && <Status status={last_run.status} />,
        }}
      />
      <h3>History</h3>
      <Table
        title="History"
        rows={jobs}
        keyOf={({ id }) => id}
        empty="Nothing has run yet."
        columns={{
          Job: ({ short_id }) => <code>{short_id}</code>,
          Scheduler: ({ agent_name }) => agent_name,
          Cause: (job) => triggers.find((one) => one.trigger_id === job.trigger_id)?.name ?? job.trigger_source,
          Status: ({ status, mock }) => <Status status={status}>{mock ? `${status} (on mock)` : status}</Status>,
          Started: ({ started_at, slot }) => when(started_at ?? slot),
          Time: ({ duration_ms }) => duration_ms !== undefined && shortTime(duration_ms),
          Runs: ({ runs }) =>
            runs.map(({ run_id, failed_count }) => (
              <div key={run_id}>
                <RunLink runId={run_id} /> {failed_count > 0 && <Status status="failed">{failed_count} failed</Status>}
              </div>
            )),
          Note: ({ error }) => error?.slice(0, 300),
        }}
      />
    </section>
  );
}

export function Projects(): VNode {
  const { value, error } = usePoll((ask) => ask<ProjectsReply>("projects"), 1500, []);
  const starting = useSending();
  return (
    <>
      <h1>Projects</h1>
      <Problem text={error ?? starting.error} />
      {value && !value.projects && (
        <p class="banner parked">
          No daemon is running, so no trigger fires.
          <button type="button" onClick={() => starting.send("daemon", {}, () => "")}>
            Start the daemon
          </button>
        </p>
      )}
      {value?.projects?.length === 0 && <p class="muted">No project is deployed. To deploy one: agent-compose up</p>}
      {value?.projects?.map((reply) => (
        <Project key={reply.project.id} {...reply} />
      ))}
    </>
  );
}
