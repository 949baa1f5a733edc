import { existsSync, mkdirSync, readdirSync, readFileSync, realpathSync, rmSync, symlinkSync } from "node:fs";
import { dirname, join } from "node:path";
import { parse } from "jsonc-parser";
import stripJsonComments from "strip-json-comments";
import { isFile, isInside, isObject, type JsonObject, parseJson, readText } from "../../support/index.js";
import type { AgentRequest } from "../provider.js";

// A call with less than full access takes no settings from its repository, since hooks, MCP servers and plugins are
// code. Programs then leave out the repository's instructions too, so those are handed over as text.

const MAX_INSTRUCTION_FILES = 20;
const MAX_INSTRUCTION_BYTES = 64 * 1024;

/** From the repository's root down to `cwd`. Outside git, `cwd` alone. */
export function foldersDownTo(cwd: string): string[] {
  const folders = [cwd];
  for (let dir = cwd; !existsSync(join(dir, ".git")); folders.unshift(dir)) {
    if (dir === dirname(dir)) return [cwd];
    dir = dirname(dir);
  }
  return folders;
}

/** The system prompt, and after it the first of `names` that each folder has, with the files that they import by `@path`. */
export function withInstructions({ systemPrompt, cwd }: AgentRequest, names: string[]): string {
  const folders = foldersDownTo(realpathSync(cwd));
  // A link could lead to any file of the user's.
  const isOwn = (file: string): boolean => isFile(file) && isInside(String(folders[0]), realpathSync(file));
  const files = new Set(folders.flatMap((dir) => names.map((name) => join(dir, name)).find(isOwn) ?? []));
  const texts: string[] = [];
  for (const file of files) {
    if (texts.length === MAX_INSTRUCTION_FILES) break;
    const text = readFileSync(file).toString("utf8", 0, MAX_INSTRUCTION_BYTES);
    texts.push(`The project's instructions, from ${file}:\n\n${text}`);
    const imported = [...text.matchAll(/(?<=^|\s)@(\S+\.md)\b/g)].map(([, path = ""]) => join(dirname(file), path));
    for (const path of imported.filter(isOwn)) files.add(path);
  }
  return [systemPrompt, ...texts].join("\n\n").trim();
}

/** A program's JSON settings, which may have comments. A file that is absent has none. */
export function settingsIn(path: string): JsonObject {
  const value = isFile(path) && parseJson(stripJsonComments(readText(path, "the settings")).trim() || "{}", path);
  return isObject(value) ? value : {};
}

export function link(path: string, target: string): void {
  rmSync(path, { recursive: true, force: true });
  symlinkSync(target, path);
}

/** Makes `dir` show what the user's folder `of` holds, but for the names that match `except`. */
export function overlay(dir: string, of: string, except: RegExp): void {
  mkdirSync(dir, { recursive: true });
  for (const name of existsSync(of) ? readdirSync(of) : [])
    if (!except.test(name)) link(join(dir, name), join(of, name));
}

/** Those of `names` that are there, in each folder from the repository's root down. */
export function inRepository(cwd: string, names: string[]): string[] {
  return foldersDownTo(cwd)
    .flatMap((dir) => names.map((name) => join(dir, name)))
    .filter(existsSync);
}

/** Whether a settings file gives one of `keys` a value, when it is read as leniently as any program reads it. */
export function sets(file: string, keys: string[]): boolean {
  const settings = Object(isFile(file) && parse(readFileSync(file, "utf8").trimStart()));
  return keys.some((key) => Object.keys(settings[key] ?? {}).length > 0);
}
