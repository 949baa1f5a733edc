import type { GlobalOptions } from "../command.js";
import { runOptionsOf } from "../commands/run-options.js";
import { print, printJson, warn } from "../output/print.js";
import { argsOf } from "../workflows/args.js";
import { validateWorkflow } from "../workflows/validate.js";

export async function validate(given: string, flags: GlobalOptions & { args?: string }): Promise<void> {
  const request = { dir: process.cwd(), options: runOptionsOf(flags), args: argsOf(flags), composeFile: flags.file };
  const validation = await validateWorkflow(given, request);
  if (flags.json) return printJson(validation);
  const { dialect, meta, summary, warnings } = validation;
  warnings.forEach(warn);
  print(`${given} is a valid ${dialect} workflow: ${meta.name}${summary ? `\n${summary}` : ""}`);
}
