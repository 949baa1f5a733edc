// Makes a sticky workspace follow its source. It reads a `FollowOrder`, and prints the files that conflict.

import { mkdtempSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { json } from "node:stream/consumers";
import {
  type Clash,
  CodeStore,
  changeBranch,
  type FollowOrder,
  followSource,
  namesText,
  removeTree,
  type Snapshots,
} from "../code/index.js";
import { type Made, runsDirOf } from "../journal/index.js";
import { currentPaths, messageOf, prepareNode, SANDBOX_ENV, setting } from "../support/index.js";
import { handBack, newRunId, recordChange } from "../workflow/index.js";

prepareNode();
const order = (await json(process.stdin)) as FollowOrder;
const { stateRoot, runtimeRoot } = currentPaths();
const store = new CodeStore(mkdtempSync(join(runtimeRoot, "follow-"))).make();

/** As a run of its own, so that it is read, fetched and spared like any other change. */
async function keep({ path, conflicts, base, commit }: Clash, snapshots: Snapshots): Promise<void> {
  const runId = newRunId();
  const runDir = join(runsDirOf(stateRoot), runId);
  const made: Made = { base };
  const warnings: string[] = [];
  await handBack(snapshots, { base, head: commit, branch: changeBranch(runId, "a1") }, made, (warning) =>
    warnings.push(warning),
  );
  await CodeStore.of(runDir).make().carry(store);
  const files = conflicts.map((file) => join(path, file));
  await recordChange(runDir, order.top, made, [`it conflicts with the source in ${namesText(files)}`, ...warnings]);
  console.log(namesText(files, 20));
  const notices = setting(SANDBOX_ENV.noticesDir);
  if (notices) writeFileSync(join(notices, runId), "");
}

try {
  await followSource(order, store, keep);
} catch (error) {
  process.stderr.write(messageOf(error));
  process.exitCode = 1;
} finally {
  await removeTree(store.dir);
}
