import { resolve } from "node:path";
import { readText } from "../../guest/support/text.js";
import { readWithCompanions } from "../../guest/workflow/companions.js";
import { readScript } from "../../guest/workflow/script.js";
import type { GlobalOptions } from "../command.js";
import { print, printJson } from "../output/print.js";

export async function validate(given: string, options: GlobalOptions & { dialect?: string }): Promise<void> {
  const file = resolve(given);
  const { meta, dialect } = await readScript({ file, text: readText(file, "the workflow file") }, options.dialect);
  await readWithCompanions(file, process.cwd(), options.dialect); // Checks the children that it names.
  if (options.json) printJson({ valid: true, file, dialect: dialect.name, meta });
  else print(`${given} is a valid ${dialect.name} workflow: ${meta.name}`);
}
