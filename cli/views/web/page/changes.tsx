/** @jsxImportSource preact */
import type { VNode } from "preact";
import { type Board, type BoardCall, type ChangeDetail, nameOf } from "../../board/board.js";
import type { Snapshot } from "../shapes.js";
import { addressWith } from "./address.js";
import { Diff } from "./diff.js";
import { Checks, Problem, Status, Table } from "./parts.js";
import { type Ask, usePoll } from "./server.js";

function Change({ board, call, report }: { board: Board; call: BoardCall; report?: Snapshot }): VNode {
  // Its checks and its pull request may come later, as other calls end.
  const read = async (ask: Ask, last?: ChangeDetail): Promise<ChangeDetail | null> =>
    last || report ? null : ask(`runs/${board.runId}/calls/${call.index}/change`);
  const { value: change = report?.changes[call.index], error } = usePoll(read, 1500, [
    board.calls.filter(({ kind, status }) => kind !== "agent" && status === "done").length,
  ]);
  if (!change) return <Problem text={report ? "This report does not hold that change." : error} />;
  return (
    <section aria-label="The change">
      <h2>
        {change.branch}{" "}
        {change.url && (
          <small>
            <a href={change.url} target="_blank" rel="noreferrer">
              Its pull request
            </a>
          </small>
        )}
      </h2>
      {change.commands.length === 0 && <p class="muted">No command has run on these files.</p>}
      {change.commands.map(({ index, label, output, exitCode }) => (
        <details key={index} open={exitCode !== 0}>
          <summary>
            {label} <Status status={exitCode === 0 ? "done" : "failed"}>exit code {exitCode ?? "unknown"}</Status>
          </summary>
          <pre>{output || "(nothing)"}</pre>
        </details>
      ))}
      <Diff text={change.diff} />
    </section>
  );
}

/** The chosen call's change, or else the run's last. */
export function Changes({ board, chosen, report }: { board: Board; chosen?: BoardCall; report?: Snapshot }): VNode {
  const all = board.calls.filter(({ change }) => change);
  const shown = chosen?.change ? chosen : all.at(-1);
  return (
    <div class="texts changes">
      {all.length > 1 && (
        <Table
          title="Changes"
          rows={all}
          keyOf={({ key }) => key}
          empty=""
          columns={{
            Change: (call) => (
              <a href={addressWith({ call: call.index })} aria-current={call === shown}>
                {nameOf(call)} {call.change?.title}
              </a>
            ),
            State: ({ change }) => change?.state,
            Checks: ({ change }) => <Checks runId={board.runId} checks={change?.checks ?? []} />,
          }}
        />
      )}
      {shown && <Change key={shown.index} call={shown} {...{ board, report }} />}
    </div>
  );
}
