import { createHash } from "node:crypto";
import { readFileSync, statSync } from "node:fs";
import { relative } from "node:path";

const MAX_BYTES = 4 * 1024 * 1024;

const hash = (...parts) => createHash("sha256").update(JSON.stringify(parts)).digest("hex").slice(0, 8);
const files = new Map();

/** A file's lines without their spacing. One that is gone, or outside the workspace, has none. */
function linesOf(file) {
  if (!files.has(file)) {
    const stats = relative(".", file).startsWith("..") ? undefined : statSync(file, { throwIfNoEntry: false });
    const text = stats?.isFile() && stats.size <= MAX_BYTES ? readFileSync(file, "utf8") : undefined;
    files.set(file, text?.split("\n").map((line) => line.replace(/\s+/g, "")));
  }
  return files.get(file);
}

/** Hashes alone, so that no line of the code is stored. */
function anchorAt(file, line) {
  const lines = linesOf(file) ?? [];
  return { text: hash(lines[line - 1]), around: hash(lines[line - 2], lines[line]) };
}

/** Where a remembered line is now: among equal lines, the one with the same neighbours, and then the nearest. */
function lineNow({ file, line, anchor }) {
  const lines = linesOf(file) ?? [];
  const equal = lines.flatMap((text, at) => (hash(text) === anchor.text ? at + 1 : []));
  const distance = (at) => Math.abs(at - line) + (hash(lines[at - 2], lines[at]) === anchor.around ? 0 : lines.length);
  return equal.sort((a, b) => distance(a) - distance(b))[0] ?? null;
}

export default defineTool({
  id: "agent-compose-places",
  description: "Ties findings to the text of their lines, and finds those lines again",
  inputSchema: { type: "object", properties: { found: { type: "array" }, remembered: { type: "array" } } },
  cacheable: true,
  run({ found, remembered }) {
    return {
      found: found.map(({ file, line, severity, summary }) => {
        const anchor = anchorAt(file, line);
        const equalBefore = (linesOf(file) ?? []).slice(0, line - 1).filter((text) => hash(text) === anchor.text).length;
        const place = linesOf(file)?.[line - 1] === undefined ? line : equalBefore;
        return { anchor, id: hash(file, anchor.text, place, severity, summary) };
      }),
      remembered: remembered.map((one) => {
        const line = lineNow(one);
        return { line, isEdited: line === null, isGone: !linesOf(one.file) };
      }),
    };
  },
});
