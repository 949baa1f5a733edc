/** @jsxImportSource preact */
import type { VNode } from "preact";
import type { Steering } from "../../../runs/steer.js";
import { type Board, type BoardCall, isUnderWay, warningOf } from "../../board/board.js";
import { ask, type Sending } from "./server.js";

interface ControlProps {
  board: Board;
  sending: Sending;
}

function control({ board, sending }: ControlProps, title: string, steering: Steering, warning?: string): VNode {
  const task = async (): Promise<string> => {
    const { runId, message } = await ask<{ runId: string; message: string }>(`runs/${board.runId}/controls`, steering);
    if (runId !== board.runId) location.hash = `#/runs/${runId}`;
    return message;
  };
  const onClick = (): void => {
    if (!sending.isBusy && (!warning || confirm(warning))) void sending.send(task);
  };
  // A button that is really disabled loses the focus.
  return (
    <button type="button" aria-disabled={sending.isBusy} onClick={onClick}>
      {title}
    </button>
  );
}

export function RunControls(props: ControlProps): VNode {
  const { ended, held } = props.board;
  return (
    <div class="controls">
      {ended || held
        ? control(props, "Resume", { type: "resume" }, ended ? warningOf("resume") : undefined)
        : control(props, "Pause", { type: "pause" })}
      {!ended && control(props, "Stop", { type: "stop" }, warningOf("stop"))}
    </div>
  );
}

export function CallControls(props: ControlProps & { call: BoardCall }): VNode {
  const { call } = props;
  const button = (title: string, type: "stop-call" | "restart-call"): VNode =>
    control(props, title, { type, call: call.key }, warningOf(type, call));
  return (
    <>
      {button(isUnderWay(call) ? "Restart call" : "Redo call", "restart-call")}
      {isUnderWay(call) && button("Stop call", "stop-call")}
    </>
  );
}

export function Questions(props: ControlProps): VNode {
  return (
    <>
      {props.board.calls.map(
        ({ question, key }) =>
          question && (
            <div key={key} class="banner waiting">
              <span>{question.text}</span>
              {question.choices.map((answer) => control(props, answer, { type: "approve", call: key, answer }))}
            </div>
          ),
      )}
    </>
  );
}
