import type { SandboxResult } from "../../daemon/api/replies.js";
import type { SandboxRequest } from "../../daemon/api/requests.js";
import { shortId } from "../../daemon/ids.js";
import { SANDBOX_STATUSES } from "../../daemon/store/sandboxes.js";
import { UserError } from "../../guest/support/errors.js";
import { didYouMean } from "../../guest/support/suggest.js";
import type { GlobalOptions } from "../command.js";
import { daemon } from "../connection.js";
import { print, printJson, table, warn } from "../output/print.js";
import { projectName } from "../project-name.js";

const DEFAULT_GRACE_MS = 10_000;
const MAX_GRACE_MS = 300_000;

export interface PsOptions extends GlobalOptions {
  all?: boolean;
  status?: string[];
  verbose?: boolean;
}

export async function ps({ all, status, verbose, ...options }: PsOptions): Promise<void> {
  const known: readonly string[] = SANDBOX_STATUSES;
  const wanted = status ?? (all ? known : ["running"]);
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

export interface ChangeOptions extends GlobalOptions {
  force?: boolean;
  graceful?: boolean;
  gracePeriod?: number;
}

/** One sandbox that cannot be changed does not keep the others from it. */
export async function change(action: SandboxRequest["action"], ids: string[], options: ChangeOptions): Promise<void> {
  const { force, graceful, gracePeriod } = options;
  if (force && graceful) throw new UserError("choose one of --force and --graceful");
  if (gracePeriod && !graceful) throw new UserError("--grace-period goes only with --graceful");
  const graceMs = graceful ? (gracePeriod ?? DEFAULT_GRACE_MS) : 0;
  if (graceMs > MAX_GRACE_MS) throw new UserError("--grace-period is 5m at most");
  const project = await projectName(options);
  const results: SandboxResult[] = [];
  const failures: UserError[] = [];
  for (const id of new Set(ids)) {
    await daemon()
      .changeSandbox(project, id, { action, force, graceMs })
      .then(
        (result) => results.push(result),
        (error) => failures.push(error),
      );
  }
  if (options.json) printJson({ results });
  else for (const { status, sandbox_id } of results) print(`${status} sandbox ${shortId(sandbox_id)}`);
  if (failures[0]) throw new UserError(failures.map(({ message }) => message).join("\n"), failures[0].exitCode);
}

export interface PruneOptions extends GlobalOptions {
  status?: string[];
  agent?: string;
  scheduler?: string;
  trigger?: string;
  driver?: string;
  olderThan?: number;
  includeOrphans?: boolean;
  force?: boolean;
}

export async function prune(what: "sandbox" | "job", options: PruneOptions): Promise<void> {
  const {
    status: statuses,
    agent = options.scheduler,
    olderThan: olderThanMs,
    trigger,
    driver,
    includeOrphans,
    force,
  } = options;
  const request = { statuses, agent, olderThanMs, trigger, driver, includeOrphans, force };
  const reply = await daemon().prune(await projectName(options), what, request);
  const noun = what === "job" ? "run" : what;
  reply.warnings.forEach(warn);
  if (options.json) printJson(reply);
  else if (reply.matched.length === 0) print("Nothing to prune.");
  else if (force) for (const id of reply.removed) print(`removed ${noun} ${shortId(id)}`);
  else print([...reply.matched.map((id) => `would remove ${noun} ${shortId(id)}`), "Add --force to do so."].join("\n"));
  if (reply.warnings.length > 0) throw new UserError(`${reply.warnings.length} could not be removed`, 1);
}
