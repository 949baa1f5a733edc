/** @jsxImportSource preact */
import type { VNode } from "preact";
import { useEffect, useMemo, useRef } from "preact/hooks";
import {
  type Board,
  type BoardCall,
  clockOf,
  nodesOf,
  shortCount,
  shortTime,
  withLocalTimes,
} from "../../board/board.js";
import type { RunReply, Snapshot } from "../shapes.js";
import { addressNow, addressWith, go, pathOf } from "./address.js";
import { Call, LiveCall } from "./call.js";
import { Changes } from "./changes.js";
import { Timeline, Tokens } from "./charts.js";
import { CallControls, RunControls } from "./controls.js";
import { Findings } from "./findings.js";
import { Graph } from "./graph.js";
import { Counts, Problem, Status, shortRunId, when } from "./parts.js";
import { Questions } from "./questions.js";
import { type Ask, usePoll, useSending } from "./server.js";
import { Text } from "./text.js";

const LISTED_BRANCHES = 3;

interface RunProps {
  reply: Omit<RunReply, "questions"> & Partial<RunReply>;
  /** With this it is a report: it has no server, and so no controls and no clock. */
  report?: Snapshot;
}

/** With `stay`, the page does not follow the run to the one that it goes on as. */
const runName = (runId: string, report?: Snapshot): VNode | string =>
  report ? shortRunId(runId) : <a href={`#/${pathOf("runs", runId)}?stay=1`}>{shortRunId(runId)}</a>;

function Facts({ board, now, report }: { board: Board; now: number; report?: Snapshot }): VNode {
  const { runId, resumedFrom, where, providers, startedAt, tokens } = board;
  return (
    <ul class="facts">
      <li>
        <code title={runId}>{shortRunId(runId)}</code>
      </li>
      {resumedFrom && <li>resumes {runName(resumedFrom, report)}</li>}
      {[where, providers, when(startedAt), shortTime(now - startedAt), `${shortCount(tokens)} tokens`, board.cost].map(
        (fact, place) => fact && <li key={place}>{fact}</li>,
      )}
    </ul>
  );
}

function Notices({ reply: { board }, report }: RunProps): VNode {
  const unlisted = board.failedBranches.length - LISTED_BRANCHES;
  return (
    <>
      {report && !board.ended && (
        <p class="banner parked">
          <span>This report was taken on {when(report.takenAt)}, before the run had ended. It does not update.</span>
        </p>
      )}
      {board.resumedBy.map((runId) => (
        <p key={runId} class="banner reused">
          <span>This is not the latest: it was resumed by {runName(runId, report)}.</span>
        </p>
      ))}
      {board.problems.map((text) => (
        <p key={text} class={`banner ${board.ended ? "failed" : "parked"}`}>
          {withLocalTimes(text)}
        </p>
      ))}
      {board.failedBranches.slice(0, LISTED_BRANCHES).map(({ index, label, error }) => (
        <p key={index} class="banner failed">
          <span>
            <a href={addressWith({ call: index })}>{label}</a> failed: {error}
          </span>
        </p>
      ))}
      {unlisted > 0 && <p class="banner failed">And {unlisted} more, which the graph marks.</p>}
    </>
  );
}

function choose(call: number, inPassing: boolean): void {
  go(addressWith({ call }), inPassing);
  // On a narrow screen the call stands below the graph.
  if (!inPassing) document.querySelector("aside")?.scrollIntoView({ block: "nearest" });
}

