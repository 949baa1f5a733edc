import { messageOf, UserError } from "../../guest/support/errors.js";
import type { GlobalOptions } from "../command.js";
import type { OdwFlags } from "../commands/odw-options.js";
import { runOptionsOf } from "../commands/run-options.js";
import { isOdw, odwManners } from "../odw/wanted.js";
import { print, printJson, warn } from "../output/print.js";
import { type ArgsFlags, argsOf } from "../workflows/args.js";
import { findWorkflow } from "../workflows/target.js";
import { type Validation, validateWorkflow } from "../workflows/validate.js";

export async function validate(given: string, flags: GlobalOptions & ArgsFlags & OdwFlags): Promise<void> {
  const request = { dir: process.cwd(), options: runOptionsOf(flags), args: argsOf(flags), composeFile: flags.file };
  let dialect: string | undefined;
  let validation: Validation;
  try {
    const target = await findWorkflow(given, request.dir, request.options);
    dialect = target.dialect;
    validation = isOdw(dialect, flags)
      ? await (await odwManners()).checked(target.file, request.dir, request.options)
      : await validateWorkflow(target.file, request);
  } catch (error) {
    if (flags.json) printJson({ valid: false, ok: false, dialect, errors: [messageOf(error)], warnings: [] });
    if (isOdw(dialect, flags)) throw (await odwManners()).refusalOf(error, flags);
    // These two systems end with 1.
    throw dialect === "spec" || dialect === "cwf" ? new UserError(messageOf(error), 1) : error;
  }
  if (flags.json || (flags.report ?? "pretty") !== "pretty") return printJson(validation);
  const { meta, summary, warnings } = validation;
  warnings.forEach(warn);
  print(`${given} is a valid ${validation.dialect} workflow: ${meta.name}${summary ? `\n${summary}` : ""}`);
}
