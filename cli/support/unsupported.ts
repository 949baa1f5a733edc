import { type Command, Option } from "commander";
import { EXIT, UserError } from "../../guest/support/index.js";

// What other runners of the same files have, and this one refuses by name. docs/unsupported.md lists it all.

const COMMANDS = {
  stats: 'use "docker stats"',
  volume: 'use "docker volume"',
  cache: "the daemon removes what it no longer needs by itself",
  auth: "set AGENT_COMPOSE_AUTH_TOKEN",
};

export function unsupported(what: string, instead?: string): UserError {
  return new UserError(`${what} is not supported by this release${instead ? `: ${instead}` : ""}`, EXIT.unsupported);
}

export function addUnsupportedCommands(program: Command): void {
  for (const [name, instead] of Object.entries(COMMANDS)) {
    program
      .command(`${name} [words...]`, { hidden: true })
      .allowUnknownOption()
      .helpOption(false)
      .action(() => Promise.reject(unsupported(`the command "${name}"`, instead)));
  }
}

export function refuseOption(command: Command, flags: string, instead?: string): Command {
  const option = new Option(flags).hideHelp();
  return command.addOption(option).on(`option:${option.name()}`, () => {
    throw unsupported(`the option ${option.long}`, instead);
  });
}
