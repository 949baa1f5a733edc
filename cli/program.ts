import { Command } from "commander";
import { version } from "../guest/support/bundle.js";
import { addAgentCommands } from "./commands/agents.js";
import { addCompletionCommands } from "./commands/completion.js";
import { addDaemonCommands } from "./commands/daemon.js";
import { addDoctorCommand } from "./commands/doctor.js";
import { addImageCommands } from "./commands/images.js";
import { addInitCommand } from "./commands/init.js";
import { addProjectCommands } from "./commands/project.js";
import { addSandboxCommands } from "./commands/sandboxes.js";
import { addSchedulerCommands } from "./commands/scheduler.js";
import { addUnsupportedCommands, refuseOption } from "./commands/unsupported.js";
import { addViewCommands } from "./commands/views.js";
import { addWorkerCommand } from "./commands/worker.js";
import { addWorkflowCommands } from "./commands/workflow.js";

const GROUPS = [
  addInitCommand,
  addProjectCommands,
  addAgentCommands,
  addSandboxCommands,
  addImageCommands,
  addSchedulerCommands,
  addWorkflowCommands,
  addViewCommands,
  addWorkerCommand,
  addDaemonCommands,
  addDoctorCommand,
  addCompletionCommands,
  addUnsupportedCommands,
];

/** Declaring every command takes a tenth of a short run, so the two groups that start runs can stand alone. */
const ALONE = new Map([
  ["workflow", [addWorkflowCommands]],
  ["scheduler", [addSchedulerCommands]],
]);

/** Declares the commands that `firstWord` can lead to. What a command needs is imported when it runs, so that each starts quickly. */
export function makeProgram(firstWord: string = ""): Command {
  const program = new Command("agent-compose")
    .description("Run workflows of many coding agents, unattended, without paying twice for a call.")
    .version(version())
    .enablePositionalOptions()
    .showSuggestionAfterError()
    .exitOverride();
  for (const add of ALONE.get(firstWord) ?? GROUPS) add(program);
  addGlobalOptions(program);
  return program;
}

/** They may stand before or after the command. A command's own use of a letter comes first. */
function addGlobalOptions(command: Command): void {
  const short = (letter: string): string =>
    command.options.some((option) => option.short === letter) ? "" : `${letter}, `;
  const lacks = (long: string): boolean => !command.options.some((option) => option.long === long);
  command
    .optionsGroup("Global options:")
    .option(`${short("-f")}--file <path>`, "the compose file (default: agent-compose.yml in this folder)")
    .option(`${short("-p")}--project-name <name>`, "a deployed project, instead of reading a file")
    .option("--json", "print one JSON document, and no progress");
  if (lacks("--host")) {
    command
      .option("--host <url>", "a daemon's TCP listener, instead of this home's daemon")
      .on("option:host", (url: string) => Object.assign(process.env, { AGENT_COMPOSE_HOST: url }));
  }
  if (lacks("--timeout")) refuseOption(command, "--timeout <duration>", "give the scheduler a timeout");
  command.commands.forEach(addGlobalOptions);
}
