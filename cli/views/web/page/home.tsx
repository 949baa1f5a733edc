/** @jsxImportSource preact */
import type { VNode } from "preact";
import { useEffect } from "preact/hooks";
import { formatUsd } from "../../../../guest/support/money/index.js";
import { withLocalTimes } from "../../board/board.js";
import type { HomeReply } from "../shapes.js";
import { pathOf } from "./address.js";
import { JobLink, JobStatus, jobsAddress, noteOf, Retry } from "./jobs.js";
import { Action, Problem, RunLink, Status, Table, when } from "./parts.js";
import { NoDaemon } from "./projects.js";
import { AllQuestions, forgetClosed } from "./questions.js";
import { type Sending, usePoll, useSending } from "./server.js";

function Clear({ of, id, sending }: { of: "jobs" | "runs"; id: string; sending: Sending }): VNode {
  const act = (): Promise<void> => sending.send(pathOf(of, id, "clearance"), {}, () => "Cleared.");
  return <Action title="Clear" warning="Take this row off the page? Its jobs and runs stay." {...{ sending, act }} />;
}

function Failures({ failedOnHost, failed, sending }: HomeReply & { sending: Sending }): VNode | null {
  const rows = [
    ...failed.map((job) => ({
      ...{
        id: job.id,
        at: Date.parse(job.started_at ?? ""),
        where: `${job.project_name}/${job.agent_name}`,
        note: job.error,
        count: job.count,
      },
      link: <JobLink job={job} />,
      status: <JobStatus job={job} />,
      action: (
        <>
          <Retry {...{ job, sending }} /> <Clear of="jobs" id={job.id} sending={sending} />
        </>
      ),
    })),
    ...failedOnHost.map((run) => ({
      ...{ id: run.runId, at: run.startedAt ?? 0, where: run.where, note: run.error, count: run.count },
      link: <RunLink runId={run.runId}>{run.name}</RunLink>,
      status: <Status {...run}>{run.statusText}</Status>,
      action: <Clear of="runs" id={run.runId} sending={sending} />,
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
          Times: ({ count }) => count,
          Latest: ({ at }) => when(at),
          Note: ({ note }) => noteOf(note),
          Now: ({ action }) => action,
        }}
      />
    </>
  );
}

function Costs({ costs, caps, isPartial }: HomeReply): VNode {
  const projects = [...new Set(costs.map(({ project }) => project))].sort();
  const cell = (project: string) => (day: string) =>
    costs.find((one) => one.day === day && one.project === project)?.text;
  return (
    <>
      <h2>Cost{isPartial && " on the host"}</h2>
      {caps.length > 0 && (
        <Table
          title="Today's caps"
          rows={caps}
          keyOf={({ project, agent }) => `${project}/${agent}`}
          empty=""
          columns={{
            "Cap of": ({ project, agent, except }) =>
              agent ? `${project}/${agent}` : `${project}${except.length > 0 ? `, without ${except.join(", ")}` : ""}`,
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
        empty={isPartial ? "Only the daemon knows what its jobs have spent." : "Nothing was spent in the last 7 days."}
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
  useEffect(() => () => void forgetClosed("home"), []);
  if (!value) return <Problem text={error} />;
  const { questions, parked, failedOnHost, failed, missed, isPartial } = value;
  return (
    <div class="home">
      <header>
        <h1>Needs you</h1>
        <output>{sending.said}</output>
      </header>
      <Problem text={error ?? sending.error} />
      <AllQuestions open={questions} />
      {isPartial && <NoDaemon more="This page cannot tell what waits, has failed or was spent in its projects." />}
      {!isPartial && !error && [questions, parked, failedOnHost, failed, missed].flat().length === 0 && (
        <p class="banner done">Nothing waits for you, and nothing has gone wrong in the last 7 days.</p>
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
              Why: ({ parks = [] }) => withLocalTimes(parks.join(" ")),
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
              Now: ({ id }) => <Clear of="jobs" {...{ id, sending }} />,
            }}
          />
        </>
      )}
      <Costs {...value} />
    </div>
  );
}
