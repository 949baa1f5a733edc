/** @jsxImportSource preact */
import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { shortCount, shortTime } from "../../board/board.js";
import type { RunsReply } from "../shapes.js";
import { Counts, Problem, RunLink, Status, shortRunId, Table, when } from "./parts.js";
import { usePoll } from "./server.js";

const PAGE = 50;

export function Runs(): VNode {
  const [limit, setLimit] = useState(PAGE);
  const { value, error } = usePoll((ask) => ask<RunsReply>(`runs?limit=${limit}`), 1500, [limit]);
  const successors = new Map(value?.runs.toReversed().map(({ runId, resumedFrom }) => [resumedFrom, runId]));
  return (
    <>
      <h1>Runs</h1>
      <Problem text={error} />
      {value && (
        <Table
          title="Runs"
          rows={value.runs}
          keyOf={({ runId }) => runId}
          empty="There is no run yet. To start one: agent-compose workflow run FILE"
          columns={{
            Workflow: ({ runId, name }) => <RunLink runId={runId}>{name}</RunLink>,
            Status: (run) => (
              <>
                <Status {...run}>{run.statusText}</Status>{" "}
                {successors.has(run.runId) && (
                  <small>
                    resumed by <RunLink runId={successors.get(run.runId) ?? ""} />
                  </small>
                )}
              </>
            ),
            Calls: ({ counts }) => counts && <Counts counts={counts} />,
            Tokens: ({ tokens }) => tokens !== undefined && shortCount(tokens),
            Cost: ({ cost }) => cost,
            Where: ({ where }) => where,
            Started: ({ startedAt }) => when(startedAt),
            Time: ({ durationMs }) => durationMs !== undefined && shortTime(durationMs),
            Run: ({ runId }) => <code>{shortRunId(runId)}</code>,
          }}
        />
      )}
      {value && value.total > limit && (
        <button type="button" onClick={() => setLimit(limit + PAGE)}>
          Show more ({value.total - limit} older)
        </button>
      )}
    </>
  );
}
