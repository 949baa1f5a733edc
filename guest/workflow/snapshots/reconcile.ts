// Brings a workspace into line with the run that is resumed in it. `docs/resume.md` has the rules.

import {
  CodeStore,
  type Difference,
  editsOf,
  GitError,
  gitIn,
  giveBranch,
  Listings,
  mergeTrees,
  namesText,
  provenance,
  type Snapshots,
  TooLarge,
  treeWith,
  type Version,
} from "../../code/index.js";
import {
  type CallRecord,
  type CodeState,
  type EventBody,
  isOwnChange,
  type RunHeader,
  type RunState,
  type Snapshot,
} from "../../journal/index.js";
import { messageOf, SANDBOX_ENV, setting, UserError } from "../../support/index.js";
import type { ResumeRequest, RunRequest } from "../request.js";
import { recordsOf } from "../resume/records.js";
import type { ResumedRun } from "../resume/resumed-run.js";
import { pathsBetween, type Watched, workspaceIdOf } from "./watched.js";

/** How a run's code stands at its start. */
export interface CodeOpening {
  facts: Pick<RunHeader, "code" | "untracked" | "workspaceId">;
  events: EventBody[];
  /** The workspace was made anew since the resumed run. */
  isNew: boolean;
}

const note = (message: string, level?: "warn"): EventBody => ({ type: "log", level, message });

export async function openCode(
  watched: Watched,
  request: RunRequest,
  earlier: ResumedRun | undefined,
): Promise<CodeOpening> {
  const { resume } = request;
  const workspaceId = workspaceIdOf(watched);
  const before = earlier?.run.header;
  const past = earlier?.run.snapshots ?? [];
  const isNew = before !== undefined && before.workspaceId !== workspaceId;
  if (earlier) await carry(watched, earlier);
  // Files that were laid out again are new to the index, and each snapshot would read them all.
  if (earlier && watched.isOurs && watched.repository)
    await gitIn(watched.repository).maybe(["update-index", "-q", "--refresh"]);

  const taken = await watched.tracker
    .take(true)
    .catch((error) => (error instanceof TooLarge || error instanceof GitError ? error : Promise.reject(error)));
  const untracked = taken instanceof Error ? taken.message : undefined;
  const why = before?.untracked ?? (past.length > 0 ? untracked : undefined);
  const staysAsItWas = watched.isOurs && !isNew && (resume?.asItStood || resume?.byDaemon || !provenance());
  if (why && !resume?.reuseAll && !staysAsItWas)
    throw new UserError(
      `cannot tell whether the files in ${request.workspace} have changed, since ${why}. Resume with --reuse-all to take them as unchanged, or with --no-cache to reuse nothing`,
    );

  const events: EventBody[] = past.map((snapshot) => ({ type: "snapshot", snapshot }));
  if (taken instanceof Error) {
    const commit = watched.repository && (await gitIn(watched.repository).commitOf("HEAD"));
    return { facts: { untracked, workspaceId, code: commit ? { commit, uncommitted: 0 } : undefined }, events, isNew };
  }
  const last = past.at(-1);
  let now = taken;
  let change: Pick<Snapshot, "by" | "paths"> = { by: "other", paths: [] };
  if (earlier && last) {
    const isSamePlace = !isNew && before?.workspace === request.workspace;
    const cutShort =
      isSamePlace &&
      earlier.run.status === "interrupted" &&
      earlier.run.calls.find((call) => call.writes && call.status === "interrupted");
    const target = await restoration(watched, request, earlier.run, taken.state, isNew);
    if (target) {
      events.push(note(`restored what ${before?.runId} had changed`));
      now = resume?.dryRun ? { ...taken, state: target } : await watched.tracker.take();
    }
    const paths = await pathsBetween(watched, last.tree, now.state.tree);
    const hasNoSource = watched.isOurs && !provenance();
    change = cutShort ? { by: "run", paths } : { by: "other", paths: hasNoSource ? [] : paths };
    if (cutShort && paths?.length)
      events.push(
        note(
          `taken for the work of "${cutShort.description.label}", which was under way when the engine died: ${namesText(paths, 50)}`,
          "warn",
        ),
      );
  } else if (
    before &&
    (before.workspace !== request.workspace || before.sandboxId !== setting(SANDBOX_ENV.sandboxId))
  ) {
    events.push(
      note(
        `${before.runId} ran in another workspace: changes that its reused calls made to files are not here`,
        "warn",
      ),
    );
  }
  events.push({ type: "snapshot", snapshot: { ...now.state, ...change, generation: before?.generation ?? 0 } });
  const { commit, branch } = now.state;
  return {
    facts: { workspaceId, code: commit ? { commit, branch, uncommitted: now.uncommitted } : undefined },
    events,
    isNew,
  };
}

async function carry({ store, tracker }: Watched, { dir, run }: ResumedRun): Promise<void> {
  await store.carry(CodeStore.of(dir));
  if (tracker instanceof Listings)
    await tracker.carry(
      CodeStore.of(dir),
      run.snapshots.map(({ tree }) => tree),
    );
}

