// Puts a resumed run's edits back where they are missing. `docs/resume.md` has the rules.

import type { TakenSnapshot } from "../../code/index.js";
import {
  createBranch,
  type Difference,
  editsOf,
  GitError,
  gitIn,
  mergeTrees,
  type Snapshots,
  treeWith,
  type Version,
} from "../../code/index.js";
import {
  type CallRecord,
  type CodeState,
  changedWorkspace,
  codeState,
  isOwnChange,
  type RunHeader,
  type RunState,
  type Snapshot,
} from "../../journal/index.js";
import { messageOf, UserError } from "../../support/index.js";
import type { ResumeRequest } from "../request.js";
import { recordsOf } from "../resume/records.js";
import { type MissingEdits, planEdits, planRestore, type RestoreFacts } from "./restore-plan.js";
import type { TrackedWorkspace } from "./tracked-workspace.js";

/** The part of a restore that writes. */
export interface Restorer {
  apply(write: () => Promise<void>): Promise<void>;
  /** `expected` is how the workspace should stand by now. */
  snapshotAfter(workspace: TrackedWorkspace, expected: TakenSnapshot): Promise<TakenSnapshot>;
}

export const WRITING_RESTORER: Restorer = { apply: (write) => write(), snapshotAfter: ({ tracker }) => tracker.take() };

export interface RestoreRequest {
  /** The header of the new run. */
  header: RunHeader;
  resume: ResumeRequest;
  run: RunState;
  now: CodeState;
}

/** Resolves to how the workspace stands afterwards, or to nothing if none of its files had to be written. */
export async function restore(
  workspace: TrackedWorkspace,
  request: RestoreRequest,
  restorer: Restorer,
): Promise<CodeState | undefined> {
  const { header, resume, run } = request;
  const facts: RestoreFacts = {
    code: resume.code ?? "current",
    reusesAll: header.reuseAll === true,
    needsEdits: run.snapshots.some(isOwnChange) && !isRedone(run, resume),
    canWrite: workspace.snapshots !== undefined,
    isDisposable: workspace.isDisposable,
    isNew: run.header?.workspaceId !== workspace.id,
  };
  const refusal = (why: string, ways: string = "--reuse-all goes on without them"): UserError =>
    new UserError(`cannot resume ${header.resumedFrom}: ${why}. ${ways}, or --no-cache reuses nothing`);
  try {
    return await carryOut(facts, workspace, request, restorer, refusal);
  } catch (error) {
    if (error instanceof UserError && !(error instanceof GitError)) throw error;
    if (facts.reusesAll) return undefined;
    throw refusal(
      `its changes cannot be looked for, since the code that they were made on is gone (${messageOf(error)})`,
    );
  }
}

async function carryOut(
  facts: RestoreFacts,
  workspace: TrackedWorkspace,
  { header, run, now }: RestoreRequest,
  restorer: Restorer,
  refusal: (why: string, ways?: string) => UserError,
): Promise<CodeState | undefined> {
  const [snapshots, last] = [workspace.snapshots as Snapshots, codeState.parse(run.snapshots.at(-1))];
  const plan = planRestore(facts);
  if (plan.first === "everything") return restorer.apply(() => snapshots.restore(last)).then(() => last);
  if (plan.first === "extras")
    await restorer.apply(() => snapshots.restoreExtras({ ignored: last.ignored, refs: last.refs }));
  if (!plan.edits) return undefined;
  const step = planEdits(facts, await missingEdits(workspace, run, now, plan.edits), header.workspace);
  if ("why" in step) throw refusal(step.why, step.ways);
  if (step.write.length === 0) return undefined;
  await restorer.apply(() => snapshots.writeOut(step.write));
  return { ...now, tree: await treeWith(snapshots.git, workspace.store.scratch, now.tree, step.write) };
}

/** Every call that changed a file is to run again, so none of their edits is needed. */
function isRedone(run: RunState, { rerun = [], redo = [] }: ResumeRequest): boolean {
  const changers = recordsOf(run).filter(({ result }) => changedWorkspace(result?.effect));
  return changers.length > 0 && changers.every(({ key }) => rerun.includes(key) || redo.includes(key));
}

async function missingEdits(
  workspace: TrackedWorkspace,
  run: RunState,
  now: CodeState,
  how: "merge" | "compare",
): Promise<MissingEdits> {
  const { tracker, excluded, snapshots } = workspace;
  const [first, changed] = [run.snapshots[0] as Snapshot, run.snapshots.findLast(isOwnChange) as Snapshot];
  const edits = (await editsOf(tracker.diff(first.tree, changed.tree), run.snapshots)).filter(
    ({ path }) => !excluded.has(path),
  );
  return how === "merge" && snapshots
    ? mergedEdits(snapshots, first, edits, now)
    : { lost: await undoneEdits(workspace, first, edits, now), conflicts: [] };
}

/** Resolves to the edits whose files are back as they were before the run, or as its commit has them. */
async function undoneEdits(
  { tracker, snapshots }: TrackedWorkspace,
  first: Snapshot,
  edits: Difference[],
  now: CodeState,
): Promise<Difference[]> {
  const differing = async (tree: string): Promise<Map<string, Version>> =>
    new Map((await tracker.diff(tree, now.tree)).map(({ path, to }) => [path, to]));
  const sinceStart = await differing(first.tree);
  const sinceCommit = snapshots && first.commit ? await differing(first.commit) : undefined;
  return edits.filter(
    ({ path, to }) => !sinceStart.has(path) || (sinceCommit?.has(path) === false && sinceStart.get(path) !== to),
  );
}

/** Resolves to what has to be written for the run's edits to lie on top of other code. */
async function mergedEdits(
  snapshots: Snapshots,
  first: Snapshot,
  edits: Difference[],
  now: CodeState,
): Promise<MissingEdits> {
  const { git, store } = snapshots;
  const { tree, conflicts } = await mergeTrees(
    git,
    first.tree,
    await treeWith(git, store.scratch, first.tree, edits),
    now.tree,
  );
  return { lost: await snapshots.diff(now.tree, tree), conflicts };
}

/** A branch that holds a reused call's change is made again in a sandbox. On the host it was deleted on purpose. */
export async function restoreBranches(
  { snapshots, repository, isDisposable }: TrackedWorkspace,
  records: CallRecord[],
  runId: string,
  warn: (message: string) => void,
): Promise<void> {
  const heads = new Map(
    records.flatMap(({ result }) => result?.saved?.changes ?? []).map(({ branch, head }) => [branch, head]),
  );
  const refs = heads.size > 0 && repository ? await gitIn(repository).refs("refs/heads") : {};
  for (const [branch, head] of heads) {
    if (refs[`refs/heads/${branch}`]) continue;
    const isBack =
      isDisposable &&
      snapshots &&
      (await createBranch(snapshots, branch, head).then(
        () => true,
        () => false,
      ));
    if (!isBack) warn(`the branch ${branch} is gone: "agent-compose workflow fetch ${runId}" makes it again`);
  }
}
