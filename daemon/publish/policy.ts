import { existsSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import picomatch from "picomatch";
import { type CodeStore, diffTrees, type Git, inputsMatcher, lfsPathOf, patchOf } from "../../guest/code/index.js";
import { clip, EXIT, type Secrets, UserError } from "../../guest/support/index.js";

/** What may be published. Anything in a sandbox can forge a request, so nothing is taken on its word. */
export interface Policy {
  branches: string[];
  approval: "required" | "none";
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

/** What a person is shown of a change. */
export interface Inspected {
  files: number;
  diff: string;
  /** The protected paths that any of its commits touches. */
  guarded: string[];
}

/** Checks all that a push would add to `target`, commit by commit, since what one adds and the next removes leaves too. */
export async function inspect(
  git: Git,
  store: CodeStore,
  commit: string,
  target: string,
  policy: Policy,
  secrets: Secrets,
): Promise<Inspected> {
  const base = await git.maybe(["merge-base", target, commit]);
  if (!base) throw new Refusal("it shares no history with the repository");
  const range = [commit, `^${target}`];
  const objects = await git.run(["rev-list", "--objects", "--no-object-names", ...range]);
  const lfs = await lfsOfChange(git, store, commit, base);
  const sizes = [
    ...(await git.lines(["cat-file", "--batch-check=%(objectsize)"], objects)).map(Number),
    ...lfs.map((file) => statSync(file).size),
  ];
  const bytes = sizes.reduce((sum, size) => sum + size, 0);
  if (bytes > policy.maxBytes)
    throw new Refusal(`it has ${bytes} bytes, and publish.max_bytes allows ${policy.maxBytes}`);
  const differences = await diffTrees(git, base, commit);
  if (differences.length === 0) throw new Refusal("the repository has all of it already");
  const history = [
    "log",
    "--cc",
    "--no-renames",
    "--no-show-signature",
    "--no-ext-diff",
    "--no-textconv",
    "--no-color",
    "--root",
  ];
  const paths = [
    ...new Set([
      ...differences.map(({ path }) => path),
      ...(await git.list([...history, "--format=", "--name-only", "-z", ...range])),
    ]),
  ].filter(Boolean);
  if (paths.length > policy.maxFiles)
    throw new Refusal(`it changes ${paths.length} files, and publish.max_files allows ${policy.maxFiles}`);

  const patches = `${await git.run([...history, "--format=", "--text", "--unified=0", "--patch", ...range])}\n${await patchOf(git, base, commit, "--text")}`;
  const added = patches.split("\n").filter((line) => /^ ?\+/.test(line));
  const texts = [
    added.join("\n"),
    paths.join("\n"),
    await git.run(["log", "--format=raw", "--no-show-signature", ...range]),
    ...lfs.map((file) => readFileSync(file, "utf8")),
  ];
  if (texts.some((text) => secrets.mask(text) !== text)) throw new Refusal("it holds the value of a secret");

  const isGuarded = inputsMatcher(policy.protect.map((glob) => glob.toLowerCase()));
  return {
    files: differences.length,
    diff: (await patchOf(git, base, commit)).toString(),
    guarded: paths.filter((path) => isGuarded(path.toLowerCase())),
  };
}

/** Resolves to the files of the LFS content that came with a change and that it names. */
export async function lfsOfChange(git: Git, store: CodeStore, commit: string, base: string): Promise<string[]> {
  if (!existsSync(store.lfs)) return [];
  const patches = await git.run([
    "log",
    "--format=",
    "--patch",
    "--no-ext-diff",
    "--no-textconv",
    "--no-color",
    commit,
    `^${base}`,
  ]);
  const oids = new Set([...patches.matchAll(/^\+oid sha256:([0-9a-f]{64})$/gm)].map(([, oid]) => String(oid)));
  return [...oids].map((oid) => join(store.lfs, lfsPathOf(oid))).filter(existsSync);
}
