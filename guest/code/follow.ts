import { existsSync, readdirSync, readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { join, relative } from "node:path";
import { canonicalJson } from "../support/index.js";
import { commitOfState } from "./change.js";
import type { Git } from "./git.js";
import { addSetUp, removeSetUp } from "./layers.js";
import { type CheckoutOptions, checkOut, initialRefsOf, type Pin, saveInitialRefs, startRepository } from "./pin.js";
import { gitIn, isRepository, type Repository, repositoryAt, setAlternates } from "./repository.js";
import { Snapshots } from "./snapshots.js";
import type { CodeStore } from "./store.js";
import type { Difference } from "./trees.js";
import { commitTree, diffTrees, mergeTrees, writeOut } from "./trees.js";

/** Moves a sticky workspace from one state of its source to the next. */
export interface FollowRequest {
  top: string;
  /** The mirror's objects, and its LFS content. */
  objects: string;
  /** This is absent for a workspace that is a clone of its own. */
  from?: Pin;
  to: Pin;
  /** With no refs, only the set-up changes. */
  refs?: Record<string, string>;
  included?: [from: string | undefined, to: string | undefined];
  /** The folders with the results of the set-up that it has, and of the one that it is to have. */
  setUp?: { from?: string; to?: string };
}

/** The agent's own work, where it could not be carried over. */
export interface Conflict {
  /** This is relative to the workspace's top. */
  path: string;
  conflicts: string[];
  base: string;
  commit: string;
}

/**
 * Carries the agent's own commits and edits over to the new source. Where they conflict, they go to `onConflict`, and
 * only when that has resolved is the workspace made clean. It can be run again after a crash.
 */
export async function followSource(
  request: FollowRequest,
  store: CodeStore,
  onConflict: RepositoryToFollow["onConflict"],
): Promise<void> {
  const { top, included: [before, after] = [] } = request;
  const { branch, commit } = request.to;
  const refs = { ...request.refs, ...(branch && { [`refs/heads/${branch}`]: commit }) };
  if (request.refs) await followRepository({ ...request, path: "", refs, store, onConflict });
  const git = gitIn(repositoryAt(top));
  if (before !== after)
    await writeOut(
      git,
      store.scratch,
      await diffTrees(git, before ?? (await git.emptyTree()), after ?? (await git.emptyTree())),
    );
  if (request.setUp?.from) await removeSetUp(request.setUp.from, top);
  if (request.setUp?.to) await addSetUp(request.setUp.to, top);
}

interface RepositoryToFollow extends FollowRequest {
  refs: Record<string, string>;
  /** Its path from the workspace's top. */
  path: string;
  store: CodeStore;
  onConflict(conflict: Conflict, snapshots: Snapshots): Promise<void>;
}

/** All that is written into a repository, so that it can be written again after a crash. */
interface Move {
  /** This stands for what the daemon believes the repository to be at, until it hears that all is done. */
  from: string;
  to: Pin;
  refs: Record<string, string>;
  files: Difference[];
  commit: string;
  branch?: string;
  isDone?: boolean;
}

const MOVE_FILE = "following.json";

async function followRepository(request: RepositoryToFollow): Promise<void> {
  const { top, path, objects, to, store } = request;
  const options: CheckoutOptions = { alternates: [objects], relative: true };
  const dir = join(top, path);
  const repository = repositoryAt(dir);
  if (path && (!existsSync(dir) || readdirSync(dir).length === 0)) return checkOut(to, dir, options);
  if (!isRepository(dir)) {
    const git = await startRepository({ ...to, commit: request.from?.commit ?? to.commit }, dir, options);
    await git.run(["read-tree", "HEAD"]);
  }
  setAlternates(repository.gitDir, [relative(join(repository.gitDir, "objects"), objects)]);
  rmSync(join(repository.gitDir, "index.lock"), { force: true });

  const file = join(repository.gitDir, MOVE_FILE);
  const believed = canonicalJson([request.from?.commit, request.from?.tree]);
  const earlier: Move | undefined = existsSync(file) ? JSON.parse(readFileSync(file, "utf8")) : undefined;
  const unheardOf = earlier?.from === believed ? earlier : undefined;
  if (unheardOf && !unheardOf.isDone) await carryOut(unheardOf, repository, store);
  await carryOut(
    { from: believed, ...(await planMove({ ...request, from: unheardOf?.to ?? request.from }, repository)) },
    repository,
    store,
  );
  for (const [name, nested] of Object.entries(to.nested))
    await followRepository({
      ...request,
      path: join(path, name),
      from: request.from?.nested[name],
      to: nested,
      refs: {},
    });
}

/** This changes no file and no ref, and leaves the repository with every object that the move needs. */
async function planMove(
  { from, to, refs, path, store, onConflict }: RepositoryToFollow,
  repository: Repository,
): Promise<Omit<Move, "from">> {
  const snapshots = new Snapshots(repository, store, { known: [to.commit, ...(from ? [from.commit] : [])] });
  const { git } = snapshots;
  const { state } = await snapshots.take();
  const files = state.plain ?? state.tree;
  const isBareCopy = !from && Object.keys(initialRefsOf(repository)).length > 0;
  const shared = from?.commit ?? (state.commit && (await git.maybe(["merge-base", state.commit, to.commit])));
  const base = shared ?? to.commit;
  // Where nothing says what a copy began as, a file that differs may be the agent's or an old one, and so conflicts.
  const was = from?.tree ?? (shared && !isBareCopy ? await git.treeOf(shared) : await git.emptyTree());
  const is = to.tree ?? (await git.treeOf(to.commit));
  const differencesTo = async (tree: string): Promise<Difference[]> =>
    (await snapshots.diff(files, tree)).filter((one) => !to.withheld?.includes(one.path));

  const merged = await mergeTrees(git, was, files, is);
  const replayed = await replay(git, state.commit, base, to.commit);
  const conflicts = [...new Set([...merged.conflicts, ...replayed.conflicts])];
  if (conflicts.length > 0) {
    const commit = (await commitOfState(git, base, state, "What the sticky workspace held")) ?? base;
    await onConflict({ path, conflicts, base, commit }, snapshots);
    return { to, refs, files: await differencesTo(is), commit: to.commit, branch: to.branch };
  }
  await snapshots.copyToRepository([replayed.commit, merged.tree], to.commit);
  const branch = from && state.branch !== from.branch ? state.branch : to.branch;
  return { to, refs, files: await differencesTo(merged.tree), commit: replayed.commit, branch };
}

async function carryOut(move: Move, repository: Repository, store: CodeStore): Promise<void> {
  const [git, file, { branch, commit }] = [gitIn(repository), join(repository.gitDir, MOVE_FILE), move];
  const save = (note: Move): void => {
    writeFileSync(`${file}.partial`, JSON.stringify(note));
    renameSync(`${file}.partial`, file);
  };
  save(move);
  await new Snapshots(repository, store).writeOut(move.files);
  await moveRefs(repository, move.refs, branch);
  if (branch) await git.run(["symbolic-ref", "HEAD", `refs/heads/${branch}`]);
  await git.run(["update-ref", ...(branch ? [] : ["--no-deref"]), "HEAD", commit]);
  await git.run(["reset", "--quiet"]);
  save({ ...move, files: [], isDone: true });
}

/** Rebases the commits that are the agent's own. One that the source has taken in meanwhile is dropped. */
async function replay(
  git: Git,
  head: string | undefined,
  base: string,
  onto: string,
): Promise<{ commit: string; conflicts: string[] }> {
  if (!head) return { commit: onto, conflicts: [] };
  if (base === onto) return { commit: head, conflicts: [] };
  let commit = onto;
  for (const line of await git.lines([
    "rev-list",
    "--reverse",
    "--first-parent",
    "--parents",
    head,
    `^${base}`,
    `^${onto}`,
  ])) {
    const [own = "", parent] = line.split(" ");
    const now = await git.treeOf(commit);
    const { tree, conflicts } = await mergeTrees(
      git,
      parent ? await git.treeOf(parent) : await git.emptyTree(),
      await git.treeOf(own),
      now,
    );
    if (conflicts.length > 0) return { commit, conflicts };
    if (tree !== now)
      commit = await commitTree(
        git,
        tree,
        [commit],
        (await git.run(["log", "-1", "--no-show-signature", "--format=%B", own])).trim(),
      );
  }
  return { commit, conflicts: [] };
}

/** Moves the refs that came from the source, but for a branch that the agent has moved itself. */
async function moveRefs(
  repository: Repository,
  refs: Record<string, string>,
  branch: string | undefined,
): Promise<void> {
  const git = gitIn(repository);
  const [initial, now] = [initialRefsOf(repository), await git.refs()];
  const isSources = (name: string): boolean =>
    name !== `refs/heads/${branch}` && (name.startsWith("refs/remotes/") || now[name] === initial[name]);
  const deletions = Object.keys(initial)
    .filter((name) => !refs[name] && now[name] && isSources(name))
    .map((name) => `delete ${name}\n`);
  const updates = Object.entries(refs)
    .filter(([name, tip]) => now[name] !== tip && isSources(name))
    .map(([name, tip]) => `update ${name} ${tip}\n`);
  for (const lines of [deletions, updates])
    if (lines.length > 0) await git.run(["update-ref", "--no-deref", "--stdin"], lines.join(""));
  saveInitialRefs(repository, refs);
}
