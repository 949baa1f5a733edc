import type { JobView } from "../../daemon/api/replies.js";
import type { Task } from "../../daemon/scheduler/work.js";
import { UserError } from "../../guest/support/errors.js";
import { OutputCollector } from "../../guest/support/output.js";
import { MB } from "../../guest/support/text.js";
import type { GlobalOptions } from "../command.js";
import { daemon } from "../connection.js";
import { attachment, checkAttachment, converse, endAs, type OnOutput, runTask } from "../jobs/task.js";
import { printJson } from "../output/print.js";
import { projectName } from "../project-name.js";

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
  const sandbox = run ? (await client.inspect<JobView>(project, { kind: "run", reference: run })).sandbox_id : first;
  if (!sandbox) throw new UserError(run ? `the run ${run} had no sandbox` : "give a sandbox");
  const send = (task: Task, onOutput?: OnOutput): Promise<JobView> =>
    runTask(task, () => client.exec(project, sandbox, { task, mock }), onOutput);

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
