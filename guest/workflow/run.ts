import { existsSync } from "node:fs";
import { join } from "node:path";
import type { Executor } from "../executors/executor.js";
import { localExecutor } from "../executors/local.js";
import { optional } from "../executors/temporal/settings.js";
import type { EventBody } from "../journal/events.js";
import { failureOf } from "../journal/faults.js";
import type { RunState } from "../journal/fold.js";
import { checkOptions } from "../support/check-options.js";
import { SANDBOX_ENV, SYSTEM_PROMPT_FILE, setting } from "../support/environment.js";
import { messageOf } from "../support/errors.js";
import { readText } from "../support/text.js";
import { warnOfUnusedAnswers } from "./calls/rehearsal.js";
import type { Formats, RunContext } from "./context.js";
import { type Ending, Engine } from "./engine.js";
import { equipmentOf } from "./equipment.js";
import { openRun } from "./open-run.js";
import { resolveOptions, runOptions } from "./options.js";
import { refuseEmptyReview, runPasses } from "./passes.js";
import type { EventListener, Recorder } from "./recorder.js";
import type { RunRequest } from "./request.js";
import { type ResumedRun, readResumed, withInherited, withOpenWishes } from "./resume/resumed-run.js";
import { checkCallersModels, checkPrograms, warnOfUnusedMapKeys, withProviders } from "./routing-checks.js";

import { RunLog } from "./run-log.js";
import type { Follower, Script } from "./script/dialect.js";
import { ownFilesOf, surroundingsOf } from "./script/dialect.js";
import { ScriptHost } from "./script/host.js";
import { readingsOf } from "./script/readings.js";
import { checkBranches } from "./snapshots/reconcile.js";

export interface RunHooks {
  /** Aborts the run. Its reason becomes the run's error. */
  signal?: AbortSignal;
  onEvent?: EventListener;
  executor?: Executor;
  /** The run to resume, if the caller has read it already. */
  resumed?: ResumedRun;
}

export interface FinishedRun {
  run: RunState;
  runDir: string;
}

/**
 * Runs a workflow in this process, to its end, however that comes out. It rejects only when the request is refused
 * before a run exists, as for an unknown run to resume.
 */
