// A dry run replays a resume up to its first call that would run. It is an ordinary run whose parts do nothing.

import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { Reason, RunState } from "../journal/index.js";
import { EXIT, UserError } from "../support/index.js";
import type { Formats } from "./context.js";
import { abortedBy, failedWith, type LauncherFactory } from "./engine.js";
import { currentHost } from "./hosts/current-host.js";
import { loadScript, openRun } from "./open-run.js";
import { contextOf, resumeMatcherFor, runPass } from "./pass.js";
import type { RunFolder } from "./recorder.js";
import type { RunRequest } from "./request.js";
import type { Matcher } from "./resume/matching.js";
import { readResumed } from "./resume/resumed-run.js";
import { type RunInputs, readInputs } from "./run-inputs.js";
import type { Restorer } from "./snapshots/restore.js";

/** The calls up to the first that would be launched. */
export interface ResumePlan {
  completes: boolean;
  /** The finished calls, those further on included, that looked at files which have changed. */
  outdated?: RunState["outdated"];
  calls: { kind: string; key: string; label: string; reused: boolean; rechecked?: boolean; reason?: Reason }[];
}

const nothing = async (): Promise<void> => {};

const IDLE_RESTORER: Restorer = {
  apply: nothing,
  snapshotAfter: async (_workspace, expected) => expected,
};

const idleLauncher: LauncherFactory = (_context, end) => ({
  size: 0,
  start: async () => end(abortedBy("a dry run stops before its first call")),
  control: nothing,
  cancel: nothing,
  stop: nothing,
  close: nothing,
});

/** So the plan goes on past them, and names the later ones too. */
const takingRechecksForHits = (matcher: Matcher | undefined): Matcher | undefined =>
  matcher &&
  ((calls) => matcher(calls).map((match) => (match.reason === "to be rechecked" ? { ...match, reused: true } : match)));

export async function planResume(request: RunRequest, formats: Formats): Promise<ResumePlan> {
  if (!request.resume) throw new UserError("only a resume has a dry run");
  const earlier = await readResumed(request.resume, request.stateRoot);
  const inputs = await readInputs(request, earlier, formats, currentHost());
  const folder: RunFolder = {
    dir: earlier.dir,
    codeDir: mkdtempSync(join(tmpdir(), "agent-compose-")),
    store: (value) => ({ json: inputs.secrets.maskValue(value) }),
    startJournal: () => ({ append: nothing, flush: nothing, sync: nothing, close: nothing }),
    makeReportFolder: nothing,
  };
  return replay(inputs, folder).finally(() => rmSync(folder.codeDir, { recursive: true, force: true }));
}

async function replay(inputs: RunInputs, folder: RunFolder): Promise<ResumePlan> {
  const opened = await openRun(inputs, folder, IDLE_RESTORER, nothing);
  // No call is launched, so all that matters of the executor is whether calls would run elsewhere.
  const { status, error } = await loadScript(opened, inputs, async ({ host, options }) => ({
    ...host.executor,
    isRemote: options.executor === "temporal",
  }))
    .then((run) =>
      runPass(contextOf(run), {
        args: inputs.request.args,
        launcherFor: idleLauncher,
        matcher: takingRechecksForHits(resumeMatcherFor(run, inputs)),
      }),
    )
    .catch(failedWith);
  if (status === "failed")
    throw new UserError(`the resume would fail: ${inputs.secrets.mask(String(error?.message))}`, EXIT.failed);
  const { calls, outdated } = opened.recorder.run;
  return {
    completes: status === "completed",
    outdated,
    calls: calls.map(({ description: { kind, key, label }, reused = false, reason }) => ({
      kind,
      key,
      label,
      ...(reason === "to be rechecked" ? { reused: false, rechecked: true } : { reused, reason }),
    })),
  };
}
