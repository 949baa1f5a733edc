/** @jsxImportSource preact */
import type { VNode } from "preact";
import { useEffect, useState } from "preact/hooks";
import { type Board, type CallDetail, clockOf, shortCount, shortTime } from "../../board/board.js";
import type { RunReply } from "../shapes.js";
import { Call, LiveCall, Text } from "./call.js";
import { Timeline, Tokens } from "./charts.js";
import { CallControls, Questions, RunControls } from "./controls.js";
import { Graph } from "./graph.js";
import { Counts, Problem, RunLink, Status, shortRunId, when } from "./parts.js";
import { ask, usePoll, useSending } from "./server.js";

function Facts({ board, now, isLive }: { board: Board; now: number; isLive: boolean }): VNode {
  const { runId, resumedFrom, where, providers, startedAt, tokens } = board;
  return (
    <ul class="facts">
      <li>
        <code title={runId}>{shortRunId(runId)}</code>
      </li>
      {resumedFrom && <li>resumes {isLive ? <RunLink runId={resumedFrom} /> : shortRunId(resumedFrom)}</li>}
      {[where, providers, when(startedAt), shortTime(now - startedAt), `${shortCount(tokens)} tokens`, board.cost].map(
        (fact, place) => fact && <li key={place}>{fact}</li>,
      )}
    </ul>
  );
}

/** With `details` it is a report: it has no server, and so no controls and no clock. */
export function Run({ reply: { board, result }, details }: { reply: RunReply; details?: CallDetail[] }): VNode {
  const [tab, setTab] = useState("Graph");
  const [index, choose] = useState<number>();
  const sending = useSending();
  const { calls, name, status } = board;
  const worthSeeing = calls.find((call) => call.status === "failed") ?? calls[0];
  useEffect(() => choose(index ?? worthSeeing?.index), [worthSeeing?.index]);
  useEffect(() => {
    document.title = `${name}: ${status}`;
  }, [name, status]);

  const chosen = calls[(index ?? 0) - 1] ?? worthSeeing;
  const now = details ? board.lastEventAt : clockOf(board);
  const counts: Record<string, number> = {};
  for (const call of calls) counts[call.status] = (counts[call.status] ?? 0) + 1;
  const choice = { board, now, chosen, choose };
  const tabs: Record<string, VNode> = {
    Graph: <Graph {...choice} />,
    Timeline: <Timeline {...choice} />,
    Tokens: <Tokens board={board} />,
    Result: (
      <div class="texts">
        <Text title="Report" text={board.reportPath} />
        <Text title="The run's result" text={result ?? `There is none${board.ended ? "" : " yet"}.`} />
      </div>
    ),
    Log: (
      <div class="texts">
        <Text title="Its latest lines" text={board.logs.join("\n") || "There are none."} />
      </div>
    ),
  };
  return (
    <>
      <header>
        <h1>{name}</h1>
        <Status status={status} failedCount={board.failedCount}>
          {board.statusText}
        </Status>
        <output>{sending.said}</output>
        {!details && <RunControls board={board} sending={sending} />}
      </header>
      <p class="about">{board.description}</p>
      <Facts board={board} now={now} isLive={!details} />
      <Problem text={sending.error} />
      {board.problems.map((text) => (
        <p key={text} class={`banner ${board.ended ? "failed" : "parked"}`}>
          {text}
        </p>
      ))}
      {!details && <Questions board={board} sending={sending} />}
      <div class="run">
        <section class="sheet" aria-label="The run">
          <div class="tabs">
            {Object.keys(tabs).map((title) => (
              <button key={title} type="button" aria-pressed={title === tab} onClick={() => setTab(title)}>
                {title}
              </button>
            ))}
            <Counts counts={counts} />
          </div>
          {tabs[tab]}
        </section>
        {chosen && details && <Call board={board} call={chosen} now={now} detail={details[chosen.index - 1]} />}
        {chosen && !details && (
          <LiveCall key={chosen.index} board={board} call={chosen} now={now}>
            <CallControls board={board} sending={sending} call={chosen} />
          </LiveCall>
        )}
      </div>
    </>
  );
}

export function LiveRun({ runId }: { runId: string }): VNode {
  // While the run goes on, even an unchanged reply is drawn again, since its clocks move.
  const read = async (last?: RunReply): Promise<RunReply | null> =>
    (await ask<RunReply | null>(`runs/${runId}?known=${last?.version ?? ""}`)) ??
    (last && !last.board.ended ? { ...last } : null);
  const { value, error } = usePoll(read, 700, [runId]);
  return (
    <>
      <Problem text={error} />
      {value && <Run reply={value} />}
    </>
  );
}
