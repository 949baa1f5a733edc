import { shellQuote } from "../../guest/support/index.js";
import type { GlobalOptions } from "./command.js";

/** A command that a person can paste, and that acts on the same project. */
export function commandFor({ file, projectName }: GlobalOptions, ...words: string[]): string {
  const target = projectName ? ["-p", projectName] : file ? ["-f", file] : [];
  return ["agent-compose", ...target, ...words].map(shellQuote).join(" ");
}
