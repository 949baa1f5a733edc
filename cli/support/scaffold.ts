import { existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { bundlePath, EXIT, messageOf, UserError } from "../../guest/support/index.js";

export interface Scaffolded {
  dir: string;
  written: string[];
  /** They were there already, and are as they were. */
  kept: string[];
}

/** Writes files below `dir`, by their relative paths. One that exists is replaced only with `force`. */
export function scaffold(dir: string, files: Record<string, string>, force: boolean = false): Scaffolded {
  const kept = force ? [] : Object.keys(files).filter((name) => existsSync(join(dir, name)));
  const written = Object.keys(files).filter((name) => !kept.includes(name));
  for (const name of written) {
    const path = join(dir, name);
    try {
      mkdirSync(dirname(path), { recursive: true });
      writeFileSync(path, files[name] as string);
    } catch (error) {
      throw new UserError(`cannot write ${path}: ${messageOf(error)}`, EXIT.failed);
    }
  }
  return { dir, written, kept };
}

export function scaffoldText({ dir, written, kept }: Scaffolded): string {
  return [`In ${dir}:`, ...written.map((name) => `  wrote ${name}`), ...kept.map((name) => `  kept  ${name}`)].join(
    "\n",
  );
}

/** A file of the package, by its path from `dist`. */
export const shipped = (path: string): string => readFileSync(bundlePath(`../${path}`), "utf8");
