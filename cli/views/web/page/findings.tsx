/** @jsxImportSource preact */
import type { VNode } from "preact";
import { useState } from "preact/hooks";
import type { RunReply } from "../shapes.js";
import { pathOf } from "./address.js";
import { Action, Problem, Table } from "./parts.js";
import { useSending } from "./server.js";

export function Findings({ board, findings = [] }: RunReply): VNode | null {
  const sending = useSending();
  const [dismissed, setDismissed] = useState<string[]>([]);
  const dismiss = (id: string): Promise<void> =>
    sending.send(pathOf("runs", board.runId, "findings", id, "dismissals"), {}, () => {
      setDismissed([...dismissed, id]);
      return "";
    });
  if (findings.length === 0) return null;
  return (
    <section>
      <Problem text={sending.error} />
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
            dismissed.includes(id) ? (
              "dismissed"
            ) : (
              <Action
                title="Dismiss"
                warning={`Leave "${summary}" out of all later reviews?`}
                sending={sending}
                act={() => dismiss(id)}
              />
            ),
        }}
      />
    </section>
  );
}
