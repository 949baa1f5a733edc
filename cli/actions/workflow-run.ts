import { basename } from "node:path";
import type { RunOptions } from "../../guest/journal/events.js";
import { hasEnded, type RunState } from "../../guest/journal/fold.js";
import { UserError } from "../../guest/support/errors.js";
import { currentPaths } from "../../guest/support/paths.js";
import { newRunId, type ResumeRequest } from "../../guest/workflow/request.js";
import type { GlobalOptions } from "../command.js";
import type { OdwFlags } from "../commands/odw-options.js";
import { runOptionsOf } from "../commands/run-options.js";
import { isOdw, odwManners } from "../odw/wanted.js";
import { print, printJson } from "../output/print.js";
import { projectName } from "../project-name.js";
import { AttachedRun, type Manners } from "../runs/attached.js";
import type { Start } from "../runs/start.js";
import { type ArgsFlags, argsOf } from "../workflows/args.js";
import { findWorkflow } from "../workflows/target.js";

export interface ResumeOptions extends GlobalOptions, ArgsFlags, OdwFlags {
  cache?: boolean;
  runId?: string;
  detach?: boolean;
  watch?: boolean;
  rerun?: string[];
  reuseAll?: boolean;
  dryRun?: boolean;
}

export interface RunCommandOptions extends ResumeOptions {
  agent?: string;
  resume?: string;
}

// A plain run loads none of this.
const handles = (): Promise<typeof import("../runs/run-handle.js")> => import("../runs/run-handle.js");
const starts = (): Promise<typeof import("../runs/start.js")> => import("../runs/start.js");
const watching = (): Promise<typeof import("./watch.js")> => import("./watch.js");

export function run(file: string, given: RunCommandOptions): Promise<void> {
  return begin(given, async (runId, subject) => {
    let options = runOptionsOf(given);
    const target = await findWorkflow(file, process.cwd(), options);
    subject.dialect = target.dialect;
    if (given.resume === undefined && given.dryRun && isOdw(target.dialect, given)) {
      const { checked, printDryRun } = await odwManners();
      return void printDryRun(await checked(target.file, process.cwd(), options), given);
    }
    if (given.resume === undefined && (given.rerun || given.reuseAll || given.dryRun)) {
      throw new UserError("--rerun, --reuse-all and --dry-run go with a resume: add --resume RUN_ID");
    }
    if (target.dialect === "spec" || options.agentProfiles) {
      const { withProjectProfiles } = await import("../workflows/profiles.js");
      options = await withProjectProfiles(options, process.cwd(), given.file);
    }
    const mayBeRemote = options.executor !== undefined || given.agent !== undefined;
    const remote = mayBeRemote
      ? await (await import("../runs/executor-choice.js")).onTemporal(options, given)
      : undefined;
    const owner =
      remote || given.agent === undefined ? undefined : { project: await projectName(given), agent: given.agent };
    const earlier = given.resume === undefined ? undefined : (await handles()).RunHandle.find(basename(given.resume));
    const request = {
      runId,
      file: target.file,
      args: argsOf(given),
      workspace: process.cwd(),
      stateRoot: currentPaths().stateRoot,
      options: remote ?? (owner ? options : await withComposeFile(options, given.file)),
      resume: earlier && { ...(await howToResume(await earlier.read(), given)), runId: earlier.runId },
    };
    return { request, owner };
  });
}

export function resume(earlierId: string, given: ResumeOptions): Promise<void> {
  return begin(given, async (runId, subject) => {
    // A run's folder, or that of its artifacts, is named by its id.
    const handle = (await handles()).RunHandle.find(basename(earlierId));
    const earlier = await handle.read();
    Object.assign(subject, { dialect: earlier.dialect, earlier });
    const options = runOptionsOf(given);
    if (hasEnded(earlier) || given.dryRun) {
      const start = (await starts()).resumeOf(handle, earlier, await howToResume(earlier, given), options);
      return { ...start, request: { ...start.request, runId, args: argsOf(given) } };
    }
    if (
      [...Object.values(options), given.args, given.arg, given.rerun, given.reuseAll].some(
        (value) => value !== undefined,
      )
    ) {
      throw new UserError(`${handle.runId} is still ${earlier.status}, so its settings cannot change: stop it first`);
    }
    await (await import("./workflow-steer.js")).steerRun(handle.runId, { type: "resume" }, given);
    if (given.watch && (await watching()).canWatch()) await (await watching()).watchToEnd(handle);
    return undefined;
  });
}

/** On the host, `--file` lends a run the compose file's `providers` and `redact_env`. */
async function withComposeFile(options: RunOptions, file: string | undefined): Promise<RunOptions> {
  return file ? (await import("./compose.js")).withProviderSettings(options, file) : options;
}

async function howToResume(
  earlier: RunState,
  { rerun, reuseAll, dryRun, cache }: ResumeOptions,
): Promise<Partial<ResumeRequest>> {
  const { findCall } = await handles();
  const keyOf = (name: string): string =>
    earlier.carried.some(({ key }) => key === name) ? name : findCall(earlier, name).description.key;
  return { rerun: rerun?.map(keyOf), reuseAll, dryRun, afresh: cache === false || undefined };
}

/** What `prepare` has learnt so far of the workflow, which decides how even a refusal is told. */
interface Subject {
  dialect?: string;
  earlier?: RunState;
}

async function mannersFor(
  start: Start,
  given: ResumeOptions,
  { dialect, earlier }: Subject,
): Promise<Manners | undefined> {
  if (isOdw(dialect, given)) return (await odwManners()).mannersFor(start, given, earlier);
  if (!start.request.options.dialectOptions && (given.report ?? "pretty") === "pretty") return undefined;
  throw new UserError(
    `this is a ${dialect} workflow, and takes none of the flags that --help lists under Open Dynamic Workflow`,
  );
}

/** `prepare` gives the run to start, or nothing if it has dealt with the command itself. */
async function begin(
  given: ResumeOptions,
  prepare: (runId: string, subject: Subject) => Promise<Start | undefined>,
): Promise<void> {
  const attached = new AttachedRun(given.runId ?? newRunId(), given.json === true);
  const subject: Subject = {};
  let start: Start | undefined;
  let manners: Manners | undefined;
  try {
    start = await prepare(attached.runId, subject);
    manners = start && (await mannersFor(start, given, subject));
  } catch (error) {
    attached.refuse(isOdw(subject.dialect, given) ? (await odwManners()).refusalOf(error, given) : error);
  }
  if (!start) return;
  if (given.dryRun) return (await import("./workflow-dry-run.js")).dryRun(start, given);
  const watched = given.watch && (await watching()).canWatch();
  if (!given.detach && !watched) return attached.run(start, manners);
  const handle = await (await starts()).startDetached(start).catch((error) => attached.refuse(error));
  if (watched) await (await watching()).watchToEnd(handle);
  else if (given.json) printJson((await import("../runs/views.js")).runSummary(handle.place, await handle.read()));
  else print(handle.runId);
}
