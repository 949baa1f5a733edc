/** @jsxImportSource preact */
import { parsePatch } from "diff";
import type { VNode } from "preact";
import { useMemo, useState } from "preact/hooks";

/** A file is folded away, and not drawn, once so many lines are open above it. */
const OPEN_LINES = 1000;
const LOOKS: Record<string, string> = { "+": "added", "-": "removed" };

interface FileDiff {
  name: string;
  lines: { text: string; look?: string; number?: number }[];
}

/** Every line of the text is kept, read or not: a person approves what they see here. */
function fileOf(text: string): FileDiff {
  const lines: FileDiff["lines"] = text
    .replace(/\n$/, "")
    .split("\n")
    .map((line) => ({ text: line }));
  let name = lines[0]?.text.replace(/^diff --git .* "?b\//, "") ?? "";
  try {
    const [patch] = parsePatch(text);
    name =
      [patch?.newFileName, patch?.oldFileName].find((one) => one && one !== "/dev/null")?.replace(/^[ab]\//, "") ??
      name;
  } catch {
    // It was cut short.
  }
  let number: number | undefined;
  for (const line of lines) {
    const start = /^@@ -\S+ \+(\d+)/.exec(line.text)?.[1];
    if (start) number = Number(start);
    else if (number !== undefined) {
      line.look = LOOKS[line.text[0] ?? ""];
      if (/^[ +]/.test(line.text)) line.number = number++;
    }
  }
  return { name, lines };
}

function File({ name, lines, startsOpen }: FileDiff & { startsOpen: boolean }): VNode {
  const [isOpen, setOpen] = useState(startsOpen);
  const count = (look: string): number => lines.filter((line) => line.look === look).length;
  return (
    <details class="diff" open={isOpen} onToggle={(event) => setOpen(event.currentTarget.open)}>
      <summary>
        <code>{name}</code> +{count("added")} −{count("removed")}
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

/** A patch has no empty line, so one ends it. */
function partsOf(text: string): (FileDiff | string)[] {
  const [patch = "", ...rest] = text.split("\n\n");
  const files = patch
    .split(/(?<=\n)(?=diff --git )/)
    .map((part) => (part.startsWith("diff --git ") ? fileOf(part) : part));
  return rest.length > 0 ? [...files, rest.join("\n\n")] : files;
}

/** A patch, file by file. What stands before or after it is shown as it is. */
export function Diff({ text }: { text: string }): VNode {
  const parts = useMemo(() => partsOf(text), [text]);
  let above = 0;
  return (
    <div class="files">
      {parts.map((part, place) => {
        if (typeof part === "string") return <pre key={place}>{part}</pre>;
        above += part.lines.length;
        return <File key={place} {...part} startsOpen={above <= OPEN_LINES} />;
      })}
    </div>
  );
}
