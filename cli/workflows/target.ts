import { resolve } from "node:path";
import { asJavaScript } from "../../guest/isolate/source.js";
import { readText } from "../../guest/support/text.js";
import { detectDialect } from "../../guest/workflow/dialects/detect.js";

export interface Target {
  file: string;
  /** Absent for a file that cannot be read or parsed. Whoever reads it next says why. */
  dialect?: string;
}

/** The workflow that a person means by a path. */
export async function findWorkflow(given: string, dir: string, chosenDialect?: string): Promise<Target> {
  const file = resolve(dir, given);
  return { file, dialect: chosenDialect?.toLowerCase() ?? (await dialectOfFile(file)) };
}

export async function dialectOfFile(file: string): Promise<string | undefined> {
  try {
    return detectDialect(await asJavaScript({ file, text: readText(file, "the workflow file") })).name;
  } catch {
    return undefined;
  }
}
