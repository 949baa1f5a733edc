import { execFileSync } from "node:child_process";
import { createHash } from "node:crypto";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, posix } from "node:path";

const MB = 1024 * 1024;
const [MAX_FILE_BYTES, MAX_DIFF_LENGTH] = [10 * MB, 20 * MB];
const PIECE_LENGTH = 20_000;
const LEFT_OUT = [
  [/[.-]lock(\.\w+)?$|\.lockb$|(^|\/)(go\.sum|npm-shrinkwrap\.json)$/, "a lockfile"],
  [/\.min\.(js|css)$|\.(js|css)\.map$/, "generated"],
];
const GUIDE = /(^|\/)(AGENTS|CLAUDE|REVIEW)\.md$/;
/** What some provider's program takes for instructions. */
const STEERS =
  /(^|\/)((AGENTS(\.override)?|CLAUDE(\.local)?|GEMINI|REVIEW|CONTEXT)\.md|\.cursorrules)$|(^|\/)\.(agents|claude|codex|cursor|gemini|opencode|pi)(\/|$)|^\.github\/(copilot-instructions\.md|instructions|skills|agents)(\/|$)/i;
const [NO_FILE, LINK, SUBMODULE] = ["000000", "120000", "160000"];

const git = (args, input = "", env = {}) =>
  execFileSync("git", args, { encoding: "utf8", maxBuffer: 256 * MB, input, env: { ...process.env, ...env }, stdio: "pipe" });
const hashOf = (text) => createHash("sha256").update(text).digest("hex");
const sizesOf = (objects) => git(["cat-file", "--batch-check=%(objectsize)"], objects.join("\n")).split("\n").map(Number);

function changesOf(fork, head) {
  const listed = git(["diff-tree", "-r", "-z", "--raw", "--no-abbrev", "--find-renames", fork, head]);
  const entries = listed.matchAll(/:(\d+) (\d+) (\w+) (\w+) (?:R\d+\0([^\0]+)|\w)\0([^\0]+)\0/g);
  return [...entries].map(([, oldMode, mode, oldBlob, blob, from, path]) => ({ path, oldPath: from ?? path, oldMode, mode, oldBlob, blob }));
}

let empty;
/** Blobs are compared, and not paths, so that the pull request's own `.gitattributes` hide nothing. */
function patchOf(...blobs) {
  empty ??= git(["hash-object", "-w", "--stdin"]).trim();
  const flags = ["--text", "--no-color", "--no-ext-diff", "--no-textconv", "--unified=3", "--inter-hunk-context=0", "--diff-algorithm=myers"];
  return git(["-c", "diff.suppressBlankEmpty=false", "diff", ...flags, ...blobs.map((blob) => (/^0+$/.test(blob) ? empty : blob))]);
}

/** Returns a patch in pieces, with a number before each line. `hash` stays the same when a piece only moves. */
function piecesOf(patch) {
  const pieces = [];
  let [piece, old, now] = [undefined, 0, 0];
  for (const line of patch.slice(patch.indexOf("\n@@") + 1).replaceAll("\0", "<U+0>").split("\n")) {
    const header = /^@@ -(\d+)\S* \+(\d+)/.exec(line);
    if (header) [piece, old, now] = [undefined, Number(header[1]), Number(header[2])];
    if (!/^[ +-]/.test(line)) continue;
    for (let at = 1; at === 1 || at < line.length; at += PIECE_LENGTH) {
      const text = line.slice(at, at + PIECE_LENGTH);
      if (!piece) pieces.push((piece = { text: "", bare: "", range: [now, now], oldRange: [old, old] }));
      piece.text += `${line[0]} ${line[0] === "-" ? old : now} ${text}\n`;
      piece.bare += `${line[0]}${text}\n`;
      [piece.range[1], piece.oldRange[1]] = [now, old];
      // The content says where a long hunk is parted, so that an edit near its top leaves the later pieces as they were.
      if (piece.text.length > PIECE_LENGTH || (piece.text.length > PIECE_LENGTH / 4 && hashOf(text) < "02")) piece = undefined;
    }
    old += Number(line[0] !== "+");
    now += Number(line[0] !== "-");
  }
  return pieces.map(({ bare, ...rest }) => ({ ...rest, hash: hashOf(bare) }));
}

