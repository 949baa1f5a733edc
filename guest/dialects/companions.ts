import { join } from "node:path";
import { orBuiltIn } from "../reviews/built-in.js";
import { isBuiltIn } from "../support/bundle.js";
import { UserError } from "../support/errors.js";
import { filesBelow } from "../support/files.js";
import { MB, readText } from "../support/text.js";
import type { RunOptions } from "../workflow/options.js";
import type { Found } from "../workflow/script/dialect.js";
import { readScript } from "./read-script.js";

const MAX_BYTES = 32 * MB;

/**
 * Checks a workflow, and returns its text and that of the files that it may need, by absolute path. A project's folder
 * is never mounted in a sandbox, since its `.env` holds the keys, so these are sent instead.
 */
export async function readWithCompanions(
  file: string,
  projectDir: string,
  options: RunOptions = {},
): Promise<Map<string, string>> {
  const files = new Map<string, string>();
  const checked = new Set<string>();
  let bytes = 0;
  const add = (path: string): string => {
    const text = files.get(path) ?? readText(path, "the workflow file");
    if (!files.has(path)) bytes += text.length;
    if (bytes > MAX_BYTES) throw new UserError(`${file} and the files that it uses exceed ${MAX_BYTES / MB} MB`);
    files.set(path, text);
    return text;
  };

  const visit = async (path: string, chosen?: string): Promise<void> => {
    checked.add(path);
    const from = { roots: [projectDir], options, file: path };
    const script = await readScript({ file: path, text: add(path) }, from, chosen);
    for (const folder of script.dialect.folders) {
      for (const companion of filesBelow(join(projectDir, folder), /\.([mc]?[jt]s|json|md|ya?ml)$/)) add(companion);
    }
    script.companions?.forEach(add);
    for (const reference of script.children) {
      let child: Found | undefined;
      try {
        child = await script.dialect.findChild?.(reference, from);
      } catch {
        continue; // It may be in the sandbox's workspace. If it is not, the run says so.
      }
      if (child && "file" in child && !checked.has(child.file) && !isBuiltIn(child.file)) await visit(child.file);
    }
  };
  if (!isBuiltIn(orBuiltIn(file))) await visit(file, options.dialect);
  return files;
}
