import { join } from "node:path";
import {
  belowAny,
  DOTENV,
  filesOfTree,
  Git,
  pinOf,
  pinsIn,
  type Snapshots,
  storeLayout,
  submoduleCommit,
  treeWith,
  type WorktreeSpec,
} from "../../code/index.js";
import type { CallRunner } from "../../executors/index.js";
import { CallFailure, type RunHeader, type Snapshot } from "../../journal/index.js";
import type { CodeRecord } from "./code-record.js";
import type { TrackedWorkspace } from "./tracked-workspace.js";

const specs = new WeakMap<Snapshot, Promise<WorktreeSpec | undefined>>();

/** Workers have the commit at which the run began. A call that has to see other files is sent the latest snapshot. */
export function sendingSnapshots({
  executor,
  code,
  header,
}: {
  executor: CallRunner;
  code: CodeRecord;
  header: RunHeader;
}): CallRunner {
  return {
    isRemote: true,
    runCommand: (request, hooks) => executor.runCommand(request, hooks),
    async runAgent(request, hooks) {
      const snapshot = code.isTracked ? code.snapshots.at(-1) : undefined;
      if (!snapshot || request.permissions !== "read-only") return executor.runAgent(request, hooks);
      if (snapshot.failed) throw new CallFailure("git", `the workspace cannot be sent to a worker: ${snapshot.failed}`);
      if (!specs.has(snapshot)) specs.set(snapshot, specOf(snapshot, code.workspace, header.code?.commit));
      return executor.runAgent(request, hooks, await specs.get(snapshot));
    },
  };
}

/** Resolves to nothing where the commit `sent` has all that counts. */
async function specOf(
  { commit, tree, plain = tree }: Snapshot,
  { snapshots, excluded, store }: TrackedWorkspace,
  sent?: string,
): Promise<WorktreeSpec | undefined> {
  if (!commit || !snapshots) return undefined;
  const { git } = snapshots;
  // A dotenv file that is not committed holds this machine's keys.
  const differences = async (from: string, to: string) =>
    (await snapshots.diff(from, to)).filter(({ path }) => !DOTENV.test(path) && !excluded.has(path));
  const [edits, inSubmodules] = [await differences(commit, plain), await differences(plain, tree)];
  if (commit === sent && edits.length + inSubmodules.length === 0) return undefined;
  const files = inSubmodules.filter(({ to }) => to);
  const removed = inSubmodules.length > 0 ? await deletedInSubmodules(snapshots, commit, tree) : [];
  const state = {
    commit,
    tree: await treeWith(git, store.scratch, commit, edits),
    unconverted: files.length > 0 ? await treeWith(git, store.scratch, await git.emptyTree(), files) : undefined,
    layout: removed.length > 0 ? await storeLayout(git, { removed }) : undefined,
  };
  return { base: commit, state, rebuildCommands: [] };
}

/** Resolves to the files that the submodules of `commit` have, and that `tree` lacks although it holds that submodule's files. */
async function deletedInSubmodules({ repository, git }: Snapshots, commit: string, tree: string): Promise<string[]> {
  const [present, { pin }] = [await filesOfTree(git, tree), await pinOf(repository, git, commit)];
  const isUnedited = belowAny([...present].filter(([, version]) => submoduleCommit(version)).map(([path]) => path));
  const deleted: string[] = [];
  for (const [folder, nested] of pinsIn(pin).slice(1))
    for (const [name, version] of await filesOfTree(new Git(join(repository.top, folder)), nested.commit)) {
      const path = join(folder, name);
      if (!submoduleCommit(version) && !present.has(path) && !isUnedited(path)) deleted.push(path);
    }
  return deleted;
}