/** Puts back the run's changes where they are missing, and resolves to how the workspace then stands. */
async function restoration(
  watched: Watched,
  { resume, workspace }: RunRequest,
  run: RunState,
  now: CodeState,
  isNew: boolean,
): Promise<CodeState | undefined> {
  const { snapshots, isOurs } = watched;
  const [first, last, changed] = [
    run.snapshots[0] as Snapshot,
    run.snapshots.at(-1) as Snapshot,
    run.snapshots.findLast(isOwnChange),
  ];
  const { runId = "" } = run.header ?? {};
  const refusal = (why: string, ways: string): UserError =>
    new UserError(`cannot resume ${runId}: ${why}. ${ways}, or --no-cache reuses nothing`);
  const anyway = "--reuse-all goes on without them";
  const isFresh = isOurs && isNew && snapshots;
  try {
    if (isFresh && resume?.ownCode) {
      if (!resume.dryRun) await snapshots.restore(last);
      return last;
    }
    if (isFresh && !resume?.dryRun) await snapshots.restoreExtras(last);
    if (!changed || isRedone(run, resume) || (resume?.reuseAll && !isOurs && !resume.restore)) return undefined;
    const edits = await ownEdits(watched, run, first, changed);
    const missing = isFresh
      ? await merged(snapshots, first, edits, now)
      : { lost: await lostEdits(watched, first, edits, now), conflicts: [] };
    if (missing.conflicts.length > 0 && !resume?.reuseAll)
      throw refusal(`its changes conflict with the code as it is now, in ${namesText(missing.conflicts)}`, anyway);
    const lost = missing.lost.filter(({ path }) => !missing.conflicts.includes(path));
    if (lost.length === 0 || (!snapshots && resume?.reuseAll)) return undefined;
    const gone = `its changes to ${namesText(
      lost.map(({ path }) => path),
      20,
    )} are no longer in ${workspace}`;
    if (!snapshots) throw refusal(`${gone}, and outside git they were not kept`, anyway);
    if (!isOurs && !resume?.restore) throw refusal(gone, `--restore puts them back, ${anyway}`);
    if (!resume?.dryRun) await snapshots.writeOut(lost);
    return { ...now, tree: await treeWith(snapshots.git, watched.store.scratch, now.tree, lost) };
  } catch (error) {
    if (error instanceof UserError && !(error instanceof GitError)) throw error;
    if (resume?.reuseAll) return undefined;
    throw refusal(
      `its changes cannot be looked for, since the code that they were made on is gone (${messageOf(error)})`,
      anyway,
    );
  }
}

/** Every call that changed a file is to run again, so none of their edits is needed. */
function isRedone(run: RunState, { rerun = [], redo = [] }: Partial<ResumeRequest> = {}): boolean {
  const changers = recordsOf(run).filter(({ result }) => result?.changed && !result.worktree);
  return changers.length > 0 && changers.every(({ key }) => rerun.includes(key) || redo.includes(key));
}

async function ownEdits(
  { tracker, leftOut }: Watched,
  { snapshots }: RunState,
  first: Snapshot,
  changed: Snapshot,
): Promise<Difference[]> {
  return (await editsOf(tracker.diff(first.tree, changed.tree), snapshots)).filter(({ path }) => !leftOut.has(path));
}

/** Those that are back as they were before the run, or as its commit has them. */
async function lostEdits(
  { tracker, snapshots }: Watched,
  first: Snapshot,
  edits: Difference[],
  now: CodeState,
): Promise<Difference[]> {
  const differing = async (tree: string): Promise<Map<string, Version>> =>
    new Map((await tracker.diff(tree, now.tree)).map(({ path, to }) => [path, to]));
  const [sinceStart, sinceCommit] = [
    await differing(first.tree),
    snapshots && first.commit ? await differing(first.commit) : undefined,
  ];
  return edits.filter(
    ({ path, to }) => !sinceStart.has(path) || (sinceCommit?.has(path) === false && sinceStart.get(path) !== to),
  );
}

/** What has to be written for the run's edits to lie on top of other code. */
async function merged(
  snapshots: Snapshots,
  first: Snapshot,
  edits: Difference[],
  now: CodeState,
): Promise<{ lost: Difference[]; conflicts: string[] }> {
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
export async function checkBranches(
  { snapshots, repository, isOurs }: Watched,
  records: CallRecord[],
  runId: string,
  warn: (message: string) => void,
): Promise<void> {
  const made = new Map(
    records.flatMap(({ result }) => (result?.changes ? [[result.changes.branch, result] as const] : [])),
  );
  const refs = made.size > 0 && repository ? await gitIn(repository).refs("refs/heads") : {};
  for (const [branch, { changes, base }] of made) {
    if (refs[`refs/heads/${branch}`]) continue;
    const isBack =
      isOurs &&
      snapshots &&
      changes &&
      base &&
      (await giveBranch(snapshots, branch, changes.head).then(
        () => true,
        () => false,
      ));
    if (!isBack) warn(`the branch ${branch} is gone: "agent-compose workflow fetch ${runId}" makes it again`);
  }
}
