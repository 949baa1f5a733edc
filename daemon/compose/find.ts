import { existsSync } from "node:fs";
import { basename, dirname, resolve } from "node:path";
import { UserError } from "../../guest/support/errors.js";

export const FILE_NAMES = ["agent-compose.yml", "agent-compose.yaml"];

export function findComposeFile(given: string | undefined): string {
  if (given !== undefined) return resolve(given);
  const [file, another] = FILE_NAMES.filter((name) => existsSync(name));
  if (another)
    throw new UserError(`both ${file} and ${another} are in ${process.cwd()}: remove one, or choose with -f`);
  if (!file)
    throw new UserError(`there is no agent-compose.yml in ${process.cwd()}: go to its folder, or name it with -f`);
  return resolve(file);
}

/** The name of a project whose file gives none. */
export function nameFromFolder(file: string): string {
  return basename(dirname(file))
    .toLowerCase()
    .replace(/[^a-z0-9_-]/g, "")
    .replace(/^[_-]+/, "");
}
