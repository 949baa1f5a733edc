import { existsSync } from "node:fs";
import { basename, relative } from "node:path";
import { sha256 } from "../../guest/support/hash.js";
import { readWithCompanions } from "../../guest/workflow/companions.js";
import { isBuiltIn } from "../../guest/workflow/shipped.js";
import type { RunOrder } from "../runs/run-order.js";

/** The host's files for an order, by their path from its folder, and the name of that folder in the sandbox. */
export async function filesOfOrder({
  from,
  options,
  resume,
}: RunOrder): Promise<{ folder: string; file?: string; files: Record<string, string> } | undefined> {
  if (!from) return undefined;
  const folder = `files-${sha256(from.dir).slice(0, 12)}`;
  if (resume?.inherit && !existsSync(from.file)) return { folder, files: {} }; // The run has a stored copy.
  // The sandbox has its own copy, which it finds by this path.
  if (isBuiltIn(from.file)) return { folder, file: `workflows/${basename(from.file, ".js")}.workflow.js`, files: {} };
  const read = await readWithCompanions(from.file, from.dir, options);
  const files = Object.fromEntries([...read].map(([path, text]) => [relative(from.dir, path), text]));
  return { folder, file: relative(from.dir, from.file), files };
}
