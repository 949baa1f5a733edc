import type { Change } from "../../daemon/api/replies.js";
import { SANDBOX_STATUSES } from "../../daemon/store/sandboxes.js";
import { UserError } from "../../guest/support/errors.js";
import { didYouMean } from "../../guest/support/suggest.js";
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

export interface PsOptions extends GlobalOptions {
  all?: boolean;
  status?: string;
  verbose?: boolean;
}

export async function ps({ all, status, verbose, ...options }: PsOptions): Promise<void> {
  const known: readonly string[] = SANDBOX_STATUSES;
  const wanted =
    status
      ?.toLowerCase()
      .split(",")
      .map((one) => one.trim()) ?? (all ? known : ["running"]);
  const unknown = wanted.find((one) => !known.includes(one));
  if (unknown !== undefined)
    throw new UserError(`a sandbox's status is one of ${known.join(", ")}.${didYouMean(unknown, known)}`);
  const reply = await daemon().sandboxes(await projectName(options));
  const sandboxes = reply.sandboxes.filter((sandbox) => wanted.includes(sandbox.status));
  if (options.json) return printJson({ ...reply, sandboxes });
  print(
    table(sandboxes, {
      "SANDBOX ID": (sandbox) => (verbose ? sandbox.sandbox_id : sandbox.sandbox_short_id),
      AGENT: (sandbox) => sandbox.agent,
      STATUS: (sandbox) => sandbox.status,
      "RUN ID": (sandbox) => (verbose ? sandbox.run_id : sandbox.run_short_id),
      CREATED: (sandbox) => sandbox.created_at,
      UPDATED: (sandbox) => sandbox.updated_at,
      DRIVER: verbose && ((sandbox) => sandbox.driver),
      IMAGE: verbose && ((sandbox) => sandbox.image),
      WORKSPACE: verbose && ((sandbox) => sandbox.workspace),
    }),
  );
}