export function Run({ reply, report }: RunProps): VNode {
  const { board, result, isProse } = reply;
  const { calls, name, status } = board;
  const [sending, stopping] = [useSending(status), useSending(status)];
  useEffect(() => {
    document.title = `${name}: ${status}`;
  }, [name, status]);
  const { query } = addressNow();
  const nodes = nodesOf(board);
  // Until a person chooses, it stays the first that was worth seeing.
  const first = useRef<number | undefined>(undefined);
  first.current ??= (nodes.find((call) => call.status === "failed") ?? nodes[0])?.index;
  const [asked, usual] = [Number(query.get("call")), first.current].map((index) =>
    nodes.find((call) => call.index === index),
  );
  const chosen = asked ?? usual;
  const now = report ? board.lastEventAt : clockOf(board);
  const counts: Record<string, number> = {};
  for (const node of nodes) counts[node.status] = (counts[node.status] ?? 0) + 1;
  const only = query.get("only") ?? undefined;
  const filtered = useMemo(() => {
    const isShown = (call: BoardCall): boolean => !only || call.status === only;
    return { ...board, calls: calls.filter(isShown), failedBranches: board.failedBranches.filter(isShown) };
  }, [board, only]);
  const choice = { board: filtered, now, chosen, choose };
  const hasChanges = calls.some(({ change }) => change);
  const tabs: Record<string, VNode> = {
    Graph: <Graph {...choice} />,
    ...(hasChanges && { Changes: <Changes {...{ board, report }} chosen={asked} /> }),
    Timeline: <Timeline {...choice} />,
    Tokens: <Tokens board={board} />,
    Result: (
      <div class="texts">
        {!report && reply.findings?.[0] && <Findings {...reply} />}
        <Text title="Report" text={board.reportPath} />
        <Text
          title="The run's result"
          text={result ?? `There is none${board.ended ? "" : " yet"}.`}
          isProse={isProse}
        />
      </div>
    ),
    Log: (
      <div class="texts">
        <Text title="Its latest lines" text={board.logs.join("\n") || "There are none."} />
      </div>
    ),
  };
  // A person who is asked something has most likely come to judge the change.
  const firstTab = useRef(
    hasChanges && calls.some(({ question }) => question && !question.detail) ? "Changes" : "Graph",
  );
  const tab = Object.keys(tabs).find((title) => title === query.get("tab")) ?? firstTab.current;
  return (
    <div class={report ? "report" : "live"}>
      <header>
        <h1>{name}</h1>
        <Status status={status} failedCount={board.failedCount}>
          {board.statusText}
        </Status>
        <output>{stopping.said ?? sending.said}</output>
        {!report && <RunControls {...{ board, sending, stopping }} />}
      </header>
      {reply.questions && <Questions list={board.firstRunId} open={reply.questions} />}
      <p class="about">{board.description}</p>
      <Facts {...{ board, now, report }} />
      <Problem text={stopping.error ?? sending.error} />
      <Notices {...{ reply, report }} />
      <div class="run">
        <section class="sheet" aria-label="The run">
          <div class="tabs">
            {Object.keys(tabs).map((title) => (
              <button
                key={title}
                type="button"
                aria-pressed={title === tab}
                onClick={() => go(addressWith({ tab: title }))}
              >
                {title}
              </button>
            ))}
            <Counts
              {...{ counts, only }}
              filter={(next) => go(addressWith({ only: next, tab: tab === "Timeline" ? tab : "Graph" }))}
            />
          </div>
          {tabs[tab]}
        </section>
        {chosen && report && <Call board={board} call={chosen} now={now} detail={report.details[chosen.index]} />}
        {chosen && !report && (
          <LiveCall key={chosen.index} board={board} call={chosen} now={now}>
            <CallControls {...{ board, sending }} call={chosen} />
          </LiveCall>
        )}
      </div>
    </div>
  );
}

export function LiveRun({ runId }: { runId: string }): VNode {
  // While the run goes on, even an unchanged reply is drawn again, since its clocks move.
  const read = async (ask: Ask, last?: RunReply): Promise<RunReply | null> =>
    (await ask<RunReply | null>(`runs/${encodeURIComponent(runId)}?known=${last?.version ?? ""}`)) ??
    (last && !last.board.ended ? { ...last } : null);
  const { value, error } = usePoll(read, 700, [runId]);
  const successor = !addressNow().query.has("stay") && value?.board.goesOnAs;
  useEffect(() => void (successor && go(`#/${pathOf("runs", successor)}`, true)), [successor]);
  return (
    <>
      <Problem text={error} />
      {value && <Run reply={value} />}
    </>
  );
}
