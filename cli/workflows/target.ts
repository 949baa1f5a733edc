import { resolve } from "node:path";
import { dialectOfFile, listWorkflows, stemOf } from "../../guest/dialects/index.js";
import { orBuiltIn } from "../../guest/reviews/index.js";
import { didYouMean, isFile, UserError } from "../../guest/support/index.js";
import type { RunOptions } from "../../guest/workflow/index.js";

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

/** A dialect may choose its exit code by `code`. */
const refusal = (code: string, message: string): UserError => Object.assign(new UserError(message), { code });

async function fileNamed(name: string, dir: string, options: RunOptions): Promise<string> {
  const all = await listWorkflows(dir, options);
  const named = all.filter((one) => one.name === name);
  const [first, second] = named.length > 0 ? named : all.filter(({ file }) => stemOf(file) === name);
  if (first && second?.origin === first.origin)
    throw refusal("WORKFLOW_DUPLICATE_NAME", `two workflows have the name "${name}": ${first.file} and ${second.file}`);
  if (first) return first.file;
  if (isFile(resolve(dir, name))) return resolve(dir, name);
  const hint =
    didYouMean(
      name,
      all.map((one) => one.name),
    ) || " agent-compose workflow list shows those that there are.";
  throw refusal("WORKFLOW_TARGET_NOT_FOUND", `there is no workflow or file "${name}".${hint}`);
}
