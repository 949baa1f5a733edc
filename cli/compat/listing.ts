import { Argument, type Command } from "commander";
import { EXIT, UserError } from "../../guest/support/index.js";
import { habitsOf } from "./habits.js";
import { standsInFor } from "./names.js";
import type { ListFlags } from "./odw/flags.js";
import { addFolderOptions, addOdwProjectOptions } from "./odw/flags.js";

export function addCompatListFlags(list: Command): Command {
  const kind = new Argument("[kind]", "only these, of an Open Dynamic Workflow project").choices([
    "workflows",
    "agents",
    "tools",
  ]);
  return addFolderOptions(addOdwProjectOptions(list))
    .addArgument(kind)
    .option("--dir <folder>", "look for that kind here");
}

/** Resolves to whether the flags asked for another system's listing, which has then been printed. */
export async function listedAsCompat(kind: string | undefined, flags: ListFlags): Promise<boolean> {
  const { report, strict, dir, workflowsDir, agentsDir, toolsDir } = flags;
  if (!(kind ?? report ?? strict ?? dir ?? workflowsDir ?? agentsDir ?? toolsDir) && standsInFor() !== "odw")
    return false;
  const { refusal } = await habitsOf("odw", flags);
  await (await import("./odw/list.js")).listResources(kind, flags).catch((error) => {
    throw error instanceof UserError && error.exitCode === EXIT.noDaemon ? error : refusal(error);
  });
  return true;
}
