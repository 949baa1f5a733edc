import type { Command } from "commander";
import type { JobView } from "../../../daemon/api/views.js";
import type { Task } from "../../../daemon/jobs/kinds/task.js";
import { MB, OutputCollector, UserError } from "../../../guest/support/index.js";
import { inProject } from "../../link/client.js";
import { daemon } from "../../link/connection.js";
import { projectName } from "../../link/project-name.js";
import type { GlobalOptions } from "../../support/command.js";
import { onRun } from "../../support/command.js";
import { printJson } from "../../support/print.js";
import { attachment, checkAttachment, converse, endAs, type OnOutput, runTask } from "../jobs/task.js";

export function addExecCommand(program: Command): void {
  onRun(
    program
      .command("exec [sandbox] [program...]")
      .usage("<sandbox> (-- <program> [args...] | --command <text> | --prompt <text>) [options]")
      .description("run a program, a command or one turn in a running sandbox")
      .option("--command <text>", "a bash command")
      .option("--prompt <text>", "one turn of its agent")
      .option("--cwd <path>", "the folder to run in (default: the workspace)")
      .option("-i, --interactive", "pass standard input on")
      .option("-t, --tty", "with -i: a chat, or a terminal for the command")
      .option("--run <id>", "this run's sandbox")
      .option("--mock", "send every agent call to the mock provider"),
    "exec -it 3f2a9c1d7b64 -- bash",
    (options: ExecOptions, sandbox: string | undefined, argv: string[]) => exec(sandbox, argv, options),
  );
}

const MAX_JSON_OUTPUT_BYTES = 16 * MB;

export interface ExecOptions extends GlobalOptions {
  command?: string;
  prompt?: string;
  cwd?: string;
  interactive?: boolean;
  tty?: boolean;
  run?: string;
  mock?: boolean;
}

export async function exec(first: string | undefined, rest: string[], options: ExecOptions): Promise<void> {
  const { command: script, prompt, cwd, interactive, tty, run, mock } = options;
  const argv = run && first !== undefined ? [first, ...rest] : rest;
  if ([argv[0], script, prompt].filter((given) => given?.trim()).length !== 1 || !(first ?? run))
    throw new UserError('give a sandbox, and one of "-- <program>", --command and --prompt');
  if (prompt && cwd) throw new UserError("--cwd does not go with --prompt: an agent works in its workspace");
  checkAttachment(options);
  const project = await projectName(options);
  const client = daemon();
  const sandbox = run
    ? (await client.ask(inProject.jobs[":job"].$get, { param: { project, job: run } })).sandbox_id
    : first;
  if (!sandbox) throw new UserError(run ? `the run ${run} had no sandbox` : "give a sandbox");
  const send = (task: Task, onOutput?: OnOutput): Promise<JobView> =>
    runTask(
      task,
      () =>
        client.ask(inProject.sandboxes[":sandbox"].jobs.$post, { param: { project, sandbox }, json: { task, mock } }),
      onOutput,
    );

  if (prompt && interactive) return converse(prompt, (line) => send({ prompt: line }), tty);
  const task = prompt ? { prompt } : { ...(script ? { script } : { argv }), cwd, ...attachment(interactive, tty) };
  if (!options.json) return endAs(await send(task));
  const output = new OutputCollector(MAX_JSON_OUTPUT_BYTES);
  const job = await send(task, (stream, text) => output.add(stream, text));
  const [command = prompt, ...args] = script ? ["bash", "-lc", script] : argv;
  const { id: exec_id, sandbox_id, exit_code, error } = job;
  const success = job.status === "succeeded";
  printJson({ exec_id, sandbox_id, run_id: run, command, args, cwd, exit_code, success, ...output.result(), error });
  endAs(job);
}
