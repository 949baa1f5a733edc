import { spawnSync } from "node:child_process";

const MAX_PATCH_BYTES = 100_000;
const MAX_LIST_BYTES = 256 * 1024 * 1024;
const MAX_LISTED_FILES = 1000;

/** Output past `most` bytes is dropped. */
function git(args, most = 4096) {
  const { stdout, stderr, status, error } = spawnSync("git", ["-c", "core.quotePath=false", ...args], { maxBuffer: most });
  const cut = error?.code === "ENOBUFS";
  if (error && !cut) throw new Error(`cannot run git: ${error.message}`);
  return { ok: cut || status === 0, text: stdout.subarray(0, most).toString().trimEnd(), problem: stderr.toString().trim(), cut };
}

function commitOf(name) {
  const { ok, text } = git(["rev-parse", "--verify", "--quiet", "--end-of-options", `${name}^{commit}`]);
  return ok ? text : undefined;
}

/** The main branch if `head` has left it, else the tag before `head`, else its parent. */
function usualBase(head) {
  const hasLeft = (branch) => commitOf(branch) && !git(["merge-base", "--is-ancestor", head, branch]).ok;
  const main = ["main", "master", "origin/HEAD"].find(commitOf);
  if (main && hasLeft(main)) return main;
  const tag = git(["describe", "--tags", "--abbrev=0", `${head}^`]);
  return tag.ok ? tag.text : `${head.slice(0, 12)}^`;
}

const listOf = (lines) =>
  [...lines.slice(0, MAX_LISTED_FILES), ...(lines.length > MAX_LISTED_FILES ? [`and ${lines.length - MAX_LISTED_FILES} more`] : [])].join("\n");

/** Returns the changed files of which the start of a patch has only a part, or nothing. */
function leftOutOf(patch, changed) {
  const whole = patch.split("\n").filter((line) => line.startsWith("diff --git ")).slice(0, -1);
  return changed.map((line) => line.split("\t").at(-1)).filter((path) => !whole.some((header) => header.endsWith(` b/${path}`)));
}

export default defineTool({
  id: "agent-compose-git-changes",
  description: "What changed between two commits",
  inputSchema: { type: "object", properties: { base: { type: "string" }, head: { type: "string" } } },
  cacheable: false,
  run({ base, head = "HEAD" }) {
    const repository = git(["rev-parse", "--git-dir"]);
    if (!repository.ok) throw new Error(repository.problem);
    const headCommit = commitOf(head);
    if (!headCommit) throw new Error(`head: there is no commit "${head}"`);
    const from = base ?? usualBase(headCommit);
    const named = commitOf(from);
    if (!named && base) throw new Error(`base: there is no commit "${base}"`);

    // A first commit is compared with nothing. A branch is compared with where it set out.
    const fork = named && git(["merge-base", named, headCommit]);
    const baseCommit = !fork ? git(["hash-object", "-t", "tree", "/dev/null"]).text : fork.ok ? fork.text : named;
    const diff = ["diff", "--no-color", "--no-ext-diff", "--no-textconv", "--src-prefix=a/", "--dst-prefix=b/", baseCommit, headCommit];
    const [files, patch] = [git([...diff, "--name-status"], MAX_LIST_BYTES), git(diff, MAX_PATCH_BYTES)];
    if (!files.ok || !patch.ok) throw new Error(files.problem || patch.problem);
    const changed = files.text.split("\n");
    return {
      base: named ? from : "an empty repository",
      head,
      baseCommit,
      baseTip: named ?? baseCommit,
      headCommit,
      branch: git(["branch", "--show-current"]).text,
      checkedOut: commitOf("HEAD") === headCommit,
      files: listOf(changed),
      patch: patch.text,
      leftOut: patch.cut ? listOf(leftOutOf(patch.text, changed)) : "",
    };
  },
});
