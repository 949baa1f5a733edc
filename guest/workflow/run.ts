import { existsSync } from "node:fs";
import { join } from "node:path";
import type { EventBody } from "../journal/events.js";
import type { RunState } from "../journal/fold.js";
import { localExecutor } from "../providers/local-executor.js";
import type { Executor } from "../providers/provider.js";
import { SANDBOX_ENV, SYSTEM_PROMPT_FILE, setting as variable } from "../support/environment.js";
import { messageOf } from "../support/errors.js";
import { Secrets } from "../support/secrets.js";
import { readText } from "../support/text.js";
import { optional } from "../temporal/settings.js";
import type { RunSetting } from "./calls/call.js";
import { type Ending, Engine } from "./engine.js";
import { failureOf } from "./faults.js";
import { resolveOptions } from "./limits.js";
import { openRun } from "./open-run.js";
import { readingsOf } from "./readings.js";
import type { EventListener, Recorder } from "./recorder.js";
import type { RunRequest } from "./request.js";
import { type ResumedRun, readResumed, withInherited } from "./resumed-run.js";
import { Reuse } from "./reuse.js";
import { surroundingsOf } from "./roots.js";
import { checkCallersModels, warnOfUnusedMapKeys, withProviders } from "./routing-checks.js";
import { RunLog } from "./run-log.js";
import { readScript, type Script } from "./script.js";
import { ScriptHost } from "./script-host.js";
import { orBuiltIn } from "./shipped.js";

export interface RunHooks {
  /** Aborts the run. Its reason becomes the run's error. */
  signal?: AbortSignal;
  onEvent?: EventListener;
  executor?: Executor;
  /** The run to resume, if the caller has read it already. */
  resumed?: ResumedRun;
}

/**
 * Runs a workflow in this process, to its end, however that comes out. It rejects only when the request is refused
 * before a run exists, as for an unknown run to resume.
 */
export async function runWorkflow(asked: RunRequest, hooks: RunHooks = {}): Promise<{ run: RunState; runDir: string }> {
  const earlier = asked.resume && (await readResumed(asked.resume, asked.stateRoot, hooks.resumed));
  const whole = earlier ? withInherited(asked, earlier) : asked;
  const request = { ...whole, file: whole.file && !whole.source ? orBuiltIn(whole.file) : whole.file };
  const given = variable(SANDBOX_ENV.mock) ? { ...request.options, mock: true } : request.options;
  // A dialect may have names of its own for providers. The caller's is then checked once the script is read.
  const options = resolveOptions(withProviders(given.dialectOptions ? { ...given, provider: undefined } : given));
  const promptFile = join(request.stateRoot, SYSTEM_PROMPT_FILE);
  const systemPrompt = existsSync(promptFile) ? readText(promptFile, "the system prompt") : "";

  const { recorder, header, source, args, controls } = await openRun(
    { ...request, options: given },
    earlier,
    hooks.onEvent ?? (() => {}),
  );
  const log = new RunLog(recorder);
  const setting: RunSetting = {
    header,
    options,
    systemPrompt,
    stateRoot: request.stateRoot,
    executor: hooks.executor ?? localExecutor,
    redoes: Boolean(request.resume?.redo?.length),
    read: readingsOf(recorder),
    dryRun: recorder.dryRun,
    warn: (message) => log.warnOnce(message),
  };

  let ending: Ending;
  let script: Script | undefined;
  try {
    const from = { ...surroundingsOf(setting, request.file), args };
    script = await readScript({ file: request.file ?? "<workflow>", text: source }, from, options.dialect);
    if (script.options || given.dialectOptions) {
      setting.options = resolveOptions(withProviders(script.options ?? given));
      recorder.secrets = Secrets.in(process.env, setting.options.redactEnv);
    }
    const root = script;
    if (options.executor === "temporal" && !recorder.dryRun) {
      const { TemporalExecutor } = await optional(import("../temporal/executor.js"));
      setting.executor = new TemporalExecutor(setting, recorder.run);
    }
    const { carried } = recorder.run;
    if (carried.some(({ result }) => result?.changes))
      await (await import("./calls/isolation.js")).warnOfLostBranches(carried, setting);
    if (!recorder.dryRun && !setting.executor.remote) await checkCallersModels(source, setting, script.models);
    const host = await ScriptHost.create(setting);
    const engine = new Engine(
      host,
      setting,
      recorder,
      log,
      request.resume && new Reuse(recorder.run.carried, request.resume),
    );
    const abort = (): void => engine.abort(messageOf(hooks.signal?.reason));
    if (hooks.signal?.aborted) abort();
    hooks.signal?.addEventListener("abort", abort);
    if (controls) controls.handle = (control) => engine.control(control);
    ending = await engine.run(async () => {
      const loaded = await host.load(root, request.file);
      recorder.emit({ type: "script_loaded", meta: root.meta, dialect: root.dialect.name });
      root.warnings?.forEach(setting.warn);
      host.start(loaded, args);
    });
    hooks.signal?.removeEventListener("abort", abort);
    if (ending.status === "completed" && !log.isFull) warnOfUnusedMapKeys(recorder.run, setting);
  } catch (error) {
    ending = { status: "failed", error: failureOf(error) };
  }
  await setting.executor.close?.(ending.status);
  const last = lastEvent(recorder, ending);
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
