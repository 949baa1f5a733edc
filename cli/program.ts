import { Command, CommanderError } from "commander";
import { codeOf, messageOf, plain, UserError, version } from "../guest/support/index.js";
import { addHeadings, GROUPS } from "./commands/groups.js";
import { translated } from "./compat/names.js";
import { addGroups } from "./support/groups.js";
import { refuseOption } from "./support/unsupported.js";

/** These commands are about agents and sandboxes, and `workflow` has one of each name. */
const ALSO_OF_WORKFLOWS = ["run", "resume", "status", "logs", "stop"];

export async function runProgram(): Promise<void> {
  // A reader that has gone, as `head` does, is no reason to abandon a run that is being paid for.
  for (const stream of [process.stdout, process.stderr]) {
    stream.on("error", (error) => {
      if (codeOf(error) !== "EPIPE" && codeOf(error) !== "EIO") throw error;
    });
  }
  try {
    const words = translated(process.argv.slice(2));
    await (await makeProgram(words)).parseAsync(words, { from: "user" });
  } catch (error) {
    if (error instanceof CommanderError) {
      process.exitCode = error.exitCode === 0 || error.code === "commander.help" ? 0 : 2;
    } else {
      const stack = process.env.AGENT_COMPOSE_DEBUG && error instanceof Error ? error.stack : undefined;
      process.stderr.write(`${plain(stack ?? messageOf(error)).replace(/^(?=\S)/, "error: ")}\n`);
      process.exitCode = error instanceof UserError ? error.exitCode : 1;
    }
    if (process.exitCode === 0 || !ALSO_OF_WORKFLOWS.includes(String(process.argv[2]))) return;
    const meant = await (await import("./commands/misplaced.js")).workflowCommandFor(process.argv.slice(2));
    if (meant) process.stderr.write(`For a workflow and its runs: ${plain(meant)}\n`);
  }
}

export async function makeProgram(words: string[] = []): Promise<Command> {
  const program = new Command("agent-compose")
    .description("Run workflows of many coding agents, unattended, without paying twice for a call.")
    .version(version())
    .enablePositionalOptions()
    .showSuggestionAfterError()
    .exitOverride();
  await addGroups(program, GROUPS, words);
  addHeadings(program);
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
