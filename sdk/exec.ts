import { spawn } from "node:child_process";
import { once } from "node:events";
import { resolve } from "node:path";
import { endTree } from "../guest/process/index.js";
import { currentPaths, MAX_DELAY_MS, MB, OutputCollector } from "../guest/support/index.js";

export interface RuntimeCommandOptions {
  /** From the workspace. */
  cwd?: string;
  /** Laid over this process's own. */
  env?: Record<string, string | undefined>;
  /** When it has passed, the command and all that it started are killed, and the call rejects. */
  timeoutMs?: number;
  /** How much of the head of each output is kept. Default: 1 MB. */
  maxOutputBytes?: number;
  /** Also writes the output to this process's own streams. Default: true. */
  streamOutput?: boolean;
  /** An older name for `streamOutput`. */
  forwardOutput?: boolean;
  /** Rejects with a `CommandError` unless the exit code is 0. */
  rejectOnFailure?: boolean;
}

export interface RuntimeCommandResult {
  stdout: string;
  stderr: string;
  /** Both, in the order in which they came. */
  output: string;
  exitCode: number;
  success: boolean;
  stdoutTruncated: boolean;
  stderrTruncated: boolean;
  outputTruncated: boolean;
}

export class CommandError extends Error {
  override readonly name: string = "CommandError";

  constructor(
    readonly command: string,
    readonly args: string[],
    readonly result: RuntimeCommandResult,
  ) {
    super(`${command} exited with code ${result.exitCode}`);
  }
}

const KILL_GRACE_MS = 1000;

/** Runs a program, with no shell. */
export async function exec(
  command: string,
  args: string[] = [],
  options: RuntimeCommandOptions = {},
): Promise<RuntimeCommandResult> {
  const { timeoutMs = 0, maxOutputBytes = MB, streamOutput = options.forwardOutput ?? true } = options;
  const child = spawn(command, args, {
    cwd: resolve(currentPaths().workspace, options.cwd ?? "."),
    env: { ...process.env, ...options.env },
    stdio: ["ignore", "pipe", "pipe"],
    // A group of its own can be killed whole. Without a timeout it stays in ours, and so gets our Ctrl-C.
    detached: timeoutMs > 0,
  });
  const collector = new OutputCollector(maxOutputBytes);
  for (const stream of ["stdout", "stderr"] as const) {
    child[stream].setEncoding("utf8").on("data", (text: string) => {
      collector.add(stream, text);
      if (streamOutput) process[stream].write(text);
    });
  }
  let killing: Promise<unknown> | undefined;
  const expire = (): void => {
    killing = endTree(Number(child.pid), KILL_GRACE_MS).then(() => [child.stdout.destroy(), child.stderr.destroy()]);
  };
  const timer = timeoutMs > 0 ? setTimeout(expire, Math.min(timeoutMs, MAX_DELAY_MS)) : undefined;
  const [code] = await once(child, "close").finally(() => clearTimeout(timer));
  if (await killing) throw new Error(`${command} did not finish within ${timeoutMs} ms, and was stopped`);

  const whole = { stdoutTruncated: false, stderrTruncated: false, outputTruncated: false };
  const result = { ...whole, ...collector.result(), exitCode: code ?? 1, success: code === 0 };
  if (options.rejectOnFailure && !result.success) throw new CommandError(command, args, result);
  return result;
}

/** Runs a script in a login shell. */
export function shell(script: string, options: RuntimeCommandOptions = {}): Promise<RuntimeCommandResult> {
  // Its profile sets PATH afresh, which would lose ours.
  const env = { ...options.env, AGENT_COMPOSE_PATH: options.env?.PATH ?? process.env.PATH };
  return exec("bash", ["-lc", `PATH="$AGENT_COMPOSE_PATH:$PATH"; ${script}`], { ...options, env });
}
