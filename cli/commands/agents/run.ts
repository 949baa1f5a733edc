import type { Command } from "commander";
import type { JobView } from "../../../daemon/api/views.js";
import type { Task } from "../../../daemon/jobs/kinds/task.js";
import { UserError } from "../../../guest/support/index.js";
import { inProject } from "../../link/client.js";
import { daemon } from "../../link/connection.js";
import { projectName } from "../../link/project-name.js";
import type { GlobalOptions } from "../../support/command.js";
import { onRun } from "../../support/command.js";
import { commandFor } from "../../support/hints.js";
import { printFields, printJson } from "../../support/print.js";
import { refuseOption } from "../../support/unsupported.js";
import { attachment, checkAttachment, converse, endAs, runTask } from "../jobs/task.js";

export function addRunCommand(program: Command): void {
  const command = program
    .command("run <agent>")
    .description("give an agent one prompt, or run one command, in a new sandbox; Ctrl-C stops it")
    .option("--prompt [text]", "one turn of the agent")
    .option("--command [text]", "a bash command")
    .option("-i, --interactive", "read more prompts or commands, one a line, until /exit; the sandbox stays up")
    .option("-t, --tty", "with -i: a chat, or a terminal for the command")
    .option("--sandbox <id>", "work in this sandbox again, and continue its conversation")
    .option("--keep-running", "leave the sandbox running")
    .option("--rm", "delete the new sandbox afterwards")
    .option("-d, --detach", "print the run's id, and do not wait")
    .option("--mock", "send every agent call to the mock provider");
  refuseOption(command, "--driver <name>", 'use "up --driver"');
  for (const flag of ["--jupyter", "--jupyter-expose"]) refuseOption(command, flag);
  onRun(command, 'run -it chat --prompt "What is in this folder?"', (options: AgentRunFlags, agent: string) =>
    run(agent, options),
  );
}

export interface AgentRunFlags extends GlobalOptions {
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

export async function run(agent: string, options: AgentRunFlags): Promise<void> {
  const text = checked(options);
  const { interactive, tty, rm, mock } = options;
  const project = await projectName(options);
  const client = daemon();
  const taskOf = (line: string): Task => (options.prompt === undefined ? { script: line } : { prompt: line });
  let { sandbox } = options;
  const start = async (task: Task, after: "stop" | "keep" | "remove"): Promise<JobView> => {
    const job = await client.ask(inProject.agents[":agent"].jobs.$post, {
      param: { project, agent },
      json: { task, sandbox, after, mock },
    });
    sandbox = job.sandbox_id;
    return job;
  };

  if (interactive && (options.prompt !== undefined || !tty)) {
    const send = (line: string): Promise<JobView> => runTask(taskOf(line), () => start(taskOf(line), "keep"));
    return converse(text, send, tty).finally(async () => {
      const action = options.sandbox ? "stop" : "remove";
      if (rm && sandbox)
        await client.ask(inProject.sandboxes[":sandbox"].$post, {
          param: { project, sandbox },
          json: { action, force: true },
        });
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
  if (options.json)
    printJson(
      await client.ask(inProject.inspection.$get, { param: { project }, query: { kind: "run", reference: job.id } }),
    );
  endAs(job);
}

/** Returns the prompt or the command, if it has been given. */
function checked(options: AgentRunFlags): string | undefined {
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
