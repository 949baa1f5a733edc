// A patch, taken apart for a person to read. This file also runs in browsers.

import { parsePatch } from "diff";

/** A file is folded away once so many lines are open above it. */
const OPEN_LINES = 1000;
const LOOKS: Record<string, string> = { "+": "added", "-": "removed" };

/** What git's header lines say, in words. */
const NOTES: [RegExp, string][] = [
  [/^rename from (.*)/, "renamed from $1"],
  [/^deleted file mode .*/, "deleted"],
  [/^new (?:file )?mode 100755/, "executable"],
  [/^new mode 100644/, "no longer executable"],
  [/^new file mode 120000/, "a link"],
  [/^(?:new file mode|index \S+) 160000/, "a submodule"],
  [/^Binary files .*/, "binary"],
  [/^Left out: (.*)/, "$1"],
];

export interface FileDiff {
  name: string;
  /** Its counts of lines, and whether it is renamed, binary and so on. */
  summary: string;
  lines: { text: string; look?: string; number?: number }[];
  startsOpen: boolean;
}

function nameOf(header: string[]): string {
  const renamed = header.find((line) => line.startsWith("rename to "))?.slice("rename to ".length);
  const [patch] = parsePatch(header.filter((line) => /^(---|\+\+\+) /.test(line)).join("\n"));
  const named = [patch?.newFileName, patch?.oldFileName].find((one) => one && one !== "/dev/null");
  return renamed ?? named?.replace(/^[ab]\//, "") ?? String(header[0]).replace(/^diff --git .* "?b\//, "");
}

/** Every line of the text is kept, read or not: a person approves what they see here. */
function fileOf(text: string): Omit<FileDiff, "startsOpen"> {
  const lines: FileDiff["lines"] = text
    .replace(/\n$/, "")
    .split("\n")
    .map((line) => ({ text: line }));
  const header: string[] = [];
  let number: number | undefined;
  for (const line of lines) {
    const start = /^@@ -\S+ \+(\d+)/.exec(line.text)?.[1];
    if (start) number = Number(start);
    else if (number === undefined) header.push(line.text);
    else {
      line.look = LOOKS[line.text[0] ?? ""];
      if (/^[ +]/.test(line.text)) line.number = number++;
    }
  }
  const count = (look: string): number => lines.filter((line) => line.look === look).length;
  const counts = number === undefined ? [] : [`+${count("added")} −${count("removed")}`];
  const notes = header.flatMap((line) =>
    NOTES.flatMap(([form, words]) => (form.test(line) ? line.replace(form, words) : [])),
  );
  return { name: nameOf(header), summary: [...counts, ...notes].join(", "), lines };
}

/** What stands before or after the patch stays text. A patch has no empty line, so one ends it. */
export function diffPartsOf(text: string): (FileDiff | string)[] {
  const [patch = "", ...rest] = text.split("\n\n");
  let open = 0;
  const files = patch.split(/(?<=\n)(?=diff --git )/).map((part) => {
    if (!part.startsWith("diff --git ")) return part;
    const file = fileOf(part);
    const startsOpen = open + file.lines.length <= OPEN_LINES;
    if (startsOpen) open += file.lines.length;
    return { ...file, startsOpen };
  });
  return rest.length > 0 ? [...files, rest.join("\n\n")] : files;
}
