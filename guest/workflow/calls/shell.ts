import { statSync } from "node:fs";
import { resolve } from "node:path";
import { StringDecoder } from "node:string_decoder";
import { CallFailure, RunFault } from "../../journal/faults.js";
import { runProcess } from "../../process/runner.js";
import { isObject, type Json } from "../../support/json.js";
import { OutputCollector } from "../../support/output.js";
import { clip, MB, shellQuote } from "../../support/text.js";
import type { RunContext } from "../context.js";
import type { CallContext, CallKind } from "./call.js";
import { CallOptions } from "./options.js";

interface ShellCall {
  argv: string[];
  cwd?: string;
  env?: Record<string, string>;
  stdin?: string;
  maxOutputBytes?: number;
  rejectOnFailure?: boolean;
}

const isText = (value: Json): boolean => typeof value === "string";

export const prepareShell: CallKind = (input, run) => {
  const { command } = input;
  const given = new CallOptions("shell", input.options);
  const call: ShellCall = {
    argv: Array.isArray(command) ? command.map(String) : ["bash", "-c", String(command)],
    cwd: given.text("cwd"),
    env: given.read("env", "an object of texts", (value) => isObject(value) && Object.values(value).every(isText)),
    stdin: given.read("stdin", "text", isText),
    maxOutputBytes: given.count("maxOutputBytes", run.options.maxValueBytes),
    rejectOnFailure: given.read("rejectOnFailure", "true or false", (value) => typeof value === "boolean"),
  };
  const timeoutMs = given.duration("timeoutMs") ?? run.options.callTimeoutMs;
  const idleTimeoutMs = given.duration("idleTimeoutMs") ?? run.options.idleTimeoutMs;
  given.reportUnknown(run.warn);
  return {
    prompt: Array.isArray(command) ? call.argv.map(shellQuote).join(" ") : String(command),
    content: { ...call },
    details: {},
    writes: "runs a command",
    run: (context) => runShell(call, { timeoutMs, idleTimeoutMs }, context, run),
  };
};

/** An exit code is a result, and is reused like any other. */
async function runShell(
  call: ShellCall,
  limits: { timeoutMs: number; idleTimeoutMs: number },
  context: CallContext,
  { options, header }: RunContext,
): Promise<Json> {
  if (!options.allowShell) {
    throw new RunFault("not-allowed", "shell() would run a command on this machine: allow that with --allow-shell");
  }
  const [command = "", ...args] = call.argv;
  const cwd = resolve(header.workspace, call.cwd ?? ".");
  if (!statSync(cwd, { throwIfNoEntry: false })?.isDirectory()) {
    throw new CallFailure("crash", `there is no folder ${cwd} to run in`);
  }

  const collector = new OutputCollector(call.maxOutputBytes || MB);
  const decoders = { stdout: new StringDecoder(), stderr: new StringDecoder() };

  const { release } = await context.begin();
  context.dir();
  context.facts.wrote = true;
  const end = await runProcess(
    { command, args, env: call.env, stdin: call.stdin ?? "" },
    {
      cwd,
      signal: context.signal,
      ...limits,
      onOutput: (stream, chunk) => collector.add(stream, decoders[stream].write(chunk)),
    },
  ).finally(release);

  context.signal.throwIfAborted();
  if (end.startError)
    throw new CallFailure("crash", `"${clip(command, 200)}" could not be started (${end.startError})`);
  if (end.timedOut) throw new CallFailure("timeout", `the command ${end.timedOut}, and was stopped`);
  const exitCode = end.exitCode ?? 1;
  const output = collector.result();
  if (exitCode !== 0 && call.rejectOnFailure) {
    throw new CallFailure("exit", `the command exited with code ${exitCode}: ${output.output.slice(-2000).trim()}`);
  }
  return { ...output, exitCode, success: exitCode === 0 };
}
