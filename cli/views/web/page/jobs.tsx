/** @jsxImportSource preact */
import type { VNode } from "preact";
import type { JobView, TriggerView } from "../../../../daemon/api/views.js";
import { shortTime, withLocalTimes } from "../../board/board.js";
import type { JobReply, JobsReply } from "../shapes.js";
import { addressNow, addressWith, go, pathOf } from "./address.js";
import { Action, Problem, RunLink, Status, Table, when } from "./parts.js";
import { type Sending, usePoll, useSending } from "./server.js";
import { Text } from "./text.js";

const STATUSES = ["queued", "running", "succeeded", "failed", "canceled", "skipped"];
const NOTE_LENGTH = 200;

export const jobsAddress = (project: string): string => `#/${pathOf("projects", project, "jobs")}`;
export const noteOf = (text: string = ""): string =>
  withLocalTimes(text.length > NOTE_LENGTH ? `${text.slice(0, NOTE_LENGTH)}…` : text);

export function JobLink({ job }: { job: JobView }): VNode {
  return (
    <a href={`${jobsAddress(job.project_name)}/${job.id}`}>
      <code>{job.short_id}</code>
    </a>
  );
}

/** The address is the forge's word. */
export function SubjectLink({ number, url }: { number: number; url: string }): VNode {
  return (
    <a href={/^https?:\/\//.test(url) ? url : undefined} rel="noreferrer">
      #{number}
    </a>
  );
}

/** Green is for a real job in which nothing failed. */
export function JobStatus({
  job: { status, mock, runs, waiting_for, parked },
}: {
  job: Pick<JobView, "status" | "mock" | "runs" | "waiting_for" | "parked">;
}): VNode {
  // What failed in an earlier attempt was run again in the last.
  const failed = runs.filter((run) => !run.resumed_by).reduce((sum, run) => sum + run.failed_count, 0);
  const afterSuccess = failed ? "interrupted" : mock ? "skipped" : status;
  const held = waiting_for ? "waiting" : parked && "parked";
  const look = held || (status === "succeeded" ? afterSuccess : status);
  return (
    <Status status={look}>
      {waiting_for ? `waiting: ${waiting_for}` : held || status}
      {failed > 0 && status !== "failed" && ` with ${failed} failed`}
      {mock && " (a rehearsal)"}
    </Status>
  );
}

export function Retry({ job, sending }: { job: JobView; sending: Sending }): VNode | null {
  const act = (): Promise<void> => sending.send(pathOf("jobs", job.id, "retry"), {}, () => `Retrying ${job.short_id}.`);
  return job.can_retry ? <Action title="Retry" {...{ sending, act }} /> : null;
}

export function JobTable({
  title,
  jobs,
  triggers,
  empty,
}: {
  title: string;
  jobs: JobView[];
  triggers: TriggerView[];
  empty: string;
}): VNode {
  return (
    <Table
      {...{ title, empty }}
      rows={jobs}
      keyOf={({ id }) => id}
      columns={{
        Job: (job) => <JobLink job={job} />,
        Scheduler: ({ agent_name }) => agent_name,
        Cause: (job) =>
          job.subject ? (
            <SubjectLink {...job.subject} />
          ) : (
            (triggers.find((one) => one.trigger_id === job.trigger_id)?.name ?? job.trigger_source)
          ),
        Status: (job) => <JobStatus job={job} />,
        Started: ({ started_at, slot }) => when(started_at ?? slot),
        Time: ({ duration_ms }) => duration_ms !== undefined && shortTime(duration_ms),
        Runs: ({ runs }) =>
          runs.map(({ run_id }) => (
            <div key={run_id}>
              <RunLink runId={run_id} />
            </div>
          )),
        Note: ({ error, parked }) => noteOf(parked ?? error),
      }}
    />
  );
}

function Filter({
  title,
  name,
  choices,
}: {
  title: string;
  name: string;
  choices: [value: string, text: string][];
}): VNode {
  return (
    <label>
      {title}
      <select
        value={addressNow().query.get(name) ?? ""}
        onChange={(event) =>
          go(
            addressWith({
              [name]: event.currentTarget.value,
              before: undefined,
              ...(name === "scheduler" && { trigger: undefined }),
            }),
          )
        }
      >
        {[["", "any"], ...choices].map(([value, text]) => (
          <option key={value} value={value}>
            {text}
          </option>
        ))}
      </select>
    </label>
  );
}

export function Jobs({ project }: { project: string }): VNode {
  const { query } = addressNow();
  const path = `${pathOf("projects", project, "jobs")}?${query}`;
  const { value, error } = usePoll((ask) => ask<JobsReply>(path), 1500, [path]);
  const triggers =
    value?.triggers.filter(({ agent_name }) => agent_name === (query.get("scheduler") ?? agent_name)) ?? [];
  return (
    <>
      <h1>Jobs of {project}</h1>
      <Problem text={error} />
      <form aria-label="Filters" class="filters">
        <Filter title="Scheduler" name="scheduler" choices={value?.schedulers.map((name) => [name, name]) ?? []} />
        <Filter
          title="Trigger"
          name="trigger"
          choices={triggers.map((one) => [one.trigger_id, one.name ?? one.trigger_short_id])}
        />
        <Filter title="Status" name="status" choices={STATUSES.map((name) => [name, name])} />
      </form>
      {value && <JobTable title="Jobs" {...value} empty="No job matches." />}
      <p class="controls">
        {query.has("before") && <a href={addressWith({ before: undefined })}>Newest</a>}
        {value?.older && <a href={addressWith({ before: value.older })}>Older</a>}
      </p>
    </>
  );
}

export function Job({ project, id }: { project: string; id: string }): VNode {
  const { value, error } = usePoll((ask) => ask<JobReply>(pathOf("projects", project, "jobs", id)), 1500, [
    project,
    id,
  ]);
  const sending = useSending(value?.job.status);
  if (!value) return <Problem text={error} />;
  const { job, trigger, log } = value;
  const stop = (): Promise<void> => sending.send(pathOf("jobs", job.id, "stop"), {}, () => "Stopped.");
  const facts = [
    trigger ?? job.trigger_source,
    job.subject && <SubjectLink {...job.subject} />,
    when(job.started_at),
    job.duration_ms !== undefined && shortTime(job.duration_ms),
    value.cost,
    job.attempt > 1 && `attempt ${job.attempt}`,
  ];
  return (
    <>
      <Problem text={error ?? sending.error} />
      <header>
        <h1>
          {job.agent_name} <small>job {job.short_id}</small>
        </h1>
        <JobStatus job={job} />
        <output>{sending.said}</output>
        <Retry {...{ job, sending }} />
        {!job.completed_at && <Action title="Stop" warning="Stop this job?" sending={sending} act={stop} />}
      </header>
      <ul class="facts">
        <li>
          <a href={jobsAddress(project)}>{project}</a>
        </li>
        {facts.map((fact, place) => fact && <li key={place}>{fact}</li>)}
        {job.runs.map(({ run_id }) => (
          <li key={run_id}>
            <RunLink runId={run_id} />
          </li>
        ))}
      </ul>
      {job.parked && (
        <p class="banner parked">
          <span>{withLocalTimes(job.parked)}</span>{" "}
          <RunLink runId={job.runs.at(-1)?.run_id ?? ""}>Go to its run</RunLink>
        </p>
      )}
      {(job.error ?? value.result ?? value.payload ?? value.output) && (
        <div class="sheet texts">
          <h2>Outcome</h2>
          <Text title="Error" text={job.error} />
          <Text title="Result" text={value.result} />
          <Text title="Payload" text={value.payload} />
          <Text title="Output" text={value.output} />
        </div>
      )}
      <h2>Log</h2>
      {value.isLogCut && (
        <p class="muted">These are its latest lines. For more: agent-compose scheduler logs --run {job.short_id}</p>
      )}
      <Table
        title="Log"
        rows={log}
        keyOf={(line) => line.id}
        empty="It has no lines."
        columns={{
          When: ({ created_at = "" }) => <time>{new Date(created_at).toLocaleTimeString()}</time>,
          What: ({ type, level }) => (
            <span class={level === "error" ? "status failed" : "muted"}>{type.replace(/^scheduler\./, "")}</span>
          ),
          Message: ({ message, payload_json }) => (
            <span class="lines">{[message && withLocalTimes(message), payload_json].filter(Boolean).join(" ")}</span>
          ),
        }}
      />
    </>
  );
}
