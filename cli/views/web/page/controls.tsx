/** @jsxImportSource preact */
import type { VNode } from "preact";
import type { Steering } from "../../../runs/steer.js";
import { type Board, type BoardCall, isUnderWay, warningOf } from "../../board/board.js";
import { go, pathOf } from "./address.js";
import { Diff } from "./diff.js";
import { Action } from "./parts.js";
import { type Sending, useDraft } from "./server.js";

interface ControlProps {
  runId: string;
  sending: Sending;
}

function Control({
  runId,
  sending,
  title,
  steering,
  warning,
}: ControlProps & { title: string; steering: Steering; warning?: string }): VNode {
  const follow = (reply: { runId: string; message: string }): string => {
    if (reply.runId !== runId) go(`#/${pathOf("runs", reply.runId)}`);
    return reply.message;
  };
  return (
    <Action
      {...{ sending, title, warning }}
      act={() => sending.send(pathOf("runs", runId, "controls"), steering, follow)}
    />
  );
}

/** Stop is sent by `stopping`, so that it works while another control is still under way. */
export function RunControls({
  board,
  stopping,
  sending,
}: {
  board: Board;
  sending: Sending;
  stopping: Sending;
}): VNode {
  const { ended, held, runId } = board;
  return (
    <div class="controls">
      {ended || held ? (
        <Control
          {...{ runId, sending }}
          title="Resume"
          steering={{ type: "resume", inPlace: !ended }}
          warning={ended ? warningOf("resume") : undefined}
        />
      ) : (
        <Control {...{ runId, sending }} title="Pause" steering={{ type: "pause" }} />
      )}
      {(!ended || sending.isBusy) && (
        <Control
          runId={runId}
          sending={stopping}
          title="Stop"
          steering={{ type: "stop" }}
          warning={warningOf("stop")}
        />
      )}
    </div>
  );
}

export function CallControls({ call, ...props }: ControlProps & { call: BoardCall }): VNode {
  const inPlace = isUnderWay(call);
  const button = (title: string, type: "stop-call" | "restart-call"): VNode => (
    <Control {...props} title={title} steering={{ type, call: call.key, inPlace }} warning={warningOf(type, call)} />
  );
  return (
    <>
      {button(inPlace ? "Restart call" : "Redo call", "restart-call")}
      {inPlace && button("Stop call", "stop-call")}
    </>
  );
}

/** Each button is tied to the call whose question it stands beside. */
export function Question({
  call: { key, question },
  ...props
}: ControlProps & { call: Pick<BoardCall, "key" | "question"> }): VNode {
  const [words, setWords] = useDraft(`words for ${props.runId} ${key}`);
  return (
    <div class="banner waiting">
      <span>{question?.text}</span>
      {question?.detail && (
        <label class="wide">
          With a no, what should change?
          <textarea rows={2} value={words} onInput={(event) => setWords(event.currentTarget.value)} />
        </label>
      )}
      {question?.choices.map((answer) => (
        <Control key={answer} {...props} title={answer} steering={{ type: "approve", call: key, answer, words }} />
      ))}
      {question?.detail && <Diff text={question.detail} />}
    </div>
  );
}
