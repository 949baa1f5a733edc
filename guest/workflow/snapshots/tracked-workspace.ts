import { realpathSync } from "node:fs";
import { join, relative, resolve } from "node:path";
import {
  CodeStore,
  findRepository,
  gitIn,
  Listings,
  makeBare,
  type Repository,
  repositoryAt,
  Snapshots,
  type Tracker,
  takeInventory,
  untilClockMoves,
} from "../../code/index.js";
import { runsDirOf } from "../../journal/index.js";
import type { WorkspaceSource } from "../../support/index.js";
import { homePath, isInside } from "../../support/index.js";
import type { RunHost } from "../hosts/run-host.js";
import type { RunRequest } from "../request.js";
import { ExcludedPaths } from "./excluded-paths.js";

/** A run's workspace, and the means to take its snapshots. */
export interface TrackedWorkspace {
  tracker: Tracker;
  /** This is the tracker again, where files can be brought back. */
  snapshots?: Snapshots;
  /** The workspace's own repository. */
  repository?: Repository;
  store: CodeStore;
  excluded: ExcludedPaths;
  /** The workspace's real path. */
  folder: string;
  /** The workspace's path from the folder that snapshots are of. */
  prefix: string;
  isInSandbox: boolean;
  /** It is a sandbox's own, so a resume may change it. */
  isDisposable: boolean;
  /** Nobody else works in it while the run does. */
  isExclusive: boolean;
  /** A disposable workspace has an id, which changes when it is made anew. */
  id?: string;
  source?: WorkspaceSource;
}

/** Snapshots are stored below `dir`. */
export async function trackWorkspace(
  { workspace, stateRoot, options }: RunRequest,
  host: Pick<RunHost, "sandboxWorkspace">,
  dir: string,
  reportFolders: string[],
): Promise<TrackedWorkspace> {
  const sandbox = host.sandboxWorkspace(workspace);
  const { source } = sandbox ?? {};
  const isDisposable = sandbox !== undefined && !source?.isMounted;
  const real = realpathSync(workspace);
  const root = source && workspace === sandbox?.path ? realpathSync(join(real, source.target)) : real;
  const found = await findRepository(root);
  // The home of a local sandbox may lie inside some other repository.
  const repository = found && (!sandbox || isInside(realpathSync(sandbox.path), found.top)) ? found : undefined;
  const top = repository?.top ?? root;

  const store = CodeStore.of(dir).make();
  const excluded = new ExcludedPaths(top, dir, reportFolders);
  for (const ours of [homePath(), stateRoot, runsDirOf(stateRoot), options.storeRoot])
    if (ours) excluded.addStore(resolve(workspace, ours));
  excluded.reread();

  const snapshots = isDisposable
    ? await wholeSnapshots(repository, top, store, excluded, source?.known)
    : repository && new Snapshots(repository, store, { excludes: excluded.isGenerated });
  return {
    ...{ snapshots, repository, store, excluded, isDisposable, source },
    tracker: snapshots ?? new Listings(top, store, excluded.isGenerated),
    folder: real,
    isInSandbox: sandbox !== undefined,
    prefix: relative(top, real),
    isExclusive: isDisposable && !source?.isShared,
    id: isDisposable ? sandbox.id() : undefined,
  };
}

/** These snapshots hold enough to make the workspace again. `known` are the objects that the daemon has. */
async function wholeSnapshots(
  found: Repository | undefined,
  top: string,
  store: CodeStore,
  excluded: ExcludedPaths,
  known: string[] = [],
): Promise<Snapshots | undefined> {
  const repository = found ?? (await repositoryFor(top, store));
  if (!repository) return undefined;
  const [held, baseline] = await Promise.all([heldBy(repository, known), takeInventory(top)]);
  await untilClockMoves(join(store.scratch, "started"));
  return new Snapshots(repository, store, { excludes: excluded.isGenerated, known: held, baseline, ownsIndex: !found });
}

/** A sandbox with no repository gets one on the side, so that its files can be restored. An image may have no git. */
async function repositoryFor(top: string, store: CodeStore): Promise<Repository | undefined> {
  const gitDir = join(store.scratch, "repository");
  return makeBare(gitDir).then(
    () => repositoryAt(top, gitDir),
    () => undefined,
  );
}

async function heldBy(repository: Repository, names: string[]): Promise<string[]> {
  const lines =
    names.length > 0 ? await gitIn(repository).lines(["cat-file", "--batch-check"], `${names.join("\n")}\n`) : [];
  return lines.filter((line) => !line.endsWith(" missing")).map((line) => line.split(" ", 1).join());
}

/** A journal's line has room for no more. */
const MAX_PATHS_LENGTH = 1_000_000;

/** Resolves to the files that differ and count, or to nothing where they cannot be told, as when the older commit is gone. */
export async function pathsBetween(
  { tracker, excluded }: TrackedWorkspace,
  from: string,
  to: string,
): Promise<string[] | undefined> {
  const differences = await tracker.diff(from, to).catch(() => undefined);
  const paths = differences?.map(({ path }) => path).filter((path) => !excluded.has(path));
  return paths && paths.join().length < MAX_PATHS_LENGTH ? paths : undefined;
}
