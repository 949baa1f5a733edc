// What a person is shown of a change, before they approve it.

import { existsSync } from "node:fs";
import { readFile, stat } from "node:fs/promises";
import { join } from "node:path";
import { type CodeStore, diffTrees, type Git, lfsPathOf, submoduleCommit } from "../../guest/code/index.js";
import { filesOfPatch, MB, visible } from "../../guest/support/index.js";
import { lfsObjectsIn, Refusal } from "./policy.js";

/** Spelled out, a byte takes up to this many. */
const MAX_GROWTH = 8;

/** A file of which git's diff does not show the content. */
interface OpaqueFile {
  path: string;
  bytes: number;
  read(): Promise<Buffer>;
}

export interface Shown {
  diff: string;
  /** The binary files that are too large to be in it. */
  unshown: string[];
}

export async function showChange(
  git: Git,
  store: CodeStore,
  fork: string,
  commit: string,
  maxBytes: number,
): Promise<Shown> {
  const tooLarge = new Refusal(`it needs approval, and a diff of more than ${maxBytes / MB} MB cannot be shown`);
  const file = join(store.dir, "shown.patch");
  // Only a file that is moved as it is counts as renamed. A text that is paired with a binary file would not be shown.
  await git.run([
    "diff-tree",
    "-r",
    "-p",
    "-M100%",
    "--no-ext-diff",
    "--no-textconv",
    `--output=${file}`,
    fork,
    commit,
  ]);
  if ((await stat(file)).size > maxBytes) throw tooLarge;
  const patch = await readFile(file, "utf8");

  const [parts, unshown] = [[patch], [] as string[]];
  const opaque = [...(await binaryFiles(git, fork, commit)), ...(await lfsFiles(store, patch))];
  let room = maxBytes / MAX_GROWTH;
  for (const { path, bytes, read } of opaque.sort((a, b) => a.bytes - b.bytes)) {
    const text = bytes <= maxBytes ? (await read()).toString() : undefined;
    // A script with a NUL in it runs like any other, so what reads as text is shown whatever room is left.
    if (text === undefined || (bytes > room && !readsAsText(text))) unshown.push(path);
    else {
      room -= bytes;
      const name = path.replaceAll("\n", "\\n");
      const lines = text.replace(/\n$/, "").split("\n");
      const head = `diff --git a/${name} b/${name}\nIts whole content, of ${bytes} bytes:\n@@ -0,0 +1,${lines.length} @@`;
      parts.push(`${head}\n+${lines.join("\n+")}\n`);
    }
  }
  const diff = visible(parts.join(""));
  if (Buffer.byteLength(diff) > maxBytes) throw tooLarge;
  return { diff, unshown };
}

const readsAsText = (text: string): boolean => text.replace(/[^\P{Cc}\s]|\ufffd/gu, "").length > 0.9 * text.length;

async function binaryFiles(git: Git, fork: string, commit: string): Promise<OpaqueFile[]> {
  const differences = await diffTrees(git, fork, commit);
  const args = ["diff-tree", "-r", "-z", "--numstat", "--no-renames", "--ignore-submodules=none", fork, commit];
  // Both lists are in the order of the tree, which also holds for a name that is not UTF-8.
  const counts = await git.list(args);
  const removed = new Set(differences.flatMap(({ from, to }) => (to ? [] : from)));
  const files: OpaqueFile[] = [];
  for (const [at, { path, from, to }] of differences.entries()) {
    if (!to || submoduleCommit(to) || !counts[at]?.startsWith("-\t-\t") || (!from && removed.delete(to))) continue;
    const [, blob = ""] = to.split(" ");
    const bytes = Number(await git.run(["cat-file", "-s", blob]));
    files.push({ path, bytes, read: () => git.bytes(["cat-file", "blob", blob]) });
  }
  return files;
}

/** Content that did not come with the change cannot be shown, and so counts as too large. */
function lfsFiles(store: CodeStore, patch: string): Promise<OpaqueFile[]> {
  return Promise.all(
    filesOfPatch(patch).flatMap(({ path, text }) =>
      lfsObjectsIn(text).map(async (oid) => {
        const file = join(store.lfs, lfsPathOf(oid));
        const bytes = existsSync(file) ? (await stat(file)).size : Number.MAX_SAFE_INTEGER;
        return { path, bytes, read: () => readFile(file) };
      }),
    ),
  );
}
