import type { Command } from "commander";
import type { ExecOptions } from "../actions/exec.js";
import type { LogsOptions } from "../actions/logs.js";
import type { RunOptions } from "../actions/run.js";
import { type GlobalOptions, onRun, wholeNumber } from "../command.js";
import { refuseOption } from "./unsupported.js";

export function addAgentCommands(program: Command): void {
  for (const parent of [program, program.command("agent").description("list the project's agents")]) {
    onRun(parent.command("ls").description("list the project's agents"), "ls", async (options: GlobalOptions) =>
      (await import("../actions/inspect.js")).listAgents(options),
    );
  }
  const run = program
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
  refuseOption(run, "--driver <name>", 'use "up --driver"');
  for (const flag of ["--jupyter", "--jupyter-expose"]) refuseOption(run, flag);
  onRun(run, 'run -it chat --prompt "What is in this folder?"', async (options: RunOptions, agent: string) =>
    (await import("../actions/run.js")).run(agent, options),
  );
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
    async (options: ExecOptions, sandbox: string | undefined, argv: string[]) =>
      (await import("../actions/exec.js")).exec(sandbox, argv, options),
  );
  onRun(
    program
      .command("logs [agent-or-id]")
      .description("print what agents and commands were asked and what they answered, oldest first")
      .option("--agent <name>", "only this agent's")
      .option("--run <id>", "only this run's")
      .option("--sandbox <id>", "only what ran in this sandbox")
      .option("-n, --tail <n>", "the last n lines of each run; -1 is all", wholeNumber(-1))
      .option("--follow", "follow the listed runs to their end")
      .option("-t, --timestamp", "add the time at which each run started"),
    "logs reviewer --follow",
    async (options: LogsOptions, reference?: string) => (await import("../actions/logs.js")).logs(reference, options),
  );
  onRun(
    program
      .command("inspect <kind-or-id> [reference]")
      .description("print a project, an agent, a run, a sandbox or an image as JSON"),
    "inspect agent reviewer",
    async (options: GlobalOptions, kind: string, reference?: string) =>
      (await import("../actions/inspect.js")).inspect(kind, reference, options),
  );
}