function noteOf({ path, oldPath, oldMode, mode, oldBlob, blob }) {
  const isSubmodule = [mode, oldMode].includes(SUBMODULE);
  return [
    oldMode === NO_FILE ? "added" : mode === NO_FILE ? "deleted" : oldMode !== mode && `its mode goes from ${oldMode} to ${mode}`,
    oldPath !== path && `renamed from ${JSON.stringify(oldPath)}`,
    mode === LINK && "a symbolic link",
    isSubmodule && `a submodule, from ${oldBlob} to ${blob}`,
  ].filter(Boolean).join(", ");
}

/** Returns a change's pieces, or why it is left out. */
function read({ path, mode, oldMode, oldBlob, blob }, bytes) {
  if (oldBlob === blob || [mode, oldMode].includes(SUBMODULE)) return { pieces: [] };
  const why = LEFT_OUT.find(([pattern]) => pattern.test(path))?.[1] ?? (bytes > MAX_FILE_BYTES && `over ${MAX_FILE_BYTES / MB} MB`);
  if (why) return { why };
  const patch = patchOf(oldBlob, blob);
  // A script runs with a stray NUL in it, so that alone does not make a file binary.
  const strange = patch.slice(0, 8000).match(/[\0\uFFFD]/g) ?? [];
  if (strange.length > Math.min(patch.length, 8000) / 20) return { why: "binary" };
  return { pieces: piecesOf(patch) };
}

const overlap = ([from, to], [start, end]) => from <= end && start <= to;

/** Returns the pieces of `push` that undo the reviewed pieces `gone`. The diff no longer shows them, although its rest may need them. */
function undoing(gone, push, hunks) {
  const isShown = ({ range }) => hunks.some((one) => one.isFresh && overlap(one.range, range));
  return push.filter((piece) => gone.some(({ range }) => overlap(range, piece.oldRange)) && !isShown(piece));
}

/** Returns what was undone in a file that has left the diff. */
function droppedFile(before, head) {
  const bytes = Math.max(...sizesOf([before.oldBlob, before.blob]).map((size) => size || 0));
  const found = git(["ls-tree", "--full-tree", head, "--", `:(literal)${before.oldPath}`]);
  const blob = /^\d+ blob (\w+)/.exec(found)?.[1];
  const { pieces: gone = [] } = read(before, bytes);
  const undone = gone.length > 0 ? undoing(gone, piecesOf(patchOf(before.blob, blob ?? "0")), []) : [];
  return { path: before.oldPath, undone: blob ? undone : undone.map((piece) => ({ ...piece, range: piece.oldRange })) };
}

/** `before` is the same file's change as it was last reviewed. */
function fileOf(change, before, bytes) {
  const { why, pieces = [] } = read(change, bytes);
  const note = noteOf(change);
  const isSame = before?.blob === change.blob && before.oldBlob === change.oldBlob;
  const known = isSame ? pieces : ((before && read(before, bytes).pieces) ?? []);
  const unseen = known.map(({ hash }) => hash);
  const isSeen = ({ hash }) => unseen.includes(hash) && unseen.splice(unseen.indexOf(hash), 1).length > 0;
  const hunks = pieces.map(({ hash, ...piece }) => ({ ...piece, ...(change.mode === NO_FILE && { range: piece.oldRange }), isFresh: !isSeen({ hash }) }));
  const isFresh = !before || noteOf(before) !== note || hunks.some((one) => one.isFresh);
  const isComparable = isFresh && before && pieces.length > 0 && change.mode !== NO_FILE && before.mode !== SUBMODULE;
  const gone = pieces.length > 0 || change.oldBlob === change.blob ? known.filter(({ hash }) => unseen.includes(hash)) : [];
  const push = isComparable || (gone.length > 0 && change.mode !== NO_FILE) ? piecesOf(patchOf(before.blob, change.blob)) : [];
  const pushed = isComparable ? push.map(({ range }) => range) : undefined;
  return { path: change.path, note, why, hunks, isFresh, pushed, undone: undoing(gone, push, hunks), hasShrunk: unseen.length > 0 };
}

