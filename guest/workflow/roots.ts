import { existsSync, readdirSync, statSync } from "node:fs";
import { join } from "node:path";
import type { RunSetting } from "./calls/call.js";
import type { Surroundings } from "./dialects/dialect.js";

/** The folders below which a run looks for child workflows, tools and roles, in order. */
export function rootsOf({ header, options }: Pick<RunSetting, "header" | "options">): string[] {
  return options.projectDir ? [options.projectDir, header.workspace] : [header.workspace];
}

export function surroundingsOf(setting: RunSetting, file?: string): Surroundings {
  const { header, stateRoot, read } = setting;
  return { roots: rootsOf(setting), options: header.options, stateRoot, file, read };
}

/** The files below a folder whose names match, sorted. A folder that is absent has none. */
export function filesBelow(dir: string, name: RegExp): string[] {
  if (!existsSync(dir)) return [];
  return readdirSync(dir, { recursive: true, encoding: "utf8" })
    .filter((path) => name.test(path) && !/(^|\/)node_modules\//.test(path))
    .map((path) => join(dir, path))
    .filter((path) => statSync(path, { throwIfNoEntry: false })?.isFile())
    .sort();
}
