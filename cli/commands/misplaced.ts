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

/** Resolves to the `workflow` command of the same name, where the argument is a workflow or a run of one. */
export async function workflowCommandFor([verb = "", name = "", ...rest]: string[]): Promise<string | undefined> {
  if (!name) return undefined;
  const isMeant =
    verb === "run"
      ? await findWorkflow(name, process.cwd()).then(
          ({ file }) => isFile(file),
          () => false,
        )
      : isRun(name);
  return isMeant ? ["agent-compose", "workflow", verb, name, ...rest].map(shellQuote).join(" ") : undefined;
}
