import { relative } from "node:path";
import { UserError } from "../../guest/support/errors.js";
import { clip } from "../../guest/support/text.js";
import type { GlobalOptions } from "../command.js";
import { dialectOptionsOf } from "../commands/odw-options.js";
import type { ListFlags } from "../odw/list.js";
import { odwManners } from "../odw/wanted.js";
import { print, printJson, table, warn } from "../output/print.js";
import { listWorkflows } from "../workflows/catalog.js";

export async function list(kind: string | undefined, options: ListFlags): Promise<void> {
  const { report, strict, dir, workflowsDir, agentsDir, toolsDir } = options;
  if (kind ?? report ?? strict ?? dir ?? workflowsDir ?? agentsDir ?? toolsDir) {
    const listed = (await import("../odw/list.js")).listResources(kind, options);
    return listed.catch(async (error) => {
      throw error instanceof UserError && error.exitCode === 3 ? error : (await odwManners()).refusalOf(error, options);
    });
  }
  const workflows = await listWorkflows(process.cwd(), { dialectOptions: dialectOptionsOf(options) });
  if (options.json) return printJson({ workflows });
  for (const { problem } of workflows) if (problem) warn(problem);
  print(
    table(workflows, {
      NAME: ({ name }) => name,
      FROM: ({ origin }) => origin,
      DIALECT: ({ dialect }) => dialect,
      FILE: ({ origin, file }) => (origin === "built-in" ? undefined : relative(process.cwd(), file)),
      DESCRIPTION: ({ description = "(invalid)" }) => clip(description, 100),
    }),
  );
}

export async function save(runId: string, options: GlobalOptions & { name?: string }): Promise<void> {
  const saved = await (await import("../workflows/save.js")).saveWorkflow(runId, process.cwd(), options.name);
  if (options.json) printJson(saved);
  else
    print(`Wrote ${saved.workflowPath} and ${saved.skillPath}.\nRun it with: agent-compose workflow run ${saved.name}`);
}
