// Finds where in a pull request's diff a comment belongs. The forges take one only on a line that their diff shows.

import type { Git } from "../../guest/code/index.js";
import type { LineComment } from "../forge/forge.js";

export type Spot = Omit<LineComment, "body">;
type Row = Pick<Spot, "line" | "oldLine">;

export interface Wish {
  path?: string;
  line?: number;
  side?: "new" | "old";
}

interface FileChange {
  path: string;
  oldPath: string;
  /** The ids of its content before and after. */
  blobs: string[];
}

async function changesOf(git: Git, base: string, commit: string): Promise<FileChange[]> {
  const fork = (await git.maybe(["merge-base", base, commit])) ?? base;
  const listed = await git.run(["diff-tree", "-r", "-z", "--raw", "--no-abbrev", "--find-renames", fork, commit]);
  const entries = [...listed.matchAll(/:(\d+) (\d+) (\w+) (\w+) (?:R\d+\0([^\0]+)|\w)\0([^\0]+)\0/g)];
  return entries
    .filter(([, oldMode, mode]) => ![oldMode, mode].includes("160000"))
    .map(([, , , before = "", after = "", from, path = ""]) => ({
      path,
      oldPath: from ?? path,
      blobs: [before, after],
    }));
}

/** Resolves to the lines that a file's diff shows. */
async function rowsOf(git: Git, { blobs }: FileChange): Promise<Row[]> {
  const empty = await git.run(["hash-object", "-w", "--stdin"], "");
  const flags = [
    "--no-color",
    "--no-ext-diff",
    "--no-textconv",
    "--unified=3",
    "--inter-hunk-context=0",
    "--diff-algorithm=myers",
  ];
  const plain = git.with({ settings: ["diff.suppressBlankEmpty=false"] });
  const patch = await plain.run(["diff", ...flags, ...blobs.map((blob) => (/^0+$/.test(blob) ? empty : blob))]);
  const rows: Row[] = [];
  let next: Required<Row> | undefined;
  for (const text of patch.split("\n")) {
    const header = /^@@ -(\d+)\S* \+(\d+)/.exec(text);
    if (header) next = { oldLine: Number(header[1]), line: Number(header[2]) };
    if (next && /^[ +-]/.test(text))
      rows.push({
        oldLine: text[0] === "+" ? undefined : next.oldLine++,
        line: text[0] === "-" ? undefined : next.line++,
      });
  }
  return rows;
}

/**
 * Resolves to each wish's spot in the diff of `head`, or to nothing for one that has none. The wishes are about `reviewed`,
 * so a file that has changed since has no spots.
 */
export async function spotsOf(
  git: Git,
  { base, head, reviewed }: Record<"base" | "head" | "reviewed", string>,
  wishes: Wish[],
): Promise<(Spot | undefined)[]> {
  const now = await changesOf(git, base, head);
  const then = reviewed === head ? now : (await git.commitOf(reviewed)) ? await changesOf(git, base, reviewed) : [];
  const rows = new Map<FileChange, Row[]>();
  const spots: (Spot | undefined)[] = [];
  for (const { path: given, line, side } of wishes) {
    const path = given?.replace(/^(\.\/)+/, "");
    const file = now.find((one) => one.path === path) ?? now.find((one) => one.oldPath === path);
    const isAsReviewed = file && then.some((one) => one.path === file.path && one.blobs.join() === file.blobs.join());
    if (!file || !isAsReviewed || !line) {
      spots.push(undefined);
      continue;
    }
    if (!rows.has(file)) rows.set(file, await rowsOf(git, file));
    const isOld = side === "old" || /^0+$/.test(String(file.blobs[1]));
    const row = rows.get(file)?.find((one) => (isOld ? one.oldLine : one.line) === line);
    spots.push(row && { ...row, path: file.path, oldPath: file.oldPath });
  }
  return spots;
}
