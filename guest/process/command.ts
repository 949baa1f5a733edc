import { statSync } from "node:fs";
import { resolve } from "node:path";
import { StringDecoder } from "node:string_decoder";
import { clip, MB, type Output, OutputCollector, withheldKeys } from "../support/index.js";
import { runProcess } from "./runner.js";

/** A command of a script. It is plain data, so that it can be run on another machine. */
export interface CommandSpec {
  argv: string[];
  cwd?: string;
  env?: Record<string, string>;
  /** The keys that it may inherit on the host. */
  allowEnv?: string[];
  stdin?: string;
  maxOutputBytes?: number;
  timeoutMs: number;
  idleTimeoutMs: number;
}

export type CommandOutcome =
  | (Output & { exitCode: number; failure?: undefined })
  | { failure: { code: "crash" | "timeout" | "setup"; message: string } };

export async function runScriptCommand(
  order: CommandSpec,
  workspace: string,
  signal: AbortSignal,
  holdingFile?: string,
): Promise<CommandOutcome> {
  const {
    argv: [command = "", ...args],
    env,
    stdin = "",
    timeoutMs,
    idleTimeoutMs,
  } = order;
  const crash = (message: string): CommandOutcome => ({ failure: { code: "crash", message } });
  const cwd = resolve(workspace, order.cwd ?? ".");
  if (!statSync(cwd, { throwIfNoEntry: false })?.isDirectory()) return crash(`there is no folder ${cwd} to run in`);
  const collector = new OutputCollector(order.maxOutputBytes || MB);
  const decoders = { stdout: new StringDecoder(), stderr: new StringDecoder() };
  const end = await runProcess(
    { command, args, env: { ...withheldKeys(order.allowEnv), ...env }, stdin },
    {
      cwd,
      signal,
      timeoutMs,
      idleTimeoutMs,
      holdingFile,
      onOutput: (stream, chunk) => collector.add(stream, decoders[stream].write(chunk)),
    },
  );
  signal.throwIfAborted();
  if (end.startError) return crash(`"${clip(command, 200)}" could not be started (${end.startError})`);
  if (end.timedOut) return { failure: { code: "timeout", message: `the command ${end.timedOut}, and was stopped` } };
  return { ...collector.result(), exitCode: end.exitCode ?? 1 };
}
