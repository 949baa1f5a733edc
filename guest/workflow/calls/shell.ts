import { CallFailure, RunFault } from "../../journal/index.js";
import { type CommandOrder, type CommandOutcome, runOrderedCommand } from "../../process/index.js";
import { MOCK } from "../../providers/index.js";
import { isObject, type Json, shellQuote } from "../../support/index.js";
import type { CallContext, PreparedCall, Visit } from "../call.js";
import type { RunContext } from "../context.js";
import type { CallKind } from "./kind.js";
import { CallOptions } from "./options.js";
import { inWorktree } from "./worktree.js";

const isText = (value: Json): boolean => typeof value === "string";

export const prepareShell: CallKind = (input, run) => {
  const { command } = input;
  const given = new CallOptions("shell", input.options);
  const call = {
    argv: Array.isArray(command) ? command.map(String) : ["bash", "-c", String(command)],
    cwd: given.text("cwd"),
    env: given.read<Record<string, string>>(
      "env",
      "an object of texts",
      (value) => isObject(value) && Object.values(value).every(isText),
    ),
    stdin: given.read<string>("stdin", "text", isText),
    maxOutputBytes: given.count("maxOutputBytes", run.options.maxValueBytes),
    rejectOnFailure: given.read<boolean>("rejectOnFailure", "true or false", (value) => typeof value === "boolean"),
  };
  const order: CommandOrder = {
    ...call,
    timeoutMs: given.duration("timeoutMs") ?? run.options.callTimeoutMs,
    idleTimeoutMs: given.duration("idleTimeoutMs") ?? run.options.idleTimeoutMs,
  };
  const inputs = given.inputs();
  given.reportUnknown(run.warn);
  const prepared: PreparedCall = {
    prompt: Array.isArray(command) ? call.argv.map(shellQuote).join(" ") : String(command),
    content: call,
    details: {},
    writes: "runs a command",
    inputs,
    run: (context) => runShell(order, call.rejectOnFailure, context, run),
  };
  return input.in ? inWorktree(prepared, run.worktrees.named(input.in), order) : prepared;
};

/** An exit code is a result, and is reused like any other. */
async function runShell(
  order: CommandOrder,
  rejects: boolean | undefined,
  context: CallContext,
  run: RunContext,
): Promise<Json> {
  const { visit, facts, signal } = context;
  const travels = visit && run.executor.remote;
  if (!run.options.allowShell && !travels)
    throw new RunFault("not-allowed", "shell() would run a command on this machine: allow that with --allow-shell");
  const { release, ticket, attempt } = await context.begin();
  const dir = context.dir();
  facts.wrote = true;
  facts.looked = true;
  const onWorker = async (way: Visit): Promise<CommandOutcome> => {
    const request = {
      provider: MOCK,
      prompt: "",
      systemPrompt: "",
      permissions: "full",
      cwd: "",
      maxReplyBytes: 0,
    } as const;
    const hooks = { signal, onActivity: context.onActivity, onUsage: context.onUsage };
    const { label } = context.description;
    const done = await way.travel(context, (worktree) =>
      run.executor.run({ ...request, dir, attempt, ticket, label, worktree: { ...worktree, command: order } }, hooks),
    );
    return done.failure ? { failure: { code: "crash", message: done.failure.message } } : JSON.parse(done.text);
  };
  const outcome = await (travels
    ? onWorker(visit)
    : context.cwd().then((cwd) => runOrderedCommand(order, cwd, signal))
  ).finally(() => release());
  if ("failure" in outcome) throw new CallFailure(outcome.failure.code, outcome.failure.message);
  const { exitCode, output } = outcome;
  facts.exitCode = exitCode;
  if (exitCode !== 0 && rejects)
    throw new CallFailure("exit", `the command exited with code ${exitCode}: ${output.slice(-2000).trim()}`);
  return { ...outcome, success: exitCode === 0 };
}
