import { resolve } from "node:path";
import { asJavaScript } from "../../guest/isolate/source.js";
import type { RunOptions } from "../../guest/journal/events.js";
import { UserError } from "../../guest/support/errors.js";
import { didYouMean } from "../../guest/support/suggest.js";
import { readText } from "../../guest/support/text.js";
import { detectDialect } from "../../guest/workflow/dialects/detect.js";
import { isFile, orBuiltIn } from "../../guest/workflow/shipped.js";

export interface Target {
  file: string;
  /** Absent for a file that cannot be read or parsed. Whoever reads it next says why. */
  dialect?: string;
}

/** The workflow that a person means by a path, or by a name from `workflow list`. */
export async function findWorkflow(given: string, dir: string, options: RunOptions = {}): Promise<Target> {
  const isPath = /\/|\.([mc]?[jt]s|json)$/i.test(given);
  const file = isPath ? orBuiltIn(resolve(dir, given)) : await fileNamed(given, dir, options);
  return { file, dialect: options.dialect?.toLowerCase() ?? (await dialectOfFile(file)) };
}

/** The code gives it its exit code in an Open Dynamic Workflow project. */
const refusal = (code: string, message: string): UserError => Object.assign(new UserError(message), { code });

async function fileNamed(name: string, dir: string, options: RunOptions): Promise<string> {
  const { listWorkflows, stemOf } = await import("./catalog.js");
  const all = await listWorkflows(dir, options);
  const named = all.filter((one) => one.name === name);
  const [first, second] = named.length > 0 ? named : all.filter(({ file }) => stemOf(file) === name);
  if (first && second?.origin === first.origin)
    throw refusal("VALIDATION_FAILED", `two workflows have the name "${name}": ${first.file} and ${second.file}`);
  if (first) return first.file;
  if (isFile(resolve(dir, name))) return resolve(dir, name);
  const hint =
    didYouMean(
      name,
      all.map((one) => one.name),
    ) || " agent-compose workflow list shows those that there are.";
  throw refusal("WORKFLOW_NOT_FOUND", `there is no workflow or file "${name}".${hint}`);
}

async function dialectOfFile(file: string): Promise<string | undefined> {
  let text = "";
  try {
    text = readText(file, "the workflow file");
    return detectDialect(await asJavaScript({ file, text })).name;
  } catch {
    // Only so that its mistake gets that format's exit code.
    return /^export const meta\b.*^export default\b/ms.test(text) ? "odw" : undefined;
  }
}
