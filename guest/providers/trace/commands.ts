// What can be told of a shell command from its text.

import { statSync } from "node:fs";
import { resolve } from "node:path";
import { parse } from "shell-quote";

/** Stands for a word that the shell would expand. */
const EXPANDED = "\0";
const SEPARATORS = ["|", "||", "&&", ";"];

/** Returns the words of each simple command, or nothing where it has more than those and what separates them. */
function commandsIn(script: string): string[][] | undefined {
  if (/`|\$\(|\$\[/.test(script.replace(/'[^'"]*'/g, ""))) return undefined;
  const commands: string[][] = [[]];
  const quiet = script.replace(/ 2> ?(\/dev\/null|&1)\b/g, "").replaceAll("\n", "\n;");
  try {
    for (const entry of parse(quiet, (name) => (name ? EXPANDED : "$"))) {
      if (typeof entry === "string") commands.at(-1)?.push(entry);
      else if ("pattern" in entry) commands.at(-1)?.push(EXPANDED + entry.pattern);
      else if ("op" in entry && SEPARATORS.includes(entry.op)) commands.push([]);
      else if ("op" in entry) return undefined;
    }
  } catch {
    return undefined;
  }
  return commands.filter((words) => words.length > 0);
}

type ArgumentTest = (args: string[]) => boolean;

const unless =
  (pattern: RegExp): ArgumentTest =>
  (args) =>
    !args.some((word) => pattern.test(word));

const PLAIN_READERS =
  "basename cat cd cmp cut diff dirname du echo egrep false fgrep grep head jq ls nl od printf pwd readlink realpath stat tac tail test tr true wc which";
const GIT_READERS = "blame cat-file diff grep log ls-files ls-tree merge-base rev-list rev-parse show status";
const SED_PRINTS = /^([\d,$p; ]+|\/[^/]*\/(,\/[^/]*\/|,\+?\d+)?p)$/;

/** With such arguments, these programs read files and do nothing else. */
const READERS = new Map<string, ArgumentTest>([
  ...PLAIN_READERS.split(" ").map((name): [string, ArgumentTest] => [name, () => true]),
  ["rg", unless(/^--(pre|hostname-bin)/)],
  ["find", unless(/^-(exec|ok|delete|fprint|fls)/)],
  ["sort", unless(/^(-\w*o|--output|--compress)/)],
  ["uniq", unless(/^[^-]/)],
  ["sed", ([flag, script = "", ...files]) => flag === "-n" && SED_PRINTS.test(script) && unless(/^-/)(files)],
  [
    "git",
    ([name = "", ...args]) =>
      GIT_READERS.split(" ").includes(name) && unless(/^(--output|--ext-diff|-O|--open-files)/)(args),
  ],
]);

/** Says whether a command can reach no network and no service, and leaves nothing behind. */
export function onlyReadsFiles(script: string): boolean {
  return commandsIn(script)?.every(([name = "", ...args]) => READERS.get(name)?.(args)) ?? false;
}

/** The same, for a line such as `/bin/bash -c 'cat a.js'`. */
export function startsOnlyReaders(line: string): boolean {
  const [, flag, script, ...more] = parse(line, (name) => `$${name}`);
  return flag === "-c" && typeof script === "string" && more.length === 0 && onlyReadsFiles(script);
}

export const namesFile = (words: unknown[], cwd: string): boolean =>
  words.some((word) => {
    try {
      return typeof word === "string" && statSync(resolve(cwd, word)).isFile();
    } catch {
      return false;
    }
  });

/** What a command prints, where it is nothing but one listing or one search of folders. */
export type Printout = "long listing" | "paths" | "matches" | "numbered matches";

const hasFlag = (args: string[], letters: string, ...names: string[]): boolean =>
  args.some(
    (word) =>
      new RegExp(`^-[a-zA-Z]*[${letters}]`).test(word) || names.some((name) => word.split("=")[0] === `--${name}`),
  );

export function printoutOf(script: string, cwd: string): Printout | undefined {
  const [[name, ...args] = [], ...others] = commandsIn(script) ?? [];
  if (others.length > 0 || !onlyReadsFiles(script)) return undefined;
  if (name === "ls") return hasFlag(args, "l") ? "long listing" : undefined;
  if (name === "pwd") return "paths";
  if (name === "find") return args.some((word) => /^-(printf|ls|print0)$/.test(word)) ? undefined : "paths";
  const isSearch = name === "rg" || (name === "grep" && hasFlag(args, "rR", "recursive"));
  if (!isSearch) return undefined;
  if (args.includes("--files")) return "paths";
  // A search of one file, or one with these flags, prints lines that do not begin with their file's name.
  const isBare = hasFlag(
    args,
    name === "rg" ? "Ip0" : "hzZ",
    "no-filename",
    "heading",
    "pretty",
    "json",
    "null",
    "passthru",
  );
  if (
    isBare ||
    args.some((word) => word.startsWith(EXPANDED) && !word.startsWith(`${EXPANDED}--`)) ||
    namesFile(args, cwd)
  )
    return undefined;
  if (hasFlag(args, "n", "line-number") && !hasFlag(args, "N", "no-line-number")) return "numbered matches";
  return hasFlag(args, "ABC0-9", "context", "before-context", "after-context") ? undefined : "matches";
}
