// Takes a run's first snapshot. For a resume, it first brings the workspace into line with the resumed run.

import type { TakenSnapshot } from "../../code/index.js";
import { CodeStore, GitError, gitIn, Listings, namesText, TooLarge } from "../../code/index.js";
import type { CallState, EventBody, RunHeader, RunState, Snapshot } from "../../journal/index.js";
import { isAgentCall } from "../../journal/index.js";
import { UserError } from "../../support/index.js";
import { isByDaemon, type ResumeRequest } from "../request.js";
import type { ResumedRun } from "../resume/resumed-run.js";
import { type Restorer, restore } from "./restore.js";
import { pathsBetween, type TrackedWorkspace } from "./tracked-workspace.js";

/** How a run's code stands at its start. */
export interface CodeOpening {
  facts: Pick<RunHeader, "code" | "untracked" | "workspaceId">;
  events: EventBody[];
}

type Resumed = ResumedRun & { resume: ResumeRequest };
type FirstSnapshot = { taken: TakenSnapshot; change: Pick<Snapshot, "by" | "paths">; notes: EventBody[] };

const warning = (message: string): EventBody => ({ type: "log", level: "warn", message });

export async function openCode(
  workspace: TrackedWorkspace,
  header: RunHeader,
  resumed: Resumed | undefined,
  restorer: Restorer,
): Promise<CodeOpening> {
  const { id: workspaceId, tracker, repository } = workspace;
  if (resumed) await carryOver(workspace, resumed);
  const last = resumed?.run.snapshots.at(-1);
  if (last && resumed?.run.header?.workspaceId === workspaceId) await workspace.snapshots?.extras?.takeOver(last);
  const found = await tracker.take({ bounded: true, isUnwritten: !resumed }).catch(untrackable);
  if (resumed) refuseIfUntracked(workspace, header, resumed, found);
  const events = (resumed?.run.snapshots ?? []).map((snapshot): EventBody => ({ type: "snapshot", snapshot }));
  if (found instanceof Error) {
    const commit = repository && (await gitIn(repository).commitOf("HEAD"));
    return {
      facts: { untracked: found.message, workspaceId, code: commit ? { commit, uncommitted: 0 } : undefined },
      events,
    };
  }
  const { taken, change, notes }: FirstSnapshot = resumed?.run.snapshots.length
    ? await compareWith(resumed, workspace, header, found, restorer)
    : { taken: found, change: { by: "other", paths: [] }, notes: notesOnMove(resumed?.run.header, header) };
  const { commit, branch } = taken.state;
  const generation = resumed?.run.header?.generation ?? 0;
  return {
    facts: { workspaceId, code: commit ? { commit, branch, uncommitted: taken.uncommitted } : undefined },
    events: [...events, ...notes, { type: "snapshot", snapshot: { ...taken.state, ...change, generation } }],
  };
}

function untrackable(error: unknown): Error {
  if (error instanceof TooLarge || error instanceof GitError) return error;
  throw error;
}

async function carryOver(
  { store, tracker, isDisposable, repository }: TrackedWorkspace,
  { dir, run }: ResumedRun,
): Promise<void> {
  await store.carry(CodeStore.of(dir));
  if (tracker instanceof Listings)
    await tracker.carry(
      CodeStore.of(dir),
      run.snapshots.map(({ tree }) => tree),
    );
  // Files that were checked out again are new to the index, and each snapshot would read them all.
  if (isDisposable && repository) await gitIn(repository).maybe(["update-index", "-q", "--refresh"]);
}

function refuseIfUntracked(
  workspace: TrackedWorkspace,
  header: RunHeader,
  { run, resume }: Resumed,
  found: unknown,
): void {
  const why = run.header?.untracked ?? (run.snapshots.length > 0 && found instanceof Error && found.message);
  const isUntouched =
    workspace.isDisposable && run.header?.workspaceId === workspace.id && (isByDaemon(resume) || !workspace.source);
  if (why && !header.reuseAll && !isUntouched)
    throw new UserError(
      `cannot tell whether the files in ${header.workspace} have changed, since ${why}. Resume with --reuse-all to take them as unchanged, or with --no-cache to reuse nothing`,
    );
}

async function compareWith(
  { run, resume }: Resumed,
  workspace: TrackedWorkspace,
  header: RunHeader,
  found: TakenSnapshot,
  restorer: Restorer,
): Promise<FirstSnapshot> {
  const restored = await restore(workspace, { header, resume, run, now: found.state }, restorer);
  const taken = restored ? await restorer.snapshotAfter(workspace, { ...found, state: restored }) : found;
  const notes: EventBody[] = restored
    ? [{ type: "log", message: `restored what ${header.resumedFrom} had changed` }]
    : [];
  const paths = await pathsBetween(workspace, (run.snapshots.at(-1) as Snapshot).tree, taken.state.tree);
  const isSameFolder = run.header?.workspaceId === workspace.id && run.header?.workspace === header.workspace;
  const writer = isSameFolder ? interruptedWriter(run) : undefined;
  // In a sandbox with no source, only the run's own writes count.
  if (!writer)
    return { taken, notes, change: { by: "other", paths: workspace.isDisposable && !workspace.source ? [] : paths } };
  if (paths?.length)
    notes.push(
      warning(
        `taken for the work of "${writer.description.label}", which was under way when the engine died: ${namesText(paths, 50)}`,
      ),
    );
  return { taken, notes, change: { by: "run", paths } };
}

/** A command runs again anyway, so what differs after one may as well be someone else's. */
function interruptedWriter({ status, calls }: RunState): CallState | undefined {
  const isWriter = (call: CallState): boolean =>
    call.writes === true && call.status === "interrupted" && isAgentCall(call);
  return status === "interrupted" ? calls.find(isWriter) : undefined;
}

/** A run with no snapshots cannot bring its edits along to another workspace. */
function notesOnMove(before: RunHeader | undefined, now: RunHeader): EventBody[] {
  const hasMoved = before && (before.workspace !== now.workspace || before.sandboxId !== now.sandboxId);
  return hasMoved
    ? [warning(`${before.runId} ran in another workspace: changes that its reused calls made to files are not here`)]
    : [];
}
