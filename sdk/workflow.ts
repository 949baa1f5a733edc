import { join, resolve } from "node:path";
import type { Readable } from "node:stream";
import * as z from "zod";
import type { Completed, JournalEvent, Update } from "../guest/journal/index.js";
import {
  emptyRun,
  fold,
  hasEnded,
  loadUnmasked,
  outcomeOf,
  refusedOutcome,
  runsDirOf,
  updateOf,
} from "../guest/journal/index.js";
import { spawnEngine } from "../guest/start/index.js";
import type { Json } from "../guest/support/index.js";
import { checkOptions, currentPaths, jsonLines, MAX_DELAY_MS } from "../guest/support/index.js";
import type { RunOptions, RunRequest } from "../guest/workflow/index.js";
import { MAX_CONCURRENCY, newRunId, runOptions } from "../guest/workflow/index.js";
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
  return runInChild({ file: resolve(options.workspace ?? currentPaths().workspace, path) }, options);
}

/** Runs a workflow that is given as text. */
export async function workflow<Result = Json>(
  source: string,
  options: RuntimeWorkflowOptions = {},
): Promise<Completed<Result>> {
  return runInChild({ source }, options);
}

const own = z.strictObject({
  ...runOptions.shape,
  args: z.unknown().optional(),
  resumeRunId: z.string().optional(),
  runId: z.string().optional(),
  timeoutMs: z.custom<number>((value) => typeof value === "number", "must be a number").optional(),
  signal: z.instanceof(AbortSignal, { error: "must be an AbortSignal" }).optional(),
  onUpdate: z.custom((value) => typeof value === "function", "must be a function").optional(),
  stateRoot: z.string().optional(),
  workspace: z.string().optional(),
  home: z.string().optional(),
});

/** Programs for other runners count on a `concurrency` being cut to size. */
function clamped(concurrency: number | undefined): number | undefined {
  if (typeof concurrency !== "number") return concurrency;
  return Math.min(Math.max(Math.trunc(concurrency), 1), MAX_CONCURRENCY) || undefined;
}

function requestOf(script: Pick<RunRequest, "file" | "source">, given: RuntimeWorkflowOptions): RunRequest {
  let checked: z.output<typeof own>;
  try {
    checked = checkOptions(own, { ...given, concurrency: clamped(given.concurrency) });
  } catch (refusal) {
    throw new RuntimeWorkflowError(refusedOutcome(given.runId ?? newRunId(), refusal));
  }
  const { args: _args, resumeRunId, runId, stateRoot, workspace, ...rest } = checked;
  const { timeoutMs: _timeoutMs, signal: _signal, onUpdate: _onUpdate, home: _home, ...options } = rest;
  const paths = currentPaths();

  return {
    ...script,
    runId: runId ?? newRunId(),
    args: given.args as Json | undefined,
    workspace: resolve(workspace ?? paths.workspace),
    stateRoot: resolve(stateRoot ?? paths.stateRoot),
    options,
    resume: resumeRunId ? { runId: resumeRunId } : undefined,
  };
}

/** The engine is a child process, so that a caller that blocks cannot stall it and one that dies aborts it. */
async function runInChild<Result>(
  script: Pick<RunRequest, "file" | "source">,
  options: RuntimeWorkflowOptions,
): Promise<Completed<Result>> {
  const request = requestOf(script, options);
  const { runId } = request;
  const env = options.home ? { ...process.env, HOME: options.home } : process.env;
  const child = spawnEngine({ ...request, sendsEvents: true }, { env });
  let stderr = "";
  const note = (text: unknown): void => {
    stderr = `${stderr}${text}`.slice(-KEPT_STDERR_LENGTH);
  };
  const closed = new Promise<string>((done) => {
    child.once("error", (error) => done(error.message));
    child.once("close", (code, signal) => done(signal ?? `exit code ${code}`));
  });
  child.stderr?.setEncoding("utf8").on("data", note);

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
  const runDir = join(runsDirOf(request.stateRoot), runId);
  const outcome = outcomeOf(runId, runDir, run, updates, stderr);
  if (outcome.status !== "completed") throw new RuntimeWorkflowError(outcome);
  // The caller is a program that decides by the result, and has the secrets anyway.
  return { ...outcome, ...(run.result?.sealed && { result: loadUnmasked(runDir, run.result) }) } as Completed<Result>;
}
