import { existsSync } from "node:fs";
import { basename, dirname, resolve } from "node:path";
import { providerNamed } from "../../guest/providers/index.js";
import { UserError } from "../../guest/support/index.js";

export const FILE_NAMES = ["agent-compose.yml", "agent-compose.yaml"];

export function findComposeFile(given: string | undefined, dir: string = process.cwd()): string {
  if (given !== undefined) return resolve(dir, given);
  const [file, another] = FILE_NAMES.filter((name) => existsSync(resolve(dir, name)));
  if (another) throw new UserError(`both ${file} and ${another} are in ${dir}: remove one, or choose with -f`);
  if (!file) throw new UserError(`there is no agent-compose.yml in ${dir}: go to its folder, or name it with -f`);
  return resolve(dir, file);
}

/** The name of a project whose file gives none. */
export function nameFromFolder(file: string): string {
  return basename(dirname(file))
    .toLowerCase()
    .replace(/[^a-z0-9_-]/g, "")
    .replace(/^[_-]+/, "");
}

/** Returns a sentence for somebody who has taken `-p` for the provider, which it is only in `workflow` commands. */
export const notAProvider = (name: string): string =>
  providerNamed(name)
    ? ` Here -p names a project. To use ${name}, write "provider: ${name}" under the agent in the compose file.`
    : "";
