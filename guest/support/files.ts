import { existsSync, mkdirSync, readdirSync, statSync, writeFileSync } from "node:fs";
import { dirname, join, relative } from "node:path";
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

export function isFile(path: string): boolean {
  try {
    return statSync(path).isFile();
  } catch {
    return false;
  }
}

export function isInside(folder: string, path: string): boolean {
  return relative(folder, path).split("/")[0] !== "..";
}

/** The files below a folder whose names match, sorted. A folder that is absent has none. */
export function filesBelow(dir: string, name: RegExp): string[] {
  if (!existsSync(dir)) return [];
  return readdirSync(dir, { recursive: true, encoding: "utf8" })
    .filter((path) => name.test(path) && !/(^|\/)node_modules\//.test(path))
    .map((path) => join(dir, path))
    .filter(isFile)
    .sort();
}
