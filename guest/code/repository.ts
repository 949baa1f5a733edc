import { existsSync, mkdirSync, readdirSync, readFileSync, realpathSync, writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { Git, GitError } from "./git.js";

const NO_REPOSITORY = /not a git repository|must be run in a work tree|could not be started/;

/** Its paths are absolute. */
export interface Repository {
  top: string;
  gitDir: string;
  /** Where the objects, refs and settings are, which linked worktrees share. */
  commonDir: string;
}

export const repositoryAt = (top: string, gitDir: string = join(top, ".git")): Repository => ({
  top,
  gitDir,
  commonDir: gitDir,
});

/** Resolves to the repository that sees a folder's files. One that ignores the folder does not. */
export async function findRepository(dir: string): Promise<Repository | undefined> {
  const git = new Git(dir, { env: { GIT_LITERAL_PATHSPECS: undefined } });
  const facts = await git
    .run(["rev-parse", "--path-format=absolute", "--show-toplevel", "--git-dir", "--git-common-dir"])
    .catch((error) => {
      // Any other refusal, such as that of `safe.directory`, means that there is a repository which cannot be read.
      if (error instanceof GitError && !NO_REPOSITORY.test(error.message))
        throw new GitError(`cannot read the repository at ${dir}: ${error.message}`);
      return undefined;
    });
  const [top, gitDir, commonDir] = facts?.split("\n") ?? [];
  if (!top || !gitDir || !commonDir) return undefined;
  const isIgnored = top !== realpathSync(dir) && (await git.maybe(["check-ignore", "--quiet", "."])) !== undefined;
  return isIgnored ? undefined : { top, gitDir, commonDir };
}

/** It names its folders, so that git never goes looking in those above. */
export function gitIn({ top, gitDir }: Repository, signal?: AbortSignal): Git {
  return new Git(top, { env: { GIT_DIR: gitDir, GIT_WORK_TREE: top }, signal });
}

/** Makes an empty repository with no working files. `like` is an object's name in the format that it is to have. */
export async function makeBare(dir: string, like: string = ""): Promise<Git> {
  mkdirSync(dir, { recursive: true });
  const git = new Git(dir, { env: { GIT_DIR: dir } });
  await git.run(["init", "--quiet", "--bare", "--template=", formatOf(like)]);
  return git;
}

export const formatOf = (name: string): string => `--object-format=${name.length === 64 ? "sha256" : "sha1"}`;

/** Lets a repository read the objects in other folders. */
export function setAlternates(gitDir: string, alternates: string[]): void {
  mkdirSync(join(gitDir, "objects/info"), { recursive: true });
  writeFileSync(join(gitDir, "objects/info/alternates"), alternates.map((dir) => `${dir}\n`).join(""));
}

/** Returns the folders that hold a repository's objects. Git follows one to the next, but Git LFS has to be told of each. */
export function objectFoldersOf({ commonDir }: Repository): string[] {
  const own = join(commonDir, "objects");
  const file = join(own, "info/alternates");
  const lines = existsSync(file) ? readFileSync(file, "utf8").split("\n") : [];
  return [own, ...lines.filter((line) => /^[^#]/.test(line)).map((line) => resolve(own, line))].filter(existsSync);
}

export const isRepository = (dir: string): boolean => existsSync(join(dir, ".git"));

/** A partial clone fetches a file only when it is read. This has it fetch all of a commit's, and says whether it is one. */
export async function fillPartialClone(repository: Repository, commit: string): Promise<boolean> {
  const packs = join(repository.commonDir, "objects/pack");
  if (!existsSync(packs) || !readdirSync(packs).some((name) => name.endsWith(".promisor"))) return false;
  const git = gitIn(repository);
  // A diff asks for all that is missing at once.
  if (await git.commitOf(commit)) await git.run(["diff-tree", "-r", "--shortstat", await git.emptyTree(), commit]);
  return true;
}
