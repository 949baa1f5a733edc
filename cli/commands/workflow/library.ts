import { relative } from "node:path";
import type { Command } from "commander";
import { listWorkflows } from "../../../guest/dialects/index.js";
import { clip } from "../../../guest/support/index.js";
import type { CompatFlags } from "../../compat/flags.js";
import { compatOptionsOf } from "../../compat/flags.js";
import { addCompatListFlags, listedAsCompat } from "../../compat/listing.js";
import type { GlobalOptions } from "../../support/command.js";
import { onRun } from "../../support/command.js";
import { print, printJson, table, warn } from "../../support/print.js";
import { saveWorkflow } from "../../workflows/save.js";

export function addLibraryCommands(workflow: Command): void {
  onRun(
    addCompatListFlags(workflow.command("list"))
      .aliases(["ls", "workflows"])
      .description("list the project's, saved and built-in workflows"),
    "workflow list",
    (options: CompatFlags, only?: string) => list(only, options),
  );
  onRun(
    workflow
      .command("save <run-id>")
      .description("keep the script that a run ran in this project, with a skill for it")
      .option("--name <name>", "what to call it (default: the workflow's name)")
      .option("--test", "also write a test that repeats the run without a model"),
    "workflow save run_1f0c --name nightly-review",
    (options: SaveOptions, runId: string) => save(runId, options),
  );
}

export async function list(kind: string | undefined, options: CompatFlags): Promise<void> {
  if (await listedAsCompat(kind, options)) return;
  const workflows = await listWorkflows(process.cwd(), compatOptionsOf(options));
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

export interface SaveOptions extends GlobalOptions {
  name?: string;
  test?: boolean;
}

export async function save(runId: string, options: SaveOptions): Promise<void> {
  const { saveWithTest } = await import("../../workflows/testing/record.js");
  const saved = await (options.test ? saveWithTest : saveWorkflow)(runId, process.cwd(), options.name);
  if (options.json) return printJson(saved);
  print(`Wrote ${saved.workflowPath} and ${saved.skillPath}.\nRun it with: agent-compose workflow run ${saved.name}`);
  if (saved.testPath) print(`Wrote ${saved.testPath}, which holds the run's replies: read it before you commit it.`);
}
