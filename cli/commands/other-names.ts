import { existsSync, mkdirSync, realpathSync, rmSync, symlinkSync } from "node:fs";
import { homedir } from "node:os";
import { basename, dirname, join, resolve } from "node:path";
import type { Command } from "commander";
import { EXIT, messageOf, shellQuote, UserError } from "../../guest/support/index.js";
import { OTHER_NAMES } from "../compat/names.js";
import { type GlobalOptions, onRun } from "../support/command.js";
import { print, printJson, warn } from "../support/print.js";

interface LinkOptions extends GlobalOptions {
  force?: boolean;
}

export function addOtherNames(program: Command): void {
  onRun(
    program
      .command("link [folder]")
      .description(
        `make ${Object.keys(OTHER_NAMES).join(", ")} run this program (default: in the folder of agent-compose)`,
      )
      .option("--force", "replace programs of those names"),
    "link ~/.local/bin",
    (options: LinkOptions, folder?: string) => link(folder, options),
  );
  // People type these without "workflow", as they do with the other tools.
  const workflow = program.commands.find((command) => command.name() === "workflow");
  const taken = program.commands.flatMap((command) => [command.name(), ...command.aliases()]);
  for (const name of workflow?.commands.map((command) => command.name()).filter((one) => !taken.includes(one)) ?? []) {
    const also = name === "validate" ? "\nTo check a compose file: agent-compose config --quiet" : "";
    program
      .command(`${name} [words...]`, { hidden: true })
      .allowUnknownOption()
      .helpOption(false)
      .action((words: string[]) => {
        const meant = ["agent-compose", "workflow", name, ...words].map(shellQuote).join(" ");
        throw new UserError(`there is no command "${name}". For a workflow or a run: ${meant}${also}`);
      });
  }
}

function link(folder: string | undefined, { force, json }: LinkOptions): void {
  const own = process.argv[1] as string;
  const dir = resolve(folder ?? (basename(own) === "agent-compose" ? dirname(own) : join(homedir(), ".local/bin")));
  const target = realpathSync(own);
  const links = Object.keys(OTHER_NAMES).map((name) => join(dir, name));
  const others = links.filter((path) => existsSync(path) && realpathSync(path) !== target);
  if (others.length > 0 && !force)
    throw new UserError(`${others.join(", ")} would be replaced: add --force, or name another folder`);
  try {
    mkdirSync(dir, { recursive: true });
    for (const path of links) {
      rmSync(path, { force: true });
      symlinkSync(target, path);
    }
  } catch (error) {
    throw new UserError(`cannot make the links in ${dir}: ${messageOf(error)}`, EXIT.failed);
  }
  if (!process.env.PATH?.split(":").some((one) => resolve(one) === dir)) warn(`${dir} is not on the PATH`);
  if (json) printJson({ links });
  else for (const path of links) print(path);
}
