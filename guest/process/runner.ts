import { once } from "node:events";
import { statSync } from "node:fs";
import { codeOf } from "../support/errors.js";
import { endTree, signalGroups } from "./tree.js";
import { spawnWatched } from "./watcher.js";

export interface Launch {
  command: string;
  args: string[];
  /** Laid over this process's own environment. A variable that is `undefined` here is left out. */
  env?: Record<string, string | undefined>;
  stdin: string;
  /** The user and group to run as. */
  uid?: number;
}

export interface ProcessOptions {
  cwd: string;
  signal: AbortSignal;
  timeoutMs?: number;
  /** The longest that it may print nothing. */
  idleTimeoutMs?: number;
  /** While this file keeps being touched, the daemon is away, and silence does not count. */
  holdingFile?: string;
  /** If this throws, the process is ended and `runProcess` rejects with that error. */
  onOutput(stream: "stdout" | "stderr", chunk: Buffer): void;
}

export interface ProcessEnd {
  exitCode?: number;
  signal?: string;
  /** The system's code, when the program could not be started. */
  startError?: string;
  /** Says which limit ended it. */
  timedOut?: string;
}

// Less than the second that the SDK gives an engine, so that the engine can still write its last line.
const GRACE_MS = 500;
// A process that has left the group can hold the pipes open for ever.
const DRAIN_MS = 1000;

/** The one place that starts a call's process. Nothing of its group is alive when this settles. */
export async function runProcess(launch: Launch, options: ProcessOptions): Promise<ProcessEnd> {
  options.signal.throwIfAborted();
  const started = await start(launch, options.cwd).catch((error) => codeOf(error) ?? "unknown");
  if (typeof started === "string") return { startError: started };
  const { child, unwatch } = started;
  const pid = child.pid as number;

  child.stdin.on("error", () => child.stdin.destroy()).end(launch.stdin); // It need not read all of it.

  const closed = new Promise((resolve) => child.once("close", resolve));
  const exited = new Promise((resolve) => child.once("exit", resolve));
  let ending: Promise<void> | undefined;
  let timedOut: string | undefined;
  let outputError: unknown;
  const end = (): void => {
    ending ??= endTree(pid, GRACE_MS);
  };
  const deadlines = startDeadlines(options, (why) => {
    timedOut ??= why;
    end();
  });
  options.signal.addEventListener("abort", end);
  if (options.signal.aborted) end();
  let lastOutputAt = 0;
  for (const stream of ["stdout", "stderr"] as const) {
    child[stream].on("data", (chunk: Buffer) => {
      deadlines.sawOutput();
      lastOutputAt = Date.now();
      try {
        if (!outputError) options.onOutput(stream, chunk);
      } catch (error) {
        outputError = error;
        end();
      }
    });
  }

  await exited;
  deadlines.clear();
  options.signal.removeEventListener("abort", end);
  await ending;
  signalGroups([pid], "SIGKILL");
  unwatch();
  const exitedAt = Date.now();
  const drain = setInterval(() => {
    if (Date.now() - lastOutputAt < DRAIN_MS && Date.now() - exitedAt < 5 * DRAIN_MS) return;
    // After the next poll, in case this process was too busy to read what is waiting.
    setImmediate(() => [child.stdin, child.stdout, child.stderr].map((stream) => stream.destroy()));
  }, DRAIN_MS);
  await closed;
  clearInterval(drain);
  if (outputError) throw outputError;
  return { exitCode: child.exitCode ?? undefined, signal: child.signalCode ?? undefined, timedOut };
}

/** Not execa: it costs so much for each launch that 1,000 calls would miss their goal in `bench/engine.mjs`. */
async function start({ command, args, env, uid }: Launch, cwd: string): Promise<ReturnType<typeof spawnWatched>> {
  const started = spawnWatched(command, args, { cwd, env: { ...process.env, ...env }, uid, gid: uid });
  if (started.child.pid === undefined) await once(started.child, "spawn"); // It rejects with the reason.
  return started;
}

function startDeadlines(
  { timeoutMs, idleTimeoutMs, holdingFile }: ProcessOptions,
  expire: (why: string) => void,
): { sawOutput(): void; clear(): void } {
  let outputs = 0;
  const total = timeoutMs ? setTimeout(expire, timeoutMs, `did not finish within ${timeoutMs} ms`) : undefined;
  const onIdle = (limitMs: number): void => {
    const before = outputs;
    // Timers run before input is read, so output may be waiting.
    setImmediate(() => {
      if (cleared || outputs !== before) return;
      if (daemonWasAway(holdingFile, limitMs)) idle?.refresh();
      else expire(`printed nothing for ${limitMs} ms`);
    });
  };
  const idle = idleTimeoutMs ? setTimeout(onIdle, idleTimeoutMs, idleTimeoutMs) : undefined;
  let cleared = false;
  return {
    sawOutput() {
      outputs++;
      if (!cleared) idle?.refresh();
    },
    clear() {
      cleared = true;
      clearTimeout(total);
      clearTimeout(idle);
    },
  };
}

/** An agent whose model request is being held is silent through no fault of its own. */
function daemonWasAway(file: string | undefined, withinMs: number): boolean {
  const heldAt = file ? statSync(file, { throwIfNoEntry: false })?.mtimeMs : undefined;
  return heldAt !== undefined && Date.now() - heldAt < withinMs;
}
