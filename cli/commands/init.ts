import { existsSync } from "node:fs";
import { join, resolve } from "node:path";
import type { Command } from "commander";
import { FILE_NAMES, nameFromFolder } from "../../daemon/compose/find.js";
import { composeJsonSchema } from "../../daemon/compose/json-schema.js";
import { shellQuote, UserError } from "../../guest/support/index.js";
import type { GlobalOptions } from "../support/command.js";
import { onRun } from "../support/command.js";
import { print, printJson } from "../support/print.js";
import { scaffold, scaffoldText, shipped } from "../support/scaffold.js";

export function addInitCommand(program: Command): void {
  onRun(
    program
      .command("init [folder]")
      .description("write a small project that runs at once on the mock provider")
      .option("--force", "replace files that are there"),
    "init demo",
    (options: GlobalOptions, folder?: string) => init(folder ?? ".", options),
  );
}

export function init(folder: string, options: GlobalOptions & { force?: boolean }): void {
  const dir = resolve(folder);
  const existing = FILE_NAMES.find((name) => existsSync(join(dir, name)));
  if (existing && !options.force)
    throw new UserError(`${join(dir, existing)} is there already: choose another folder, or replace it with --force`);
  const composeFile = existing ?? "agent-compose.yml";
  const name = JSON.stringify(nameFromFolder(join(dir, composeFile)).slice(0, 128) || "starter");
  const files: Record<string, string> = {
    [composeFile]: shipped("starter/agent-compose.yml").replace("name: starter", `name: ${name}`),
    "workflows/hello.js": shipped("starter/workflows/hello.js"),
    ".agent-compose/workflow.d.ts": shipped("../types/workflow.d.ts"),
    ".agent-compose/compose.schema.json": `${JSON.stringify(composeJsonSchema(), null, 2)}\n`,
  };
  if (!existsSync(join(dir, ".gitignore"))) files[".gitignore"] = ".env\n";
  const done = scaffold(dir, files, options.force);
  const steps = [
    ...(dir === process.cwd() ? [] : [`cd ${shellQuote(folder)}`]),
    "agent-compose up                  # without Docker: agent-compose up --driver local",
    "agent-compose scheduler invoke assistant",
  ];
  if (options.json) printJson(done);
  else print(`${scaffoldText(done)}\n\nNext:\n${steps.map((step) => `  ${step}`).join("\n")}`);
}
