/** @jsxImportSource preact */
import type { VNode } from "preact";
import type { RunReply } from "../shapes.js";
import { pathOf } from "./address.js";
import { Action, Problem, Table } from "./parts.js";
import { usePoll, useSending } from "./server.js";

export function Findings({ board, findings = [] }: Pick<RunReply, "board" | "findings">): VNode {
  const sending = useSending();
  const path = pathOf("runs", board.runId, "dismissals");
  const { value: dismissed, error } = usePoll((ask) => ask<string[]>(path), 5000, [sending.said]);
  const dismiss = (id: string, undo: boolean): Promise<void> =>
    sending.send(pathOf("runs", board.runId, "findings", id, "dismissals"), { undo }, () => "");
  return (
    <section>
      <Problem text={sending.error ?? error} />
      <Table
        title="Findings"
        rows={findings}
        keyOf={({ id }) => id}
        empty=""
        columns={{
          Severity: ({ severity }) => severity,
          Finding: ({ summary }) => summary,
          Where: ({ place }) => <code>{place}</code>,
          Now: ({ id, summary }) =>
            dismissed?.includes(id) ? (
              <>
                dismissed <Action title="Undo" sending={sending} act={() => dismiss(id, true)} />
              </>
            ) : (
              dismissed && (
                <Action
                  title="Dismiss"
                  warning={`Leave "${summary}" out of all later reviews?`}
                  sending={sending}
                  act={() => dismiss(id, false)}
                />
              )
            ),
        }}
      />
    </section>
  );
}
