import type { Command } from "commander";
import { Option } from "commander";
import { EXIT, UserError } from "../../../guest/support/index.js";
import { api, inProject } from "../../link/client.js";
import { daemon } from "../../link/connection.js";
import { projectName } from "../../link/project-name.js";
import type { GlobalOptions } from "../../support/command.js";
import { onRun, wholeNumber } from "../../support/command.js";
import { print, printJson, table } from "../../support/print.js";
import { changesTable } from "./changes.js";
import type { UpOptions } from "./up.js";

export function addProjectCommands(program: Command): void {
  const project = program.command("project").description("deploy, list and remove projects");
  for (const parent of [program, project]) {
    const driver = new Option("--driver <name>", "run every agent on this driver; local isolates nothing").choices([
      "docker",
      "local",
    ]);
    onRun(
      parent.command("up").description("build images, deploy the project and arm its triggers").addOption(driver),
      "up",
      async (options: UpOptions) => (await import("./up.js")).up(options),
    );
    onRun(
      parent.command("down").description("stop the project's jobs and sandboxes; its runs and history stay"),
      "down",
      (options: GlobalOptions) => down(options),
    );
  }
  onRun(
    project
      .command("ls")
      .description("list the projects that are up")
      .option("--limit <n>", "at most n; 0 is all", wholeNumber(0))
      .option("--offset <n>", "leave out the first n", wholeNumber(0))
      .option("--verbose", "also revision, folder, hash and time"),
    "project ls",
    (options: ListOptions) => list(options),
  );
}

export async function down(options: GlobalOptions): Promise<void> {
  const reply = await daemon().ask(inProject.$delete, { param: { project: await projectName(options) } });
  if (options.json) printJson(reply);
  else print(changesTable(reply.changes));
  if (reply.failed_sandbox_stops)
    throw new UserError(
      `${reply.failed_sandbox_stops} of the sandboxes would not stop, so the project is still up`,
      EXIT.failed,
    );
}

export interface ListOptions extends GlobalOptions {
  limit?: number;
  offset?: number;
  verbose?: boolean;
}

export async function list({ limit, offset = 0, verbose, json }: ListOptions): Promise<void> {
  const { projects: all } = await daemon().ask(api.projects.$get, {});
  const projects = all.slice(offset, limit ? offset + limit : undefined);
  if (json) return printJson({ projects, total: all.length });
  print(
    table(projects, {
      ID: (project) => project.short_id,
      NAME: (project) => project.name,
      "CONFIG FILE": (project) => project.config_file,
      AGENTS: (project) => project.agent_count,
      SCHEDULERS: (project) => project.scheduler_count,
      REVISION: verbose && ((project) => project.revision),
      SERVICES: verbose && (() => undefined),
      "PROJECT DIR": verbose && ((project) => project.project_dir),
      "SPEC HASH": verbose && ((project) => project.spec_hash),
      UPDATED: verbose && ((project) => project.updated_at),
      STATUS: verbose && (() => "active"),
    }),
  );
}
