import { createReadStream, createWriteStream, existsSync, readdirSync, writeFileSync } from "node:fs";
import { mkdir, mkdtemp } from "node:fs/promises";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { pipeline } from "node:stream/promises";
import { Home } from "../../daemon/support/home.js";
import {
  CHANGE_BRANCHES,
  CodeStore,
  changeBranch,
  commitTree,
  diffTrees,
  editsOf,
  findRepository,
  type Git,
  GitError,
  gitIn,
  makeBare,
  objectFoldersOf,
  type Repository,
  removeTree,
  setAlternates,
  shallowOf,
  treeWith,
} from "../../guest/code/index.js";
import {
  type CallState,
  changedWorkspace,
  isOwnChange,
  openRunFile,
  type RunState,
  worktreesOf,
} from "../../guest/journal/index.js";
import { EXIT, UserError, writeFiles } from "../../guest/support/index.js";
import { inProject } from "../link/client.js";
import { daemon } from "../link/connection.js";
import type { RunLocation } from "./locations.js";

/** Something that a run made, which a fetch gives a branch. */
export interface RunChange {
  branch: string;
  commit: string;
  /** What its diff is taken from. */
  base: string;
  label: string;
  /** The last call that worked on it. The workspace's own change has none. */
  call?: number;
  /** It is something else that a worktree held, such as a stash. */
  isKept?: boolean;
}

/** A run's objects in a repository of our own, where git can be run on them. */
export interface RunCode {
  git: Git;
  store: CodeStore;
  changes: RunChange[];
}

export const hasChanges = (run: RunState): boolean => worktreesOf(run).length > 0 || run.snapshots.some(isOwnChange);

/** Where the commits are that a run's store leans on. */
async function alternatesOf({ owner }: RunLocation, { header }: RunState): Promise<string[]> {
  const sources = owner && new Home().sourcesDir(owner.project);
  const mirrors =
    sources && existsSync(sources) ? readdirSync(sources).map((name) => join(sources, name, "objects")) : [];
  const folders = [process.cwd(), ...(owner || !header ? [] : [header.workspace])].filter(existsSync);
  const repositories = await Promise.all(folders.map(findRepository));
  return [...mirrors, ...repositories.flatMap((repository) => (repository ? objectFoldersOf(repository) : []))].filter(
    existsSync,
  );
}

/** A sandbox may have written the run's folder, so its packs are copied, as plain files. */
export async function withRunCode<T>(
  location: RunLocation,
  run: RunState,
  use: (code: RunCode) => Promise<T>,
): Promise<T> {
  const store = new CodeStore(await mkdtemp(join(tmpdir(), "agent-compose-"))).make();
  try {
    const git = await makeBare(store.dir, run.header?.code?.commit);
    const alternates = await alternatesOf(location, run);
    setAlternates(store.dir, alternates);
    writeFiles(store.dir, {
      shallow: alternates.map((objects) => shallowOf({ commonDir: dirname(objects) }) ?? "").join("") || undefined,
    });
    for (const name of CodeStore.of(location.dir).files()) {
      await mkdir(dirname(join(store.dir, name)), { recursive: true });
      await pipeline(
        createReadStream("", { fd: openRunFile(location.dir, join("code", name)) }),
        createWriteStream(join(store.dir, name)),
      );
    }
    return await use({
      git,
      store,
      changes: [...(await workspaceChanges(git, store, location.runId, run)), ...(await worktreeChanges(git, run))],
    });
  } catch (error) {
    throw error instanceof GitError
      ? new UserError(
          `cannot read what ${location.runId} changed. The commit that it started from may be gone: ${error.message}`,
          EXIT.failed,
        )
      : error;
  } finally {
    await removeTree(store.dir);
  }
}

/** Names come from the journal, so they are held to our own folder of branches. */
const ours = (branch: string): string => {
  const [runId = "", ...rest] = branch.replace(CHANGE_BRANCHES, "").split("/");
  return changeBranch(runId, rest.join("-") || "change");
};

async function worktreeChanges(git: Git, run: RunState): Promise<RunChange[]> {
  const changes: RunChange[] = [];
  for (const { base, changes: own, kept = {}, call } of worktreesOf(run)) {
    const about = { label: call.description.label, call: call.index };
    if (own) changes.push({ ...about, branch: ours(own.branch), commit: own.head, base });
    for (const [branch, commit] of Object.entries(kept)) {
      const from = (await git.maybe(["merge-base", base, commit])) ?? (await git.emptyTree());
      changes.push({ ...about, branch: ours(branch), commit, base: from, isKept: true });
    }
  }
  return changes;
}

