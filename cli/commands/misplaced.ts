import { isFile, shellQuote } from "../../guest/support/index.js";
import { findRunLocation } from "../runs/locations.js";
import { findWorkflow } from "../workflows/target.js";

function isRun(name: string): boolean {
  try {
    return Boolean(findRunLocation(name));
  } catch {
    return name.startsWith("run_");
  }
}

const isWorkflow = (name: string): Promise<boolean> =>
  findWorkflow(name, process.cwd()).then(
    ({ file }) => isFile(file),
    () => false,
  );

/** Resolves to the `workflow` command that was meant, where the argument is a workflow or a run of one. */
export async function workflowCommandFor([verb = "", name = "", ...rest]: string[]): Promise<string | undefined> {
  if (!name) return undefined;
  const command = (...words: string[]): string => ["agent-compose", "workflow", ...words].map(shellQuote).join(" ");
  const [hasRun, hasWorkflow] = [isRun(name), await isWorkflow(name)];
  if (verb === "run" ? hasWorkflow : hasRun) return command(verb, name, ...rest);
  if (hasRun) return command("resume", name);
  return hasWorkflow ? command("runs") : undefined;
}
