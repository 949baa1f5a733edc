import { cpSync, existsSync, readFileSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { appendFile, mkdir } from "node:fs/promises";
import { join, relative } from "node:path";
import { oneLine, writeFiles } from "../support/index.js";
import type { Conversions } from "./attributes.js";
import { addConversions } from "./attributes.js";
import { AUTHOR, Git, GitError } from "./git.js";
import { nulSeparated } from "./names.js";
import {
  fillPartialClone,
  findRepository,
  formatOf,
  gitIn,
  isRepository,
  objectFoldersOf,
  type Repository,
  repositoryAt,
  setAlternates,
} from "./repository.js";
import { filesOfTree, submoduleCommit } from "./trees.js";

/** All that is needed to make a checkout again, from objects that are at hand. */
export interface Pin {
  commit: string;
  /** The working files, where they differ from the commit's. */
  tree?: string;
  branch?: string;
  /** The address of its `origin`, with no login in it. */
  origin?: string;
  /** The text of `.git/shallow`. */
  shallow?: string;
  /** Tracked files that no checkout gets, since they hold the project's keys. */
  withheld?: string[];
  /** Its submodules, by their paths. */
  nested: Record<string, Pin>;
}

export interface CheckoutOptions {
  /** The folders that hold its objects. */
  alternates: string[];
  /** Name them by relative paths, for a checkout that is seen in two places. */
  relative?: boolean;
  /** Its branches and tags, by their whole names. */
  refs?: Record<string, string>;
  user?: { name: string; email: string };
  /** These settings of git hold for the checkout alone. */
  settings?: string[];
  conversions?: Conversions;
  /** An index that outlives the repository. With it, only the files that differ are written. */
  indexFile?: string;
  signal?: AbortSignal;
}

const INITIAL_REFS = "laid-refs";
const refsText = (refs: Record<string, string>): string =>
  Object.entries(refs)
    .map(([name, tip]) => `${tip} ${name}\n`)
    .join("");
const inQuotes = (text: string): string => JSON.stringify(oneLine(text));

/** Returns the refs that a checkout was given, and that are therefore not an agent's work. */
export function initialRefsOf({ commonDir }: Repository): Record<string, string> {
  const file = join(commonDir, INITIAL_REFS);
  const lines = existsSync(file) ? readFileSync(file, "utf8").split("\n").slice(0, -1) : [];
  return Object.fromEntries(lines.map((line) => line.split(" ").reverse()));
}

export function saveInitialRefs({ commonDir }: Repository, refs: Record<string, string>): void {
  writeFileSync(join(commonDir, INITIAL_REFS), refsText(refs));
}

/** Gives `dir` a repository of its own that stands at a pin. No working file is written. */
export async function startRepository(
  pin: Pin,
  dir: string,
  { alternates, refs = {}, user = AUTHOR, signal, ...how }: CheckoutOptions,
): Promise<Git> {
  const repository = repositoryAt(dir);
  const { gitDir } = repository;
  await mkdir(dir, { recursive: true });
  await new Git(dir, { env: { GIT_DEFAULT_REF_FORMAT: "files" }, signal }).run([
    "init",
    "--quiet",
    "--template=",
    formatOf(pin.commit),
  ]);
  setAlternates(
    gitDir,
    how.relative ? alternates.map((alternate) => relative(join(gitDir, "objects"), alternate)) : alternates,
  );
  const { branch, origin, commit, shallow } = pin;
  const initial = branch ? { ...refs, [`refs/heads/${branch}`]: commit } : refs;
  saveInitialRefs(repository, initial);
  writeFiles(gitDir, {
    "packed-refs": refsText(initial),
    HEAD: branch ? `ref: refs/heads/${branch}\n` : `${commit}\n`,
    shallow: shallow || undefined,
  });
  const settings = [
    `[user]\nname = ${inQuotes(user.name)}\nemail = ${inQuotes(user.email)}`,
    origin && `[remote "origin"]\nurl = ${inQuotes(origin)}\nfetch = +refs/heads/*:refs/remotes/origin/*`,
    origin && branch && `[branch ${inQuotes(branch)}]\nremote = origin\nmerge = ${inQuotes(`refs/heads/${branch}`)}`,
  ];
  await appendFile(join(gitDir, "config"), `${settings.filter(Boolean).join("\n")}\n`);
  if (how.conversions) await addConversions(repository, how.conversions);
  return gitIn(repository, signal);
}

/** Makes `dir`, which must have no repository, a checkout of a pin. It shares no branch, stash or lock with any other. */
export async function checkOut(pin: Pin, dir: string, options: CheckoutOptions): Promise<void> {
  const git = (await startRepository(pin, dir, options)).with({
    settings: ["checkout.workers=0", "core.sparseCheckout=false", ...(options.settings ?? [])],
  });
  const { indexFile } = options;
  await git.with({ env: { GIT_INDEX_FILE: indexFile } }).run(["read-tree", "--reset", "-u", pin.tree ?? pin.commit]);
  if (indexFile) cpSync(indexFile, join(dir, ".git/index"), { preserveTimestamps: true });
  if (pin.tree) await git.run(["read-tree", "--reset", pin.commit]);
  if (pin.withheld) await withhold(git, pin.withheld);
  for (const [path, nested] of Object.entries(pin.nested)) {
    // Where letter case does not count, a link can stand in a submodule's place.
    if (realpathSync(join(dir, path)) !== join(realpathSync(dir), path))
      throw new GitError(`the submodule ${path} lies behind a link`);
    await checkOut(nested, join(dir, path), { ...options, refs: {}, conversions: undefined, indexFile: undefined });
  }
  if (Object.keys(pin.nested).length > 0) await git.run(["config", "submodule.active", "."]);
}

/** Deletes tracked files in such a way that git does not take that for a change. */
async function withhold(git: Git, paths: string[]): Promise<void> {
  const tracked = await git.list(["ls-files", "-z", "--", ...paths]);
  await git.run(["update-index", "--skip-worktree", "-z", "--stdin"], nulSeparated(tracked));
  for (const path of tracked) rmSync(join(git.cwd, path), { force: true });
}

/** Resolves to the commits at which a commit's submodules stand, by their paths. */
export async function submodulesOf(git: Git, commit: string): Promise<Map<string, string>> {
  if ((await git.maybe(["cat-file", "-e", `${commit}:.gitmodules`])) === undefined) return new Map();
  const files = await filesOfTree(git, commit);
  return new Map(
    [...files].flatMap(([path, version]) =>
      submoduleCommit(version) ? [[path, String(submoduleCommit(version))]] : [],
    ),
  );
}

export function shallowOf({ commonDir }: Pick<Repository, "commonDir">): string | undefined {
  return existsSync(join(commonDir, "shallow")) ? readFileSync(join(commonDir, "shallow"), "utf8") : undefined;
}

/** Resolves to a commit, with those of its submodules that the repository has checked out, and the folders that hold their objects. */
export async function pinOf(
  repository: Repository,
  git: Git,
  commit: string,
): Promise<{ pin: Pin; alternates: string[] }> {
  await fillPartialClone(repository, commit);
  const pin: Pin = { commit, shallow: shallowOf(repository), nested: {} };
  const alternates = objectFoldersOf(repository);
  for (const [path, at] of await submodulesOf(git, commit)) {
    const inner = isRepository(join(repository.top, path)) && (await findRepository(join(repository.top, path)));
    if (!inner || !(await gitIn(inner).commitOf(at))) continue;
    const found = await pinOf(inner, gitIn(inner), at);
    pin.nested[path] = found.pin;
    alternates.push(...found.alternates);
  }
  return { pin, alternates: [...new Set(alternates)] };
}

/** Returns each repository of a pin, by its path from the top. */
export function pinsIn(pin: Pin, path: string = ""): [path: string, pin: Pin][] {
  return [[path, pin], ...Object.entries(pin.nested).flatMap(([name, nested]) => pinsIn(nested, join(path, name)))];
}

/** Resolves to whether a commit's attributes send any file through Git LFS. */
export async function usesLfs(git: Git, commit: string): Promise<boolean> {
  const args = ["grep", "--quiet", "filter=lfs", commit, "--", ":(glob)**/.gitattributes"];
  return (await git.with({ env: { GIT_LITERAL_PATHSPECS: undefined } }).maybe(args)) !== undefined;
}

/** Resolves to the names of the LFS objects that a commit needs. */
export async function lfsFilesOf(git: Git, commit: string): Promise<string[]> {
  const lines = (await usesLfs(git, commit)) ? await git.lines(["lfs", "ls-files", "--long", commit]) : [];
  return lines.map((line) => line.slice(0, 64));
}