/** Only the files that the run itself changed, so that nobody's uncommitted file ends up on a branch. */
async function workspaceChanges(
  git: Git,
  store: CodeStore,
  runId: string,
  { snapshots, meta, startedAt }: RunState,
): Promise<RunChange[]> {
  const [first, last] = [snapshots[0], snapshots.findLast(({ by }) => by === "run")];
  if (!first || !last || last.tree.startsWith("listing-")) return [];
  const empty = await git.emptyTree();
  const edits = await editsOf(diffTrees(git, first.tree, last.tree), snapshots);
  const parents = last.commit ? [last.commit] : [];
  const tree = await treeWith(git, store.scratch, await git.treeOf(last.commit ?? empty), edits);
  const isCommitted = last.commit !== undefined && tree === (await git.treeOf(last.commit));
  const commit = isCommitted
    ? String(last.commit)
    : await commitTree(git, tree, parents, `The edits of ${meta?.name ?? runId}`, startedAt);
  const undone = edits.map((one) => ({ ...one, to: one.from }));
  const own: RunChange = {
    branch: changeBranch(runId, "workspace"),
    commit,
    base: await treeWith(git, store.scratch, tree, undone),
    label: "the workspace",
  };
  const branches = Object.entries(last.refs ?? {}).filter(
    ([name, tip]) => tip !== last.commit && first.refs?.[name] !== tip,
  );
  const others = branches.map(
    ([name, tip]): RunChange => ({
      branch: changeBranch(runId, name.replace(/^refs\/(heads\/)?/, "")),
      commit: tip,
      base: first.commit ?? empty,
      label: "the workspace",
      isKept: true,
    }),
  );
  return [...(edits.length > 0 || last.commit !== first.commit ? [own] : []), ...others];
}

/** What one call changed, in its worktree or in the workspace. */
export async function changeOfCall(
  { git, changes }: RunCode,
  run: RunState,
  call: CallState,
): Promise<Pick<RunChange, "base" | "commit"> | undefined> {
  const { saved, result } = call;
  if (saved?.changes) return { base: saved.base, commit: saved.changes.head };
  const [from, to] = changedWorkspace(result?.effect)
    ? [run.snapshots[result.effect.from], run.snapshots[result.effect.to]]
    : [];
  if (from && to && (await git.maybe(["cat-file", "-e", to.tree])) !== undefined)
    return { base: from.tree, commit: to.tree };
  return changes.find((one) => one.call === call.index);
}

export interface FetchedBranch {
  branch: string;
  commit: string;
  /** `kept` is one that somebody has moved since, and that is left as it is. */
  status: "created" | "unchanged" | "updated" | "kept";
}

/** Makes each of a run's changes a branch of `repository`. No working file is touched. */
export function fetchRun(location: RunLocation, run: RunState, repository: Repository): Promise<FetchedBranch[]> {
  return withRunCode(location, run, async ({ git, store, changes }) => {
    if (changes.length === 0) return [];
    const own = gitIn(repository);
    await git.run(
      ["update-ref", "--stdin"],
      changes.map(({ commit }, at) => `update refs/changes/${at} ${commit}\n`).join(""),
    );
    await own.run(
      ["fetch", "--quiet", "--no-tags", "--no-write-fetch-head", "--no-recurse-submodules", "--stdin", "--", store.dir],
      changes.map((_one, at) => `refs/changes/${at}\n`).join(""),
    );
    await store.copyLfsTo(repository.commonDir);
    const refs = await own.refs("refs/heads");
    // Git cannot have a branch and a folder of branches with one name.
    const isBlocked = (name: string): boolean =>
      name.includes("/") && (`refs/heads/${dirname(name)}` in refs || isBlocked(dirname(name)));
    const fetched: FetchedBranch[] = [];
    for (const { branch: usual, commit } of changes) {
      const branch = isBlocked(usual) ? usual.replaceAll("/", "-") : usual;
      const tip = refs[`refs/heads/${branch}`];
      const status = !tip
        ? "created"
        : tip === commit
          ? "unchanged"
          : (await own.descends(commit, tip))
            ? "updated"
            : "kept";
      if (status === "created" || status === "updated")
        await own.run(["branch", "--force", "--no-track", "--", branch, commit]);
      // What it holds must not be left without a name.
      if (status === "kept" && !(await own.descends(String(tip), commit)))
        await own.run(["branch", "--force", "--no-track", "--", `${branch}-${commit.slice(0, 7)}`, commit]);
      fetched.push({ branch, commit, status });
    }
    return fetched;
  });
}

/** Resolves to a run's changes as a git bundle, which is empty if it has none. */
export function bundleOf(location: RunLocation, run: RunState): Promise<Buffer> {
  return withRunCode(location, run, async ({ git, changes }) => {
    if (changes.length === 0) return Buffer.alloc(0);
    await git.run(
      ["update-ref", "--stdin"],
      changes.map(({ branch, commit }) => `update refs/heads/${branch} ${commit}\n`).join(""),
    );
    return git.bytes(["bundle", "create", "--quiet", "-", "--branches"]);
  });
}

export const FETCHED_FILE = "fetched";

/** Retention and `prune` then no longer spare the run. */
export async function markFetched({ owner, runId, dir }: RunLocation): Promise<void> {
  if (owner)
    await daemon().ask(inProject.agents[":agent"].runs[":run"].fetched.$post, { param: { ...owner, run: runId } });
  else writeFileSync(join(dir, FETCHED_FILE), "");
}
