// A pass is one run of a script from its first line. A run has a second only after a conflict in its `state`.

import type { ControlServer } from "../journal/control.js";
import { type Json, messageOf } from "../support/index.js";
import type { RunBase, RunContext } from "./context.js";
import { abortedBy, type Ending, Engine, failedWith, type LauncherFactory } from "./engine.js";
import { memoryKeyOf } from "./memory/file-memory.js";
import { Memory } from "./memory/memory.js";
import { type Matcher, matcherOf } from "./resume/matching.js";
import { type PriorRun, priorRunOf } from "./resume/rules.js";
import { Timeline } from "./resume/timeline.js";
import type { RunInputs } from "./run-inputs.js";
import { ScriptHost } from "./script/host.js";
import { ServiceData } from "./service-data.js";
import { Worktrees } from "./worktrees/worktrees.js";

export interface PassSettings {
  args?: Json;
  launcherFor: LauncherFactory;
  /** Only a resume has one. */
  matcher?: Matcher;
  signal?: AbortSignal;
  controls?: ControlServer;
  /** This is awaited once the script is in the journal, before it starts. */
  onLoaded?(): Promise<void>;
}

export function contextOf(run: RunBase): RunContext {
  const { host, header, stateRoot, code, script } = run;
  const repository = memoryKeyOf(header.workspace, code.workspace.repository);
  const store = host.memory({ runId: header.runId, stateRoot, repository, workflow: script.meta.name });
  return {
    ...run,
    worktrees: new Worktrees(run),
    serviceData: new ServiceData(run),
    memory: new Memory(header.firstRunId, store),
    commentCounts: new Map(),
    voteCounts: new Map(),
  };
}

/** Returns the matcher for the records that the journal carries. */
export function matcherFor({ recorder, code }: RunBase, terms: Partial<PriorRun["terms"]> = {}): Matcher {
  const { carried, snapshots } = recorder.run;
  return matcherOf(priorRunOf(carried, terms, new Timeline(snapshots, code.workspace)));
}

/** Returns the matcher of a resume's first pass, and records which calls it will pay for again because files changed. */
export function resumeMatcherFor(run: RunBase, { carried }: RunInputs): Matcher | undefined {
  const { resume, header, recorder, code } = run;
  if (!resume) return undefined;
  const [reusesAll, isAfterWait] = [header.reuseAll === true, resume.reuse === "after-wait"];
  const { snapshots, carried: records } = recorder.run;
  const outdated = !reusesAll && !isAfterWait && new Timeline(snapshots, code.workspace).outdated(records);
  if (outdated) recorder.emit({ type: "calls_outdated", ...outdated });
  return matcherFor(run, {
    forced: new Set([...(resume.rerun ?? []), ...(resume.redo ?? [])]),
    redoes: Boolean(resume.redo?.length),
    reusesAll,
    isAfterWait,
    isNewWorkspace: carried?.run.header?.workspaceId !== header.workspaceId,
  });
}

export async function runPass(context: RunContext, settings: PassSettings): Promise<Ending> {
  const { recorder, script, header } = context;
  const { signal } = settings;
  const host = await ScriptHost.create(context);
  const engine = new Engine(host, context, settings.launcherFor, settings.matcher);
  const abort = (): void => engine.end(abortedBy(messageOf(signal?.reason)));
  const fail = (): void => engine.end(failedWith(recorder.broken.reason));
  if (signal?.aborted) abort();
  signal?.addEventListener("abort", abort);
  recorder.broken.addEventListener("abort", fail);
  settings.controls?.serve((control) => engine.control(control));
  const running = engine.run(async () => {
    const loaded = await host.load(script, header.file);
    const { name, budgetOf } = script.dialect;
    recorder.emit({ type: "script_loaded", meta: script.meta, dialect: name, budgetOf });
    script.warnings?.forEach(context.warn);
    await settings.onLoaded?.();
    host.start(loaded, settings.args);
  });
  return running.finally(() => {
    signal?.removeEventListener("abort", abort);
    recorder.broken.removeEventListener("abort", fail);
  });
}
