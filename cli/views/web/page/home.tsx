/** @jsxImportSource preact */
import type { VNode } from "preact";
import { formatUsd } from "../../../../guest/support/money/index.js";
import type { HomeReply } from "../shapes.js";
import { Question } from "./controls.js";
import { JobLink, JobStatus, jobsAddress, noteOf, Retry } from "./jobs.js";
import { Problem, RunLink, Status, Table, when } from "./parts.js";
import { NoDaemon } from "./projects.js";
import { type Sending, usePoll, useSending } from "./server.js";

function Failures({ runs, failed, sending }: HomeReply & { sending: Sending }): VNode | null {
  const rows = [
    ...failed.map((job) => ({
      ...{
        id: job.id,
        at: Date.parse(job.started_at ?? ""),
        where: `${job.project_name}/${job.agent_name}`,
        note: job.error,
      },
      ...{ link: <JobLink job={job} />, status: <JobStatus job={job} />, action: <Retry {...{ job, sending }} /> },
    })),
    ...runs
      .filter(({ status }) => !["parked", "paused"].includes(status))
      .map((run) => ({
        ...{ id: run.runId, at: run.startedAt ?? 0, where: run.where, note: run.error },
        ...{
          link: <RunLink runId={run.runId}>{run.name}</RunLink>,
          status: <Status {...run}>{run.statusText}</Status>,
          action: undefined,
        },
      })),
  ].sort((a, b) => b.at - a.at);
  if (rows.length === 0) return null;
  return (
    <>
      <h2>Failures</h2>
      <Table
        title="Failures"
        rows={rows}
        keyOf={({ id }) => id}
        empty=""
        columns={{
          What: ({ link }) => link,
          Where: ({ where }) => where,
          Status: ({ status }) => status,
          Started: ({ at }) => when(at),
          Note: ({ note }) => noteOf(note),
          Now: ({ action }) => action,
        }}
      />
    </>
  );
}

function Costs({ costs, caps }: HomeReply): VNode {
  const projects = [...new Set(costs.map(({ project }) => project))].sort();
  const cell = (project: string) => (day: string) => {
    const cost = costs.find((one) => one.day === day && one.project === project);
    const cap = caps.find((one) => one.project === project && !one.agent);
    return (
      cost && (
        <>
          {cost.text} {cap && <small>of {formatUsd(cap.per_day)}</small>}
        </>
      )
    );
  };
  return (
    <>
      <h2>Cost</h2>
      {caps.length > 0 && (
        <Table
          title="Today's caps"
          rows={caps}
          keyOf={({ project, agent }) => `${project}/${agent}`}
          empty=""
          columns={{
            "Cap of": ({ project, agent }) => (agent ? `${project}/${agent}` : project),
            Today: ({ counted_usd, per_day }) => `${formatUsd(counted_usd)} of ${formatUsd(per_day)}`,
            Used: ({ counted_usd, per_day, project }) =>
              counted_usd >= per_day ? (
                <Status status="failed">reached</Status>
              ) : (
                <meter aria-label={`Used of ${project}'s cap`} max={per_day} value={counted_usd} />
              ),
          }}
        />
      )}
      <Table
        title="Cost by day"
        rows={[...new Set(costs.map(({ day }) => day))].sort().reverse()}
        keyOf={(day) => day}
        empty="Nothing was spent in the last 7 days."
        columns={{
          Day: (day) => day,
          ...Object.fromEntries(projects.map((project) => [project || "(host)", cell(project)])),
        }}
      />
    </>
  );
}

export function Home(): VNode {
  const { value, error } = usePoll((ask) => ask<HomeReply>("home"), 1500, []);
  const sending = useSending();
  if (!value) return <Problem text={error} />;
  const { runs, failed, missed } = value;
  const [asking, parked] = [
    runs.filter(({ questions }) => questions?.length),
    runs.filter(({ parks }) => parks?.length),
  ];
  return (
    <div class="home">
      <header>
        <h1>Needs you</h1>
        <output>{sending.said}</output>
      </header>
      <Problem text={error ?? sending.error} />
      {asking.length > 0 && <h2>Questions</h2>}
      {asking.map(({ runId, name, where, questions }) => (
        <section key={runId} aria-label={`Questions of ${runId}`}>
          <h3>
            <RunLink runId={runId}>{name}</RunLink> <small>{where}</small>
          </h3>
          {questions?.map((call) => (
            <Question key={call.key} {...{ call, runId, sending }} />
          ))}
        </section>
      ))}
      {!value.hasDaemon && <NoDaemon />}
      {runs.length + failed.length + missed.length === 0 && (
        <p class="banner done">
          Nothing waits for you, and nothing has gone wrong in the last 7 days{value.hasDaemon ? "" : " on the host"}.
        </p>
      )}
      <Failures {...value} sending={sending} />
      {parked.length > 0 && (
        <>
          <h2>Parked runs</h2>
          <Table
            title="Parked runs"
            rows={parked}
            keyOf={({ runId }) => runId}
            empty=""
            columns={{
              Workflow: ({ runId, name }) => <RunLink runId={runId}>{name}</RunLink>,
              Where: ({ where }) => where,
              Why: ({ parks }) => parks?.join(" "),
            }}
          />
        </>
      )}
      {missed.length > 0 && (
        <>
          <h2>Missed slots</h2>
          <Table
            title="Missed slots"
            rows={missed}
            keyOf={({ id }) => id}
            empty=""
            columns={{
              Scheduler: ({ project_name, agent_name }) => (
                <a href={`${jobsAddress(project_name)}?status=skipped&scheduler=${agent_name}`}>
                  {project_name}/{agent_name}
                </a>
              ),
              Slots: ({ count }) => count,
              Latest: ({ slot, started_at }) => when(slot ?? started_at),
              Why: ({ error: why }) => noteOf(why),
            }}
          />
        </>
      )}
      <Costs {...value} />
    </div>
  );
}
