import type { JobView } from "../../daemon/api/replies.js";
import type { Task } from "../../daemon/scheduler/work.js";
import { UserError } from "../../guest/support/errors.js";
import type { GlobalOptions } from "../command.js";
import { daemon } from "../connection.js";
import { commandFor } from "../jobs/hints.js";
import { attachment, checkAttachment, converse, endAs, runTask } from "../jobs/task.js";
import { printFields, printJson } from "../output/print.js";
import { projectName } from "../project-name.js";

export interface RunOptions extends GlobalOptions {
  prompt?: string | true;
  command?: string | true;
  interactive?: boolean;
  tty?: boolean;
  sandbox?: string;
  keepRunning?: boolean;
  rm?: boolean;
  detach?: boolean;
  mock?: boolean;
}

export async function run(agent: string, options: RunOptions): Promise<void> {
  const text = checked(options);
  const { interactive, tty, rm, mock } = options;
  const project = await projectName(options);
  const client = daemon();
  const taskOf = (line: string): Task => (options.prompt === undefined ? { script: line } : { prompt: line });
  let { sandbox } = options;
  const start = async (task: Task, after: "stop" | "keep" | "remove"): Promise<JobView> => {
    const job = await client.runAgent(project, agent, { task, sandbox, after, mock });
    sandbox = job.sandbox_id;
    return job;
  };

  if (interactive && (options.prompt !== undefined || !tty)) {
    const send = (line: string): Promise<JobView> => runTask(taskOf(line), () => start(taskOf(line), "keep"));
    return converse(text, send, tty).finally(async () => {
      const action = options.sandbox ? "stop" : "remove";
      if (rm && sandbox) await client.changeSandbox(project, sandbox, { action, force: true });
    });
  }
  const task = { ...taskOf(text ?? ""), ...attachment(interactive, tty) };
  const after = rm ? "remove" : options.keepRunning || interactive ? "keep" : "stop";
  if (options.detach) {
    const job = await start(task, after);
    const logs_command = commandFor(options, "logs", "--run", job.short_id, "--follow");
    if (options.json) return printJson({ ...job, logs_command });
    return printFields({ Run: job.id, Sandbox: job.sandbox_id, Status: job.status, Logs: logs_command });
  }
  const job = await runTask(task, () => start(task, after), options.json ? () => undefined : undefined);
  if (options.json) printJson(await client.inspect(project, { kind: "run", reference: job.id }));
  endAs(job);
}

/** Returns the prompt or the command, if it has been given. */
function checked(options: RunOptions): string | undefined {
  const { prompt, command, interactive, tty, rm, keepRunning, detach } = options;
  if ((prompt === undefined) === (command === undefined)) throw new UserError("give one of --prompt and --command");
  checkAttachment(options);
  if (rm && keepRunning) throw new UserError("--rm cannot be combined with --keep-running");
  if (interactive && detach) throw new UserError("-i cannot be combined with --detach");
  const given = prompt ?? command;
  if (typeof given === "string" && given.trim()) return given;
  if (!interactive || tty) throw new UserError(`--${prompt === undefined ? "command" : "prompt"} needs some text`);
  return undefined;
}
