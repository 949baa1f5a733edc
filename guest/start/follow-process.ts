// Makes a sticky workspace follow its source. It reads a `FollowRequest`, and prints the files that conflict.

import { mkdtempSync } from "node:fs";
import { join } from "node:path";
import { json } from "node:stream/consumers";
import {
  CodeStore,
  type Conflict,
  changeBranch,
  type FollowRequest,
  followSource,
  namesText,
  removeTree,
  type Snapshots,
} from "../code/index.js";
import { runsDirOf } from "../journal/index.js";
import { currentPaths, EXIT, messageOf, prepareNode } from "../support/index.js";
import { currentHost } from "../workflow/hosts/current-host.js";
import { newRunId, recordChange } from "../workflow/index.js";
import { saveChange } from "../workflow/worktrees/save-change.js";

prepareNode();
const order = (await json(process.stdin)) as FollowRequest;
const { stateRoot, runtimeRoot } = currentPaths();
const store = new CodeStore(mkdtempSync(join(runtimeRoot, "follow-"))).make();

/** As a run of its own, so that it is read, fetched and spared like any other change. */
async function keep({ path, conflicts, base, commit }: Conflict, snapshots: Snapshots): Promise<void> {
  const runId = newRunId();
  const runDir = join(runsDirOf(stateRoot), runId);
  const warnings: string[] = [];
  const warn = (warning: string): void => void warnings.push(warning);
  const changes = await saveChange(snapshots, { base, head: commit, branch: changeBranch(runId, "a1") }, warn);
  await CodeStore.of(runDir).make().carry(store);
  const files = conflicts.map((file) => join(path, file));
  const logs = [`it conflicts with the source in ${namesText(files)}`, ...warnings];
  await recordChange(currentHost(), runDir, order.top, { base, changes }, logs);
  console.log(namesText(files, 20));
}

try {
  await followSource(order, store, keep);
} catch (error) {
  process.stderr.write(messageOf(error));
  process.exitCode = EXIT.failed;
} finally {
  await removeTree(store.dir);
}