export async function runWorkflow(asked: RunRequest, formats: Formats, hooks: RunHooks): Promise<FinishedRun> {
  const earlier = asked.resume && (await readResumed(asked.resume, asked.stateRoot, hooks.resumed));
  const whole = earlier ? withInherited(asked, earlier) : asked;
  const resume = earlier && asked.resume && withOpenWishes(asked.resume, earlier.run);
  const request = { ...whole, resume, file: whole.file && !whole.source ? formats.locate(whole.file) : whole.file };
  const rehearses = setting(SANDBOX_ENV.mock) || request.options.answers;
  const given = { ...checkOptions(runOptions, request.options), ...(rehearses && { mock: true }) };
  // A dialect may have names of its own for providers. The caller's is then checked once the script is read.
  const options = resolveOptions(withProviders(given.dialectOptions ? { ...given, provider: undefined } : given));
  const promptFile = join(request.stateRoot, SYSTEM_PROMPT_FILE);
  const systemPrompt = existsSync(promptFile) ? readText(promptFile, "the system prompt") : "";

  let follower: Follower | undefined;
  const onEvent: EventListener = (event, run) => {
    follower?.take(event);
    hooks.onEvent?.(event, run);
  };
  const opened = await openRun(
    { ...request, options: given },
    earlier,
    onEvent,
    (text) =>
      formats.redactedIn(
        { file: request.file ?? "<workflow>", text },
        [given.projectDir ?? [], request.workspace].flat(),
        given,
      ),
    formats.reportFolders,
  );
  const { recorder, header, source, args, controls, watched } = opened;
  const log = new RunLog(recorder);
  const warn = (message: string): void => log.warnOnce(message);
  const context: RunContext = {
    ...equipmentOf(opened, request, warn, () => context),
    header,
    formats,
    asked: given,
    options,
    systemPrompt,
    stateRoot: request.stateRoot,
    executor: hooks.executor ?? localExecutor,
    redoes: Boolean(request.resume?.redo?.length),
    read: readingsOf(recorder),
    dryRun: recorder.dryRun,
    warn,
  };

  const { site } = context.worktrees.surround;
  let ending: Ending;
  let script: Script | undefined;
  try {
    const from = { ...surroundingsOf(context, request.file), args };
    script = await formats.readScript({ file: request.file ?? "<workflow>", text: source }, from, options.dialect);
    if (script.options || given.dialectOptions)
      context.options = resolveOptions(withProviders(script.options ?? given));
    const root = script;
    watched.leftOut.addOwn(ownFilesOf(root, request.file, context));
    await refuseEmptyReview(context);
    if (options.executor === "temporal" && !recorder.dryRun) {
      const { TemporalExecutor } = await optional(import("../executors/temporal/executor.js"));
      context.executor = new TemporalExecutor(
        { ...context, snapshots: watched.repository && watched.snapshots, prefix: site.prefix },
        recorder.run,
      );
    }
    const { carried } = recorder.run;
    if (earlier && !recorder.dryRun) {
      await checkBranches(watched, carried, header.runId, warn);
      site.inherit(carried);
    }
    if (!recorder.dryRun && !context.executor.remote) {
      checkPrograms(script, context);
      await checkCallersModels(source, context, script.models);
    }
    ending = await runPasses(opened, request.resume, context, async (matcher) => {
      context.pass = { workflow: root.meta.name };
      const host = await ScriptHost.create(context);
      const engine = new Engine(host, context, recorder, log, matcher);
      const abort = (): void => engine.abort(messageOf(hooks.signal?.reason));
      if (hooks.signal?.aborted) abort();
      hooks.signal?.addEventListener("abort", abort);
      if (controls) controls.handle = (control) => engine.control(control);
      const running = engine.run(async () => {
        const loaded = await host.load(root, request.file);
        recorder.emit({
          type: "script_loaded",
          meta: root.meta,
          dialect: root.dialect.name,
          budgetOf: root.dialect.budgetOf,
        });
        root.warnings?.forEach(context.warn);
        if (!recorder.dryRun && root.follow) follower ??= await root.follow(recorder.runDir, recorder.run);
        host.start(loaded, args);
      });
      return running.finally(() => hooks.signal?.removeEventListener("abort", abort));
    });
    if (ending.status !== "aborted" && !log.isFull) await warnOfUnusedAnswers(context);
    if (ending.status === "completed" && !log.isFull) warnOfUnusedMapKeys(recorder.run, context);
  } catch (error) {
    ending = { status: "failed", error: failureOf(error) };
  }
  await context.executor.close?.(ending.status);
  if (!recorder.dryRun)
    await Promise.all([site.close(), context.code.close()])
      .then(() => watched.store.tidy())
      .catch((error) => log.isFull || warn(`the run's folder could not be tidied: ${messageOf(error)}`));
  const last = lastEvent(recorder, ending);
  follower?.stop();
  follower = undefined;
  if (script?.leave && !recorder.dryRun) await leaveFiles(script, recorder, last);
  await recorder.end(last, failedEvent);
  controls?.close();
  return { run: recorder.run, runDir: recorder.runDir };
}

type LastEvent = EventBody & { type: "run_ended" };

/** They are made from the journal, so the run has lost nothing if they cannot be written. */
async function leaveFiles(script: Script, recorder: Recorder, last: LastEvent): Promise<void> {
  try {
    await recorder.sync();
    const message = await script.leave?.({ run: recorder.run, runDir: recorder.runDir, last });
    if (message) recorder.emit({ type: "log", message });
  } catch (error) {
    recorder.emit({ type: "log", level: "warn", message: `cannot write the run's reports: ${messageOf(error)}` });
  }
}

function failedEvent(error: unknown): LastEvent {
  return { type: "run_ended", status: "failed", error: failureOf(error) };
}

function lastEvent(recorder: Recorder, { status, value, error }: Ending): LastEvent {
  try {
    return { type: "run_ended", status, error, result: value === undefined ? value : recorder.store(value) };
  } catch (cause) {
    return failedEvent(cause);
  }
}
