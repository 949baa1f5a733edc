/** @jsxImportSource preact */
import type { VNode } from "preact";
import type { TranscriptReply } from "../shapes.js";
import { pathOf } from "./address.js";
import { Problem } from "./parts.js";
import { type Ask, usePoll } from "./server.js";
import { Prose, Text } from "./text.js";

/** Longer output is folded away. */
const OPEN_LENGTH = 1500;
const TITLES = {
  message: "Said",
  thought: "Thought",
  tool: "Called",
  result: "Got",
  error: "The tool failed",
  notice: "Notice",
};

export function Transcript({ runId, index }: { runId: string; index: string }): VNode {
  const path = pathOf("runs", runId, "calls", index, "transcript");
  const read = async (ask: Ask, last?: TranscriptReply): Promise<TranscriptReply | null> =>
    last?.isOver ? null : ask(path);
  const { value, error } = usePoll(read, 1500, [path]);
  return (
    <div class="transcript">
      <h1>
        {value?.label ?? "Transcript"} <small>a{index}</small>
      </h1>
      <p>
        <a href={`#/${pathOf("runs", runId)}?call=${index}`}>Back to its run</a>
      </p>
      <Problem text={error} />
      {value && (
        <section class="sheet texts" aria-label="The call">
          <h2>The call</h2>
          <Text title="Prompt" text={value.prompt} />
          <Text title="Denied" text={value.denied} />
        </section>
      )}
      {value?.attempts.length === 0 && <p class="muted">It has not started.</p>}
      {value?.attempts.map(({ number, entries, stderr, error: why }) => (
        <section key={number} class="sheet texts" aria-label={`Attempt ${number}`}>
          <h2>Attempt {number}</h2>
          {entries.length === 0 && <p class="muted">It printed nothing.</p>}
          {entries.map(({ kind, title, text }, place) => (
            <details
              key={place}
              class={kind === "error" ? "failed" : kind}
              open={kind === "message" || text.length < OPEN_LENGTH}
            >
              <summary>
                {TITLES[kind]} {title && <code>{title}</code>}
              </summary>
              {kind === "message" ? <Prose text={text} /> : <pre>{text || "(nothing)"}</pre>}
            </details>
          ))}
          {stderr && (
            <details>
              <summary>Standard error</summary>
              <pre>{stderr}</pre>
            </details>
          )}
          {why && <p class="banner failed">{why}</p>}
        </section>
      ))}
    </div>
  );
}
