import { spawn } from "node:child_process";
import { join, resolve } from "node:path";
import type { Readable } from "node:stream";
import type { JournalEvent, RunOptions } from "../guest/journal/events.js";
import { emptyRun, fold, hasEnded } from "../guest/journal/fold.js";
import { runsDirOf } from "../guest/journal/location.js";
import { type Completed, outcomeOf, type Update, updateOf } from "../guest/journal/outcome.js";
import { bundlePath } from "../guest/support/bundle.js";
import type { Json } from "../guest/support/json.js";
import { jsonLines } from "../guest/support/lines.js";
import { currentPaths } from "../guest/support/paths.js";
import { MAX_CONCURRENCY, MAX_DELAY_MS } from "../guest/workflow/limits.js";
import { newRunId, type RunRequest } from "../guest/workflow/request.js";
import { RuntimeWorkflowError, RuntimeWorkflowProtocolError, RuntimeWorkflowTimeoutError } from "./errors.js";

export interface RuntimeWorkflowOptions extends RunOptions {
  /** The script's `args`, passed through JSON. A resume that gives none keeps those of the run that it resumes. */
  args?: unknown;
  /** An earlier run whose finished calls are reused. */
  resumeRunId?: string;
  /** The new run's id. It must be unused. Default: `run_<uuid>`. */
  runId?: string;
  /** A limit on the whole run: SIGTERM, then SIGKILL a second later. Zero or less means none. */
  timeoutMs?: number;
  /** Aborts the run. */
  signal?: AbortSignal;
  /** Called in order for each progress event. If it throws, the run goes on and the error is noted in `stderr`. */
  onUpdate?(event: Update): void;
  stateRoot?: string;
  workspace?: string;
  /** `HOME` for the agents. */
  home?: string;
}

const KILL_GRACE_MS = 1000;
const KEPT_STDERR_LENGTH = 1_000_000;

/** Runs a workflow file. A relative `path` is resolved against the workspace. */
export async function workflowFile<Result = Json>(
  path: string,
  options: RuntimeWorkflowOptions = {},
): Promise<Completed<Result>> {
  return runEngine({ file: resolve(options.workspace ?? currentPaths().workspace, path) }, options);
}

/** Runs a workflow that is given as text. */
export async function workflow<Result = Json>(
  source: string,
  options: RuntimeWorkflowOptions = {},
): Promise<Completed<Result>> {
  return runEngine({ source }, options);
}

function requestOf(script: Pick<RunRequest, "file" | "source">, given: RuntimeWorkflowOptions): RunRequest {
  const { args, resumeRunId, runId, stateRoot, workspace, concurrency, ...rest } = given;
  const { timeoutMs: _timeoutMs, signal: _signal, onUpdate: _onUpdate, home: _home, ...options } = rest;
  const paths = currentPaths();
  const clamped = Math.min(Math.max(Math.trunc(Number(concurrency ?? Number.NaN)), 1), MAX_CONCURRENCY);
  return {
    ...script,
    runId: runId ?? newRunId(),
    args: args as Json | undefined,
    workspace: resolve(workspace ?? paths.workspace),
    stateRoot: resolve(stateRoot ?? paths.stateRoot),
    options: { ...options, concurrency: Number.isNaN(clamped) ? undefined : clamped },
    resume: resumeRunId ? { runId: resumeRunId } : undefined,
  };
}

/** The engine is a child process, so that a caller that blocks cannot stall it and one that dies aborts it. */
async function runEngine<Result>(
  script: Pick<RunRequest, "file" | "source">,
  options: RuntimeWorkflowOptions,
): Promise<Completed<Result>> {
  const request = requestOf(script, options);
  const { runId } = request;
  const input = JSON.stringify(request);
  const child = spawn(process.execPath, [bundlePath("engine.cjs"), "--events"], {
    stdio: ["pipe", "ignore", "pipe", "pipe"],
    env: options.home ? { ...process.env, HOME: options.home } : process.env,
  });
  let stderr = "";
  const note = (text: unknown): void => {
    stderr = `${stderr}${text}`.slice(-KEPT_STDERR_LENGTH);
  };
  const closed = new Promise<string>((done) => {
    child.once("error", (error) => done(error.message));
    child.once("close", (code, signal) => done(signal ?? `exit code ${code}`));
  });
  child.stderr?.setEncoding("utf8").on("data", note);
  child.stdin?.on("error", note).end(input);

  const timers: NodeJS.Timeout[] = [];
  const stop = (): void => {
    child.kill("SIGTERM");
    timers.push(setTimeout(() => child.kill("SIGKILL"), KILL_GRACE_MS));
  };
  let timedOut = false;
  const { timeoutMs = 0, signal } = options;
  const expire = (): void => {
    timedOut = true;
    stop();
  };
  if (timeoutMs > 0) timers.push(setTimeout(expire, Math.min(timeoutMs, MAX_DELAY_MS)));
  if (signal?.aborted) stop();
  signal?.addEventListener("abort", stop);

  const tooLong = `the run did not finish within ${timeoutMs} ms`;
  const run = emptyRun();
  const updates: Update[] = [];
  try {
    for await (const event of jsonLines<JournalEvent>(child.stdio[3] as Readable)) {
      if (timedOut && event.type === "run_ended" && event.status === "aborted")
        event.error = { ...event.error, message: tooLong };
      fold(run, event);
      const update = updateOf(runId, run, event);
      if (!update) continue;
      updates.push(update);
      try {
        options.onUpdate?.(update);
      } catch (error) {
        note(`onUpdate threw: ${error}\n`);
      }
    }
  } catch (error) {
    note(`${error}\n`);
    stop();
  }
  const how = await closed;
  timers.forEach(clearTimeout);
  signal?.removeEventListener("abort", stop);

  if (!hasEnded(run)) {
    if (timedOut) throw new RuntimeWorkflowTimeoutError(tooLong, updates, stderr, runId);
    throw new RuntimeWorkflowProtocolError(
      `the engine of ${runId} ended (${how}) before the run did`,
      updates,
      stderr,
      runId,
    );
  }
  const outcome = outcomeOf(runId, join(runsDirOf(request.stateRoot), runId), run, updates, stderr);
  if (outcome.status !== "completed") throw new RuntimeWorkflowError(outcome);
  return outcome as Completed<Result>;
}
