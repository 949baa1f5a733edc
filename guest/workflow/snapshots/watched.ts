import { randomUUID } from "node:crypto";
import { existsSync, readFileSync, realpathSync, writeFileSync } from "node:fs";
import { join, relative, resolve } from "node:path";
import {
  CodeStore,
  fileTimeNow,
  findRepository,
  gitIn,
  Listings,
  makeBare,
  provenance,
  type Repository,
  repositoryAt,
  Snapshots,
  type Tracker,
} from "../../code/index.js";
import { runsDirOf } from "../../journal/index.js";
import { currentPaths, homePath, isInside, SANDBOX_ENV, setting } from "../../support/index.js";
import type { RunRequest } from "../request.js";
import { LeftOut } from "./left-out.js";

/** A run's workspace, and the means to take its snapshots. */
export interface Watched {
  tracker: Tracker;
  /** The tracker again, where files can be brought back. */
  snapshots?: Snapshots;
  /** The workspace's own repository. */
  repository?: Repository;
  store: CodeStore;
  leftOut: LeftOut;
  /** Where the workspace is, from the folder that snapshots are of. */
  prefix: string;
  /** It is a sandbox's own, so a resume may change it. */
  isOurs: boolean;
  /** Nobody else works in it while the run does. */
  isAlone: boolean;
}

/** `dir` is the run's folder, or what stands in for it. */
export async function watchWorkspace(
  { workspace, stateRoot, options }: RunRequest,
  dir: string,
  reportFolders: string[],
): Promise<Watched> {
  const isSandbox = setting(SANDBOX_ENV.sandboxId) !== undefined && isInside(currentPaths().workspace, workspace);
  const source = isSandbox ? provenance() : undefined;
  const isOurs = isSandbox && !source?.isMounted;
  const real = realpathSync(workspace);
  const root = realpathSync(source && workspace === currentPaths().workspace ? join(real, source.target) : real);
  const found = await findRepository(root);
  // The home of a local sandbox may lie inside some other repository.
  const repository =
    found && (!isSandbox || isInside(realpathSync(currentPaths().workspace), found.top)) ? found : undefined;
  const top = repository?.top ?? root;

  const store = CodeStore.of(dir).make();
  const leftOut = new LeftOut(top, dir, reportFolders);
  for (const ours of [homePath(), stateRoot, runsDirOf(stateRoot), options.storeRoot])
    if (ours) leftOut.addStore(resolve(workspace, ours));
  leftOut.reread();

  const own = repository ?? (isOurs ? await repositoryFor(top, store) : undefined);
  const snapshots =
    own &&
    new Snapshots(own, store, {
      leavesOut: leftOut.isOurs,
      known: isOurs ? await heldBy(own, source?.known ?? []) : undefined,
      wholeSince: isOurs ? fileTimeNow(join(store.scratch, "started")) : undefined,
      ownsIndex: !repository,
    });
  const tracker = snapshots ?? new Listings(top, store, leftOut.isOurs);
  return {
    tracker,
    snapshots,
    repository,
    store,
    leftOut,
    prefix: relative(top, real),
    isOurs,
    isAlone: isOurs && !source?.isShared,
  };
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

const ID_FILE = "workspace-id";

/** Lives as long as a sandbox's folders do. */
export function workspaceIdOf({ isOurs }: Watched): string | undefined {
  const file = join(currentPaths().stateRoot, ID_FILE);
  if (!isOurs) return undefined;
  if (!existsSync(file)) writeFileSync(file, randomUUID());
  return readFileSync(file, "utf8");
}

/** A journal's line has room for no more. */
const MAX_PATHS_LENGTH = 1_000_000;

/** The files that differ and count. It gives nothing where they cannot be told, as when the older commit is gone. */
export async function pathsBetween(
  { tracker, leftOut }: Watched,
  from: string,
  to: string,
): Promise<string[] | undefined> {
  const differences = await tracker.diff(from, to).catch(() => undefined);
  const paths = differences?.map(({ path }) => path).filter((path) => !leftOut.has(path));
  return paths && paths.join().length < MAX_PATHS_LENGTH ? paths : undefined;
}
