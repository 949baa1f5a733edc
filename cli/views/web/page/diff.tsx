/** @jsxImportSource preact */
import type { VNode } from "preact";
import { useMemo, useState } from "preact/hooks";
import { diffPartsOf, type FileDiff } from "../../../../daemon/support/diff-parts.js";

function File({ name, summary, lines, startsOpen }: FileDiff): VNode {
  const [isOpen, setOpen] = useState(startsOpen);
  return (
    <details class="diff" open={isOpen} onToggle={(event) => setOpen(event.currentTarget.open)}>
      <summary>
        <code>{name}</code> {summary}
      </summary>
      {isOpen && (
        <pre>
          {lines.map(({ text, look, number }, place) => (
            <span key={place} class={look ?? (number === undefined ? "muted" : undefined)} data-line={number}>
              {text}
            </span>
          ))}
        </pre>
      )}
    </details>
  );
}

/** A patch, file by file. */
export function Diff({ text }: { text: string }): VNode {
  const parts = useMemo(() => diffPartsOf(text), [text]);
  return (
    <div class="files">
      {parts.map((part, place) =>
        typeof part === "string" ? <pre key={place}>{part}</pre> : <File key={place} {...part} />,
      )}
    </div>
  );
}
