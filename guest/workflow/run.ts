import { readdir } from "node:fs/promises";
import { namesText } from "../code/index.js";
import type { Executor } from "../executors/executor.js";
import { optional } from "../executors/temporal/settings.js";
import type { ControlServer } from "../journal/control.js";
import type { Verdict } from "../journal/index.js";
import { type EventBody, RunFault, type RunState, verdictOf } from "../journal/index.js";
import { isBuiltIn, messageOf, UserError } from "../support/index.js";
import type { Formats, OpenRun, RunBase } from "./context.js";
import { type Ending, failedWith, type LauncherFactory } from "./engine.js";
import { currentHost } from "./hosts/current-host.js";
import type { RunHost } from "./hosts/run-host.js";
import { CallLauncher } from "./launcher.js";
import { loadScript, openRun } from "./open-run.js";
import { contextOf, matcherFor, resumeMatcherFor, runPass } from "./pass.js";
import type { EventListener } from "./recorder.js";
import { Reports } from "./reports.js";
import type { RunRequest } from "./request.js";
import { recordsOf } from "./resume/records.js";
import { type ResumedRun, readResumed, refuseIfLive } from "./resume/resumed-run.js";
import { checkCallersModels, checkPrograms, warnOfUnusedMapKeys } from "./routing-checks.js";
import { inNewRunFolder } from "./run-folder.js";
import { type RunInputs, readInputs } from "./run-inputs.js";
import { restoreBranches, WRITING_RESTORER } from "./snapshots/restore.js";

const MAX_PASSES = 4;

export interface RunHooks {
  /** Aborts the run. Its reason becomes the run's error. */
  signal?: AbortSignal;
  onEvent?: EventListener;
  /** By default, the environment decides. */
  host?: RunHost;
  /** The run to resume, if the caller has read it already. */
  resumed?: ResumedRun;
}

export interface FinishedRun {
  run: RunState;
  runDir: string;
}

type JudgedEnding = Ending & { verdict?: Verdict };

/**
 * Runs a workflow in this process, to its end, however that comes out. It rejects only when the request is refused
 * before a run exists, as for an unknown run to resume.
 */
export async function runWorkflow(request: RunRequest, formats: Formats, hooks: RunHooks): Promise<FinishedRun> {
  const { host = currentHost(), signal } = hooks;
  const earlier = request.resume && (await readResumed(request.resume, request.stateRoot, hooks.resumed));
  if (request.resume && earlier) refuseIfLive(request.resume, earlier);
  const inputs = await readInputs(request, earlier, formats, host);
  const [reports, watcher] = [new Reports(), host.watch()];
  const onEvent: EventListener = (event, run) => {
    watcher.take(run);
    reports.take(event);
    hooks.onEvent?.(event, run);
  };
  const [opened, controls] = await inNewRunFolder(inputs, async (folder) => {
    const run = await openRun(inputs, folder, WRITING_RESTORER, onEvent);
    host.announce(folder.dir);
    return run;
  });

  let run: RunBase | undefined;
  let ending: JudgedEnding;
  try {
    run = await loadScript(opened, inputs, executorOf);
    await checkBeforePaying(run, inputs);
    ending = await runPasses(run, inputs, reports, controls, signal);
    await warnOfUnusedSettings(run, ending);
  } catch (error) {
    ending = failedWith(error);
  }
  await run?.executor.close(ending.status);
  await tidy(opened);
  const { recorder } = opened;
  const last = lastEventOf(opened, ending);
  await reports.finish(run?.script, recorder, last);
  await recorder.end(last);
  controls.close();
  await watcher.close();
  return { run: recorder.run, runDir: recorder.runDir };
}

async function executorOf(run: OpenRun): Promise<Executor> {
  if (run.options.executor !== "temporal") return run.host.executor;
  const { TemporalExecutor } = await optional(import("../executors/temporal/executor.js"));
  const { repository, snapshots } = run.code.workspace;
  return new TemporalExecutor(
    { ...run, snapshots: repository && snapshots, prefix: run.checkouts.maker.prefix },
    run.recorder.run,
  );
}

async function checkBeforePaying(run: RunBase, { source, earlier }: RunInputs): Promise<void> {
  const { header, code, recorder, script } = run;
  // A review of no files would report no findings.
  const isReview = isBuiltIn(header.file ?? "") && code.workspace.isDisposable;
  if (isReview && (await readdir(header.workspace)).every((name) => name === ".git"))
    throw new UserError("there is nothing to review: the sandbox's workspace is empty. Give the agent a workspace");
  if (earlier) {
    await restoreBranches(code.workspace, recorder.run.carried, header.runId, run.warn);
    run.checkouts.inherit(recorder.run.carried);
  }
  checkPrograms(script, run);
  await checkCallersModels(source, run, script.models);
}

const launcherFor: LauncherFactory = (context, end) => new CallLauncher(context, (fault) => end(failedWith(fault)));

/**
 * Runs the script, judges it, and commits its state if it has passed. Where another run has changed what it read, the
 * run resumes itself, so all that does not depend on that state is reused.
 */
async function runPasses(
  run: RunBase,
  inputs: RunInputs,
  reports: Reports,
  controls: ControlServer,
  signal: AbortSignal | undefined,
): Promise<JudgedEnding> {
  const { recorder, options } = run;
  const onLoaded = (): Promise<void> => reports.follow(run.script, recorder);
  for (let count = 1; ; count++) {
    const context = contextOf(run);
    const matcher = count === 1 ? resumeMatcherFor(run, inputs) : matcherFor(run);
    const ending = await runPass(context, {
      args: inputs.request.args,
      launcherFor,
      matcher,
      signal,
      controls,
      onLoaded,
    });
    const verdict = ending.status === "completed" ? verdictOf(recorder.run, options.allowFailures) : undefined;
    const changed = verdict?.passed && !options.mock ? await context.memory.commit() : [];
    if (changed.length === 0) return { ...ending, verdict };
    const what = `another run has changed the state ${namesText(changed)}`;
    if (count === MAX_PASSES)
      throw new RunFault("state", `${what} ${MAX_PASSES} times while this one ran, so nothing was written: resume it`);
    recorder.emit({
      type: "log",
      level: "warn",
      message: `${what} since this one read it, so the script starts again from there`,
    });
    const records = recordsOf(recorder.run);
    recorder.emitTogether([
      { type: "script_restarted" },
      ...records.map((record): EventBody => ({ type: "call_carried", record })),
    ]);
  }
}

async function warnOfUnusedSettings(run: RunBase, { status }: Ending): Promise<void> {
  if (status !== "aborted" && !run.log.isFull) (await run.answerSheet())?.complaints().forEach(run.warn);
  if (status === "completed" && !run.log.isFull) warnOfUnusedMapKeys(run.recorder.run, run);
}

async function tidy({ checkouts, code, log, warn }: OpenRun): Promise<void> {
  try {
    await Promise.all([checkouts.close(), code.close()]);
    code.workspace.store.tidy();
  } catch (error) {
    if (!log.isFull) warn(`the run's folder could not be tidied: ${messageOf(error)}`);
  }
}

function lastEventOf({ recorder }: OpenRun, { value, ...ending }: JudgedEnding): EventBody & { type: "run_ended" } {
  try {
    return { type: "run_ended", ...ending, result: value === undefined ? value : recorder.store(value) };
  } catch (error) {
    return { type: "run_ended", ...failedWith(error) };
  }
}
