import * as z from "zod";
import { CallFailure, RunFault } from "../../journal/index.js";
import type { CommandSpec } from "../../process/index.js";
import { shellQuote, withheldKeys } from "../../support/index.js";
import type { CallContext, PreparedCall, Reply } from "../call.js";
import type { RunContext } from "../context.js";
import type { CallKind } from "./kind.js";
import { anyText, countUpTo, decodeOptions, flag, globs, milliseconds, shortText } from "./options.js";
import { inWorktree } from "./worktree.js";

const OPTIONS = {
  cwd: shortText,
  env: z.record(z.string(), z.string()).describe("an object of texts"),
  stdin: anyText,
  rejectOnFailure: flag,
  timeoutMs: milliseconds,
  idleTimeoutMs: milliseconds,
  inputs: globs,
};

export const prepareShell: CallKind = (input, run) => {
  const [{ command }, { options }] = [input, run];
  const {
    timeoutMs = options.callTimeoutMs,
    idleTimeoutMs = options.idleTimeoutMs,
    inputs,
    ...given
  } = decodeOptions("shell", { ...OPTIONS, maxOutputBytes: countUpTo(options.maxValueBytes) }, input.options, run.warn);
  const content = { argv: Array.isArray(command) ? command.map(String) : ["bash", "-c", String(command)], ...given };
  const spec: CommandSpec = { ...content, timeoutMs, idleTimeoutMs, allowEnv: options.allowEnv };
  // A command that names no inputs at all says that it rests on nothing, and that nothing rests on it.
  const standsAlone = inputs?.length === 0;
  const environment = input.in ? run.checkouts.maker.environment : run.code.workspace.source?.environment;
  const prepared: PreparedCall = {
    prompt: Array.isArray(command) ? content.argv.map(shellQuote).join(" ") : String(command),
    content,
    details: {},
    writes: "runs a command",
    inputs,
    environment: standsAlone ? undefined : environment,
    onResult: standsAlone ? undefined : (result) => run.serviceData.note(spec, result),
    run: (context) => runShell(spec, given.rejectOnFailure, context, run),
  };
  return input.in ? inWorktree(prepared, run.worktrees.named(input.in), { ...spec, standsAlone }) : prepared;
};

/** An exit code is a result, and is reused like any other. */
async function runShell(
  command: CommandSpec,
  rejects: boolean | undefined,
  context: CallContext,
  { options, warn }: RunContext,
): Promise<Reply> {
  const {
    workplace,
    description: { label },
  } = context;
  if (!options.allowShell && !workplace.runner.isRemote)
    throw new RunFault("not-allowed", "shell() would run a command on this machine: allow that with --allow-shell");
  const { release, ticket } = await context.begin();
  context.dir();
  workplace.touch("write");
  const outcome = await workplace
    .cwd(context)
    .then((cwd) => workplace.runner.runCommand({ command, cwd, label, ticket }, context))
    .finally(() => release());
  if (outcome.failure) throw new CallFailure(outcome.failure.code, outcome.failure.message);
  const { checkout: _checkout, failure: _failure, ...printed } = outcome;
  const { exitCode, output } = printed;
  const mentions = `${command.argv.join(" ")} ${exitCode === 0 ? "" : output}`;
  for (const name of workplace.runner.isRemote ? [] : Object.keys(withheldKeys(command.allowEnv)))
    if (mentions.includes(name) && !command.env?.[name])
      warn(`commands do not get ${name}: allow that with --allow-env ${name}`);
  if (exitCode === 0 || !rejects) return { value: { ...printed, success: exitCode === 0 }, details: { exitCode } };
  return {
    error: new CallFailure("exit", `the command exited with code ${exitCode}: ${output.slice(-2000).trim()}`),
    details: { exitCode },
  };
}
