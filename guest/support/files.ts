import { mkdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { sha256 } from "./hash.js";

/** By relative path. Text is written as it is, `undefined` not at all, and anything else as JSON. */
export type Files = Record<string, unknown>;

export function writeFiles(dir: string, files: Files): void {
  for (const [name, content] of Object.entries(files)) {
    if (content === undefined) continue;
    const path = join(dir, name);
    mkdirSync(dirname(path), { recursive: true });
    writeFileSync(path, typeof content === "string" ? content : `${JSON.stringify(content, null, 2)}\n`);
  }
}

/** One folder's name for an id that may hold anything. Different ids get different names. */
export function folderName(id: string): string {
  const safe = id.replace(/[^\w.:~-]|^\./g, "_").slice(0, 160);
  return safe === id && id ? id : `${safe}-${sha256(id).slice(0, 8)}`;
}
