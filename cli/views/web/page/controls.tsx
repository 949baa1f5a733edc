/** @jsxImportSource preact */
import type { VNode } from "preact";
import { useState } from "preact/hooks";
import type { ResumeOffer } from "../../../runs/offer.js";
import type { Steering } from "../../../runs/steer.js";
import { type Board, type BoardCall, canRestart, isUnderWay, warningOf } from "../../board/board.js";
import { go, pathOf } from "./address.js";
import { Action } from "./parts.js";
import type { Sending } from "./server.js";

interface ControlProps {
  board: Board;
  sending: Sending;
}

function steer({ board: { runId }, sending }: ControlProps, steering: Steering): Promise<void> {
  return sending.send<{ runId: string; message: string }>(pathOf("runs", runId, "controls"), steering, (reply) => {
    if (reply.runId !== runId) go(`#/${pathOf("runs", reply.runId)}`);
    return reply.message;
  });
}

function Control({
  title,
  steering,
  warning,
  ...props
}: ControlProps & { title: string; steering: Steering; warning?: string }): VNode {
  return <Action {...{ title, warning }} sending={props.sending} act={() => steer(props, steering)} />;
}

function Offer({ offer, close, ...props }: ControlProps & { offer: ResumeOffer; close(): void }): VNode {
  const { text, limit, restore, isPointless } = offer;
  const [amount, setAmount] = useState(String(limit?.suggested));
  const raised = { ...(limit && { [limit.name]: Number(amount) }), ...(restore && { restore }) };
  return (
    <form aria-label="Before it goes on" class="offer" onSubmit={(event) => event.preventDefault()}>
      <p class="lines">{text}</p>
      {limit && (
        <label>
          {limit.title}
          <input
            type="number"
            min={0}
            step="any"
            value={amount}
            onInput={(event) => setAmount(event.currentTarget.value)}
          />
        </label>
      )}
      {!isPointless && (
        <Action
          title={restore ? "Restore and go on" : "Go on"}
          needs={limit || restore ? "admin" : "approver"}
          sending={props.sending}
          act={() => steer(props, { type: "resume", inPlace: !props.board.ended, ...raised }).then(close)}
        />
      )}
      <button type="button" onClick={close}>
        Close
      </button>
    </form>
  );
}

/** Stop is sent by `stopping`, so that it works while another control is still under way. */
export function RunControls({ stopping, ...props }: ControlProps & { stopping: Sending }): VNode {
  const { board, sending } = props;
  const { ended, control, isAtCap, redo, runId } = board;
  const [offer, setOffer] = useState<ResumeOffer>();
  const needsOffer = control === "resume" && (ended || (isAtCap && !redo));
  const askForOffer = (): Promise<void> =>
    sending.send<ResumeOffer>(pathOf("runs", runId, "offer"), {}, (reply) => {
      setOffer(reply);
      return "";
    });
  return (
    <>
      <div class="controls">
        {needsOffer && <Action title="Resume" sending={sending} act={askForOffer} />}
        {control && !needsOffer && (
          <Control
            {...props}
            title={redo ? "Cancel the redo" : control === "pause" ? "Pause" : "Resume"}
            steering={{ type: control, inPlace: true }}
          />
        )}
        {!ended && (
          <Control
            board={board}
            sending={stopping}
            title="Stop"
            steering={{ type: "stop" }}
            warning={warningOf("stop")}
          />
        )}
      </div>
      {offer && needsOffer && <Offer {...props} offer={offer} close={() => setOffer(undefined)} />}
    </>
  );
}

export function CallControls({ call, ...props }: ControlProps & { call: BoardCall }): VNode {
  const inPlace = isUnderWay(call);
  const button = (title: string, type: "stop-call" | "restart-call"): VNode => (
    <Control {...props} title={title} steering={{ type, call: call.key, inPlace }} warning={warningOf(type, call)} />
  );
  return (
    <>
      {canRestart(props.board, call) && button(inPlace ? "Restart call" : "Redo call", "restart-call")}
      {inPlace && button("Stop call", "stop-call")}
    </>
  );
}
