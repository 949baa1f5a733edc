// The files that our own commands wrote about a run, or were redirected to. A change to one is no change to the code.

import { appendFileSync, existsSync, fstatSync, readFileSync, type Stats } from "node:fs";
import { join } from "node:path";

const OUTPUTS_FILE = "outputs";

/** It stays the same when a file is emptied or renamed, and a new file does not get an old one's. */
export const fileIdOf = ({ ino, birthtimeMs }: Stats): string => `${ino}:${birthtimeMs}`;

/** The files to which this process prints. */
export function redirections(): string[] {
  return [1, 2]
    .map((descriptor) => fstatSync(descriptor))
    .filter((stats) => stats.isFile())
    .map(fileIdOf);
}

/** Each is a file's id, or an absolute path. */
export function outputsOf(runDir: string): string[] {
  const file = join(runDir, OUTPUTS_FILE);
  return existsSync(file) ? readFileSync(file, "utf8").split("\n").slice(0, -1) : [];
}

export function noteOutputs(runDir: string, outputs: string[]): void {
  try {
    const known = outputs.length > 0 ? outputsOf(runDir) : [];
    const fresh = [...new Set(outputs)].filter((one) => !known.includes(one));
    if (fresh.length > 0) appendFileSync(join(runDir, OUTPUTS_FILE), fresh.map((one) => `${one}\n`).join(""));
  } catch {
    // A run can be read where it cannot be written. At worst a resume then runs more.
  }
}
