import type { Command } from "commander";
import type { SandboxRequest } from "../../../daemon/api/requests.js";
import { SANDBOX_STATUSES } from "../../../daemon/store/sandboxes.js";
import { shortId } from "../../../daemon/support/ids.js";
import { didYouMean, EXIT, UserError } from "../../../guest/support/index.js";
import { inProject } from "../../link/client.js";
import { daemon } from "../../link/connection.js";
import { projectName } from "../../link/project-name.js";
import type { GlobalOptions } from "../../support/command.js";
import { duration, onRun, words } from "../../support/command.js";
import { print, printJson, table, warn } from "../../support/print.js";
import { beforeOption, limitOption, type Paging, pagesOf, tellOfOlder } from "../paging.js";

export function addSandboxCommands(program: Command): void {
  const sandbox = program.command("sandbox").description("list, stop, resume and remove sandboxes");
  for (const list of [program.command("ps"), sandbox.command("ls")]) {
    onRun(
      list
        .description("list the project's sandboxes, newest first")
        .option("-a, --all", "also those that are not running")
        .option("--status <list>", "only these: pending, running, stopped, failed, deleting", words)
        .addOption(limitOption(100))
        .addOption(beforeOption())
        .option("--verbose", "full ids, driver, image and workspace"),
      "ps --all",
      (options: PsOptions) => ps(options),
    );
  }
  for (const parent of [program, sandbox]) {
    onRun(
      parent
        .command("stop <sandbox...>")
        .description("stop sandboxes and the jobs in them; their workspaces stay")
        .option("--force", "kill their commands at once (the default)")
        .option("--graceful", "give their commands time to end after SIGTERM")
        .option("--grace-period <duration>", "that time, at most 5m (default: 10s)", duration),
      "stop 3f2a9c1d7b64 --graceful",
      (options: ChangeOptions, ids: string[]) => change("stop", ids, options),
    );
    onRun(
      parent.command("resume <sandbox...>").description("start stopped sandboxes again"),
      "resume 3f2a9c1d7b64",
      (options: ChangeOptions, ids: string[]) => change("resume", ids, options),
    );
    onRun(
      parent
        .command("rm <sandbox...>")
        .description("delete sandboxes with their workspaces")
        .option("--force", "also those that are running"),
      "rm 3f2a9c1d7b64",
      (options: ChangeOptions, ids: string[]) => change("remove", ids, options),
    );
  }
  onRun(
    sandbox
      .command("prune")
      .description("delete the project's stopped and failed sandboxes")
      .option("--status <list>", "only stopped, or only failed", words)
      .option("--agent <name>", "only this agent's")
      .option("--driver <name>", "only those of this driver")
      .option("--older-than <duration>", "only those unused for so long", duration)
      .option("--include-sticky", "also sticky ones, with their workspaces")
      .option("--include-orphans", "also the project's containers that the daemon has no record of")
      .option("--force", "delete them; without this they are only listed"),
    "sandbox prune --older-than 7d --force",
    (options: PruneOptions) => prune("sandbox", options),
  );
}

const DEFAULT_GRACE_MS = 10_000;
const MAX_GRACE_MS = 300_000;

export interface PsOptions extends GlobalOptions, Paging {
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
  const param = { project: await projectName(options) };
  const pages = await pagesOf(options.limit || Infinity, options.before, (page) =>
    daemon().ask(inProject.sandboxes.$get, { param, query: { status: wanted.join(), ...page } }),
  );
  const [sandboxes, next_before] = [pages.flatMap((page) => page.sandboxes), tellOfOlder(pages, options)];
  if (options.json) return printJson({ ...pages[0], sandboxes, next_before });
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
  const results: { sandbox_id: string; status: string }[] = [];
  const failures: UserError[] = [];
  for (const id of new Set(ids)) {
    await daemon()
      .ask(inProject.sandboxes[":sandbox"].$post, { param: { project, sandbox: id }, json: { action, force, graceMs } })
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
  includeSticky?: boolean;
  includeChanges?: boolean;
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
  const request = {
    statuses,
    agent,
    olderThanMs,
    trigger,
    driver,
    includeOrphans,
    force,
    includePrecious: options.includeSticky ?? options.includeChanges,
  };
  const reply = await daemon().ask(inProject[`${what}-prunes`].$post, {
    param: { project: await projectName(options) },
    json: request,
  });
  const noun = what === "job" ? "run" : what;
  reply.warnings.forEach(warn);
  const { precious } = reply;
  const named = (id: string): string => `${noun} ${shortId(id)}${precious[id] ? `, with ${precious[id]}` : ""}`;
  const spared = Object.keys(precious).filter((id) => !reply.matched.includes(id));
  for (const id of options.json ? [] : spared)
    print(`spared ${named(id)} (--include-${what === "job" ? "changes" : "sticky"} takes it too)`);
  if (options.json) printJson(reply);
  else if (reply.matched.length === 0) print("Nothing to prune.");
  else if (force) for (const id of reply.removed) print(`removed ${named(id)}`);
  else print([...reply.matched.map((id) => `would remove ${named(id)}`), "Add --force to do so."].join("\n"));
  if (reply.warnings.length > 0) throw new UserError(`${reply.warnings.length} could not be removed`, EXIT.failed);
}
