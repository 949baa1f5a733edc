import type { Change } from "../../daemon/api/replies.js";
import { UserError } from "../../guest/support/errors.js";
import type { GlobalOptions } from "../command.js";
import { daemon } from "../connection.js";
import { print, printJson, table } from "../output/print.js";
import { projectName } from "../project-name.js";

export function changesTable(changes: Change[]): string {
  return table(changes, {
    ID: (change) => change.short_id,
    NAME: (change) => change.name,
    TYPE: (change) => change.resource_type.replace("project_", ""),
    ACTION: (change) => change.action,
    MESSAGE: changes.some((change) => change.message) && ((change) => change.message),
  });
}

export async function down(options: GlobalOptions): Promise<void> {
  const reply = await daemon().down(await projectName(options));
  if (options.json) printJson(reply);
  else print(changesTable(reply.changes));
  if (reply.failed_sandbox_stops)
    throw new UserError(`${reply.failed_sandbox_stops} of the sandboxes would not stop, so the project is still up`, 1);
}

export interface ListOptions extends GlobalOptions {
  limit?: number;
  offset?: number;
  verbose?: boolean;
}

export async function list({ limit, offset = 0, verbose, json }: ListOptions): Promise<void> {
  const { projects: all } = await daemon().projects();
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