/** Returns the base's instructions, and a commit that is the head with those in place of its own, if it has any. */
function instructionsOf(base, head, changes) {
  const entries = [...git(["ls-tree", "-r", "-z", base]).matchAll(/(\d+) \w+ (\w+)\t([^\0]+)\0/g)];
  const files = new Map(entries.map(([, mode, blob, path]) => [path, { mode, blob }]));
  const textOf = (path) => git(["cat-file", "blob", files.get(path).blob]);
  const steering = new Set([...files.keys()].filter((path) => STEERS.test(path)));
  const instructions = {};
  // The set grows meanwhile, by what a link leads to and by what `@path` brings in.
  for (const path of steering) {
    const isLink = files.get(path)?.mode === LINK;
    if (!files.has(path) || !(isLink || path.endsWith(".md"))) continue;
    const text = textOf(path);
    const named = (isLink ? [text] : (text.match(/(?<=(^|\s)@)[\w./-]*\w/g) ?? [])).map((one) => posix.join(posix.dirname(path), one));
    for (const one of named) steering.add(one);
    if (GUIDE.test(path) && (!isLink || files.has(named[0]))) instructions[path] = isLink ? textOf(named[0]) : text;
  }
  const changed = changes.flatMap(({ path, oldPath }) => [path, oldPath]).filter((path) => STEERS.test(path) || steering.has(path));
  if (changed.length === 0) return { instructions };

  const dir = mkdtempSync(join(tmpdir(), "agent-compose-index-"));
  const who = ["AUTHOR", "COMMITTER"].flatMap((role) => [[`GIT_${role}_NAME`, "agent-compose"], [`GIT_${role}_EMAIL`, "agent-compose@localhost"], [`GIT_${role}_DATE`, "@0 +0000"]]);
  const env = { GIT_INDEX_FILE: join(dir, "index"), ...Object.fromEntries(who) };
  const top = ["-C", git(["rev-parse", "--show-toplevel"]).trim(), "-c", "core.splitIndex=false", "-c", "core.sparseCheckout=false"];
  try {
    git([...top, "read-tree", head], "", env);
    const entryOf = (path) => `${files.get(path)?.mode ?? 0} ${files.get(path)?.blob ?? "0".repeat(head.length)}\t${path}\0`;
    git([...top, "update-index", "-z", "--index-info"], changed.map(entryOf).join(""), env);
    const tree = git([...top, "write-tree"], "", env).trim();
    return { instructions, view: git(["commit-tree", "--no-gpg-sign", "-p", head, "-m", "Take the base's instructions", tree], "", env).trim() };
  } finally {
    rmSync(dir, { recursive: true, force: true });
  }
}

export default defineTool({
  id: "agent-compose-pull-diff",
  description: "A pull request's diff in pieces, and which of them an earlier review has not seen",
  inputSchema: {
    type: "object",
    properties: { base: { type: "string" }, fork: { type: "string" }, head: { type: "string" }, last: { type: "object" } },
  },
  cacheable: false,
  run({ base, fork, head, last }) {
    const changes = changesOf(fork, head);
    const hasLast = last && sizesOf([last.fork, last.head]).slice(0, 2).every(Number.isFinite);
    const earlier = hasLast ? changesOf(last.fork, last.head).filter(({ path }) => !last.unread.includes(path)) : [];
    const byOldPath = new Map(earlier.map((one) => [one.oldPath, one]));
    const sizes = sizesOf(changes.flatMap(({ oldBlob, blob }) => [oldBlob, blob]));
    let length = 0;
    const all = changes.map((change, at) => {
      const file = fileOf(change, byOldPath.get(change.oldPath), Math.max(sizes[2 * at] || 0, sizes[2 * at + 1] || 0));
      byOldPath.delete(change.oldPath);
      length += file.hunks.reduce((sum, { text }) => sum + text.length, 0);
      if (length > MAX_DIFF_LENGTH) throw new Error(`the diff has more than ${MAX_DIFF_LENGTH / MB} MB, which is too much for one review`);
      return file;
    });
    const { instructions, view } = instructionsOf(base, head, changes);
    const isEdited = git(["status", "--porcelain", "--untracked-files=no"]) !== "" || git(["rev-parse", "HEAD"]).trim() !== head;
    return {
      files: all.filter(({ why }) => !why).map(({ undone, ...file }) => file),
      undone: [...all, ...[...byOldPath.values()].map((one) => droppedFile(one, head))].flatMap(({ path, undone }) =>
        undone.length > 0 && all.length > 0 ? { path, hunks: undone.map(({ text, range }) => ({ text, range })) } : [],
      ),
      leftOut: all.filter(({ why }) => why).map(({ path, why }) => ({ path, why })),
      isFirst: !hasLast,
      isSame: Boolean(hasLast) && byOldPath.size === 0 && all.every(({ isFresh, hasShrunk }) => !isFresh && !hasShrunk),
      instructions,
      view: view ?? (isEdited ? head : null),
      messages: git(["log", "--no-show-signature", "--max-count=50", "--format=%B", head, `^${fork}`]).trim(),
    };
  },
});
