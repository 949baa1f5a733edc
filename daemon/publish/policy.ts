import { createReadStream, existsSync, statSync } from "node:fs";
import { join } from "node:path";
import picomatch from "picomatch";
import { type CodeStore, diffTrees, type Git, inputsMatcher, lfsPathOf } from "../../guest/code/index.js";
import { clip, EXIT, type Secrets, UserError } from "../../guest/support/index.js";

/** What may be published. Anything in a sandbox can forge a request, so nothing is taken on its word. */
export interface Policy {
  branches: string[];
  approval: "required" | "first" | "none";
  protect: string[];
  maxFiles: number;
  maxBytes: number;
}

export class Refusal extends UserError {
  constructor(why: string) {
    super(`the change was not published: ${why}`, EXIT.failed);
  }
}

/** `bases` are the branches that pull requests are made against. */
export async function checkBranch(
  git: Git,
  branch: string,
  { branches }: Policy,
  bases: (string | undefined)[],
): Promise<void> {
  const isName =
    !/^(-|refs\/|HEAD$)/i.test(branch) && (await git.maybe(["check-ref-format", `refs/heads/${branch}`])) !== undefined;
  if (!isName) throw new Refusal(`${JSON.stringify(clip(branch, 100))} is not the name of a branch`);
  if (bases.some((base) => base?.toLowerCase() === branch.toLowerCase()))
    throw new Refusal(`${branch} is the default branch, or the one that the workspace follows`);
  if (!picomatch.isMatch(branch, branches, { dot: true, bash: true }))
    throw new Refusal(`the branch ${branch} does not match ${branches.join(" or ")}`);
}

export interface Inspected {
  files: number;
  /** The protected paths that any of its commits touches. */
  guarded: string[];
  /** The files of the LFS content that came with it and that it names. */
  lfs: string[];
}

const PLAIN_DIFF = ["--no-renames", "--no-ext-diff", "--no-textconv", "--no-color"];
const HISTORY = ["log", "--root", "--no-show-signature", "--format=", ...PLAIN_DIFF];
/** A line that names an LFS object is shorter than this. */
const POINTER_LINE_LENGTH = 100;

/** Checks all that a push would add to `target`, commit by commit, since what one adds and the next removes leaves too. */
export async function inspect(
  git: Git,
  store: CodeStore,
  { commit, fork, target }: { commit: string; fork: string; target: string },
  policy: Policy,
  secrets: Secrets,
): Promise<Inspected> {
  const range = [commit, `^${target}`];
  let bytes = 0;
  const count = (sizes: number[]): void => {
    bytes = sizes.reduce((sum, size) => sum + size, bytes);
    if (bytes > policy.maxBytes)
      throw new Refusal(`it has ${bytes} bytes, and publish.max_bytes allows ${policy.maxBytes}`);
  };
  const objects = await git.run(["rev-list", "--objects", "--no-object-names", ...range]);
  count((await git.lines(["cat-file", "--batch-check=%(objectsize)"], objects)).map(Number));
  const differences = await diffTrees(git, fork, commit);
  if (differences.length === 0) throw new Refusal("the repository has all of it already");
  const touched = await git.list([...HISTORY, "--cc", "--name-only", "-z", ...range]);
  const paths = [...new Set([...differences.map(({ path }) => path), ...touched])].filter(Boolean);
  if (paths.length > policy.maxFiles)
    throw new Refusal(`it changes ${paths.length} files, and publish.max_files allows ${policy.maxFiles}`);

  const check = (text: string): void => {
    if (secrets.mask(text) !== text) throw new Refusal("it holds the value of a secret");
  };
  check(paths.join("\n"));
  check(await git.run(["log", "--format=raw", "--no-show-signature", ...range]));
  const overlap = Math.max(secrets.forms[0]?.length ?? 0, POINTER_LINE_LENGTH);
  const patch = join(store.dir, "checked.patch");
  const asPatch = ["--text", "--unified=0", "--patch", `--output=${patch}`];
  const oids = new Set<string>();
  for (const args of [
    // Git cannot write a combined diff to a file, and can make a merge anew only if it has two parents.
    [...HISTORY, "--max-parents=2", "--diff-merges=remerge", ...asPatch, ...range],
    [...HISTORY, "--min-parents=3", "--diff-merges=first-parent", ...asPatch, ...range],
    ["diff-tree", "-r", ...PLAIN_DIFF, "--find-renames", ...asPatch, fork, commit],
  ]) {
    await git.run(args);
    for await (const added of addedLines(patch, overlap)) {
      check(added);
      for (const oid of lfsObjectsIn(added)) oids.add(oid);
    }
  }
  const lfs = [...oids].map((oid) => join(store.lfs, lfsPathOf(oid))).filter(existsSync);
  count(lfs.map((file) => statSync(file).size));
  for (const file of lfs) {
    let text = "";
    for await (const chunk of createReadStream(file, "utf8")) {
      text = text.slice(-overlap) + chunk;
      check(text);
    }
  }

  const isGuarded = inputsMatcher(policy.protect.map((glob) => glob.toLowerCase()));
  return { files: differences.length, guarded: paths.filter((path) => isGuarded(path.toLowerCase())), lfs };
}

/** Reads the lines that a patch adds, a piece at a time. Where a piece ends inside a line, the next repeats `overlap` characters. */
async function* addedLines(patch: string, overlap: number): AsyncGenerator<string> {
  let open = "";
  for await (const chunk of createReadStream(patch, "utf8")) {
    const lines = (open + chunk).split("\n");
    const last = lines.at(-1) ?? "";
    // A line's first character says whether it is added.
    open = last.slice(0, 1) + last.slice(1).slice(-overlap);
    yield lines.filter((line) => line.startsWith("+")).join("\n");
  }
}

export const lfsObjectsIn = (patch: string): string[] =>
  [...patch.matchAll(/^\+oid sha256:([0-9a-f]{64})$/gm)].map(([, oid]) => String(oid));
