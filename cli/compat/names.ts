// Scripts and CI files call other tools by name. Started under one of those, this program takes that tool's command line.

import { basename } from "node:path";
import type { Command } from "commander";

export const OTHER_NAMES: Record<string, "odw" | "cwf"> = { odw: "odw", "open-dynamic-workflow": "odw", cwf: "cwf" };

const ownName = (): string => basename(process.argv[1] ?? "");

export const standsInFor = (): "odw" | "cwf" | undefined =>
  Object.hasOwn(OTHER_NAMES, ownName()) ? OTHER_NAMES[ownName()] : undefined;

/** What Codex Workflows runs when it is given no file. */
const USUAL_WORKFLOW = "bug-sweep";

/** Its `--resume` takes no value, and means the run that `--run-id` names. */
function fromCwf(words: string[]): string[] {
  const at = words.indexOf("--resume");
  if (at < 0 || (/^[^-]/.test(words[at + 1] ?? "") && !words.some((word) => word.startsWith("--run-id")))) return words;
  return words.toSpliced(at, 1).map((word) => word.replace(/^--run-id\b/, "--resume"));
}

/** The words after the program's name, as this program takes them. */
export function translated(words: string[]): string[] {
  const tool = standsInFor();
  if (!tool || ["--version", "-V"].includes(words[0] ?? "")) return words;
  return ["workflow", ...(tool === "cwf" ? fromCwf(words) : words)];
}

/** Gives the `workflow` commands the defaults of the tool that they stand in for. */
export function takeDefaults(workflow: Command): void {
  const tool = standsInFor();
  for (const command of workflow.commands) {
    const name = command.name();
    if (tool === "odw" && ["run", "validate"].includes(name)) command.setOptionValue("dialect", "odw");
    if (tool !== "cwf" || !["run", "validate"].includes(name)) continue;
    command.registeredArguments[0]?.argOptional().default(USUAL_WORKFLOW);
    if (name === "validate") command.setOptionValue("json", true);
    else if (process.stdin.isTTY && process.stdout.isTTY) command.setOptionValue("watch", true);
  }
}
