/** @jsxImportSource preact */

import type { ComponentChildren, VNode } from "preact";
import {
  type Board,
  type BoardCall,
  type CallDetail,
  nameOf,
  shortTime,
  timeText,
  tokensText,
} from "../../board/board.js";
import { Problem, Status } from "./parts.js";
import { type Ask, usePoll } from "./server.js";
import { Text } from "./text.js";

interface CallProps {
  board: Board;
  call: BoardCall;
  now: number;
  detail?: CallDetail;
  /** Its controls. */
  children?: ComponentChildren;
}

export function Call({ board, call, now, detail, children }: CallProps): VNode {
  const facts = {
    Answer: call.outcome,
    Model: call.model,
    Access: detail?.permissions,
    Tokens: tokensText(call),
    Cost: call.cost,
    Tools: call.tools,
    Time: timeText(call, now),
    Attempts: (detail?.attempts ?? 0) > 1 && detail?.attempts,
    Changes: detail?.branch,
    Key: <code>{call.key}</code>,
  };
  return (
    <aside aria-label="The chosen call">
      <h2>
        {call.label} <small>{nameOf(call)}</small>
      </h2>
      <div class="controls">
        {call.isUnanswered ? <Status status="interrupted">unanswered</Status> : <Status status={call.status} />}
        {children}
      </div>
      <dl>
        {Object.entries(facts).map(([name, value]) =>
          value ? [<dt key={name}>{name}</dt>, <dd key={`${name}=`}>{value}</dd>] : null,
        )}
      </dl>
      <p class="muted">{detail?.reuse}</p>
      <Text title="Error" text={detail?.error} />
      <Text title="Denied" text={detail?.denied} />
      <Text
        title="Result"
        text={detail?.result}
        isProse={detail?.isProse}
        note={detail?.exitCode === undefined ? undefined : `exit code ${detail.exitCode}`}
      />
      {detail && detail.activity.length > 0 && (
        <section aria-label="Activity">
          <h3>Activity</h3>
          <ol>
            {detail.activity.toReversed().map(({ at, kind, text }, place) => (
              <li key={place}>
                <small>
                  {shortTime(at - board.startedAt)} {kind}
                </small>
                {text}
              </li>
            ))}
          </ol>
        </section>
      )}
      <Text title="Prompt" text={detail?.prompt} />
    </aside>
  );
}

export function LiveCall(props: CallProps): VNode {
  const { board, call } = props;
  const path = `runs/${board.runId}/calls/${call.index}`;
  const read = async (ask: Ask, last?: CallDetail): Promise<CallDetail | null> =>
    last && call.endedAt ? null : ask(path);
  const { value, error } = usePoll(read, 700, [path, call.status]);
  return (
    <Call {...props} detail={value}>
      {props.children}
      {call.index > 0 && call.kind === "agent" && <a href={`#/${path}`}>Transcript</a>}
      <Problem text={error} />
    </Call>
  );
}
