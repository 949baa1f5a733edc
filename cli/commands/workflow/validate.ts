import type { Command } from "commander";
import { messageOf } from "../../../guest/support/index.js";
import type { CompatFlags } from "../../compat/flags.js";
import { wantsJson } from "../../compat/flags.js";
import { habitsOf } from "../../compat/habits.js";
import { estimateText } from "../../runs/estimate.js";
import type { GlobalOptions } from "../../support/command.js";
import { onRun } from "../../support/command.js";
import { print, printJson, warn } from "../../support/print.js";
import { type ArgsFlags, argsOf } from "../../workflows/args.js";
import { findWorkflow } from "../../workflows/target.js";
import type { Validation } from "../../workflows/validate.js";
import { addReadingOptions, runOptionsOf } from "./flags.js";

export function addValidateCommand(workflow: Command): void {
  onRun(
    addReadingOptions(workflow.command("validate <workflow>"))
      .description("check a workflow without running it")
      .option("--args <json>", "count the lists in these args in a WorkflowSpec's bound"),
    "workflow validate review.js",
    (options: GlobalOptions, file: string) => validate(file, options),
  );
}

export async function validate(given: string, flags: ArgsFlags & CompatFlags): Promise<void> {
  const request = {
    dir: process.cwd(),
    options: await runOptionsOf(flags),
    args: argsOf(flags),
    composeFile: flags.file,
  };
  let dialect: string | undefined;
  let validation: Validation;
  try {
    const target = await findWorkflow(given, request.dir, request.options);
    dialect = target.dialect;
    validation = await (await habitsOf(dialect, flags)).validate(target.file, request);
  } catch (error) {
    if (flags.json) printJson({ valid: false, ok: false, dialect, errors: [messageOf(error)], warnings: [] });
    throw (await habitsOf(dialect, flags)).invalidity(error);
  }
  if (wantsJson(flags)) return printJson(validation);
  const { meta, summary, warnings } = validation;
  warnings.forEach(warn);
  const { validText } = await habitsOf(dialect, flags);
  print(
    validText?.(validation) ??
      `${given} is a valid ${validation.dialect} workflow: ${meta.name}${summary ? `\n${summary}` : ""}`,
  );
  if (validation.estimate) print(estimateText(validation.estimate));
}
