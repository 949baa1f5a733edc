import { randomUUID } from "node:crypto";
import { basename } from "node:path";
import type { Command } from "commander";
import { Option } from "commander";
import type { RunState } from "../../../guest/journal/index.js";
import { hasEnded } from "../../../guest/journal/index.js";
import type { Finding } from "../../../guest/reviews/index.js";
import { currentPaths, UserError } from "../../../guest/support/index.js";
import type { ResumeRequest } from "../../../guest/workflow/index.js";
import { newRunId, type RunOptions } from "../../../guest/workflow/index.js";
import type { CompatFlags } from "../../compat/flags.js";
import { habitsOf } from "../../compat/habits.js";
import { standsInFor } from "../../compat/names.js";
import type { Subject } from "../../compat/odw/manners.js";
import { projectName } from "../../link/project-name.js";
import { onTemporal } from "../../runs/executor-choice.js";
import { runSummary } from "../../runs/json.js";
import { newestOf } from "../../runs/locations.js";
import { findCall, RunHandle } from "../../runs/run-handle.js";
import type { Start } from "../../runs/start.js";
import { resumeOf, startDetached } from "../../runs/start.js";
import { freeUnusedId } from "../../runs/unused-id.js";
import { onRun, repeated } from "../../support/command.js";
import { print, printJson, tell } from "../../support/print.js";
import { AttachedRun, type Manners } from "../../views/text/attached.js";
import { type ArgsFlags, argsOf, keyAndValue } from "../../workflows/args.js";
import { withInstalledProvider } from "../../workflows/installed-provider.js";
import { withComposeFile, withProjectProfiles } from "../../workflows/profiles.js";
import { findWorkflow } from "../../workflows/target.js";
import { canWatch, watchOption, watchToEnd } from "../jobs/watch.js";
import { confirmOutdated, dryRun } from "./dry-run.js";
import { failOnFindings, failOnOption, withFindingsOf } from "./findings.js";
import { addRunOptions, runOptionsOf } from "./flags.js";
import { steerRun } from "./steer.js";

function addStartOptions(command: Command): Command {
  return addRunOptions(
    command
      .option("--args <json>", "the script's args; @FILE reads them from a file")
      .option("-a, --arg <key=value>", "one of its args, as text; repeatable", keyAndValue)
      .option("--run-id <id>", "the new run's id")
      .option("-d, --detach", "print the run's id and leave it running")
      .addOption(watchOption().conflicts(["detach", "dryRun"]))
      .addOption(new Option("--no-watch").hideHelp())
      .option("--rerun <call>", "run this call again although it finished; repeatable", repeated)
      .option("--no-cache", "reuse nothing, from the resumed run or from the cache")
      .option("--reuse-all", "reuse results also after a newer call wrote, or files changed")
      .option("--restore", "on a resume, put back the run's changes where they are gone")
      .option("--latest", "on a resume in a sandbox, take the source as it is now, with the run's changes on top")
      .addOption(failOnOption().conflicts(["detach", "dryRun"]))
      .option("--dry-run", "show what a resume would reuse and run first, and launch nothing"),
  );
}

export function addStartCommands(workflow: Command): void {
  const running = workflow
    .command("run <workflow>")
    .description("run a workflow, by its path or its name, in this folder; agents are read-only unless told otherwise")
    .option("--agent <name>", "run it in a sandbox of this agent of the deployed project")
    .addOption(
      new Option("--sandbox", "run it in a container, on a copy of this folder; it needs no compose file").conflicts([
        "agent",
        "executor",
      ]),
    )
    .option("--from <run-id>", "give it a review's confirmed findings, as args.findings")
    .option("--resume <run-id>", "reuse the finished calls of this run");
  onRun(
    addStartOptions(running),
    `workflow run review.js --args '{"base": "main"}' --mock`,
    (options: RunCommandOptions, file: string) => run(file, options),
  );
  const resuming = workflow.command("resume <run-id>").description("go on with a run; finished calls are reused");
  onRun(addStartOptions(resuming), "workflow resume run_1f0c --dry-run", (options: ResumeOptions, runId: string) =>
    resume(runId, options),
  );
}

export interface ResumeOptions extends ArgsFlags, CompatFlags {
  cache?: boolean;
  runId?: string;
  detach?: boolean;
  watch?: boolean;
  rerun?: string[];
  reuseAll?: boolean;
  restore?: boolean;
  latest?: boolean;
  failOn?: Finding["severity"];
  dryRun?: boolean;
}

export interface RunCommandOptions extends ResumeOptions {
  agent?: string;
  sandbox?: boolean;
  from?: string;
  resume?: string;
}

export function run(file: string, given: RunCommandOptions): Promise<void> {
  return begin(given, async (runId, subject) => {
    let options: RunOptions = { ...(await runOptionsOf(given)), ...(given.cache === false && { cache: false }) };
    const target = await findWorkflow(file, process.cwd(), options);
    Object.assign(subject, { dialect: target.dialect, target: file });
    const check = given.resume === undefined && given.dryRun && (await habitsOf(target.dialect, given)).dryRun;
    if (check) return void (await check(target.file, options));
    if (
      given.resume === undefined &&
      (given.rerun || given.reuseAll || given.restore || given.latest || given.dryRun)
    ) {
      throw new UserError(
        "--rerun, --reuse-all, --restore, --latest and --dry-run go with a resume: add --resume RUN_ID",
      );
    }
    if (target.dialect === "spec" || options.agentProfiles)
      options = await withProjectProfiles(options, process.cwd(), given.file);
    const mayBeRemote = options.executor !== undefined || given.agent !== undefined;
    const remote = mayBeRemote ? await onTemporal(options, given) : undefined;
    const deployed =
      remote || given.agent === undefined ? undefined : { project: await projectName(given), agent: given.agent };
    const earlier = given.resume === undefined ? undefined : newestHandle(given.resume);
    if (!remote && !deployed) options = await withComposeFile(options, target.file, given.file);
    // The other dialects' files say which provider they want.
    if (!remote && !deployed && !given.sandbox && target.dialect === "native") options = withInstalledProvider(options);
    if (given.runId && given.runId !== earlier?.runId && given.runId !== given.from) freeUnusedId(given.runId);
    const request = {
      runId,
      file: target.file,
      args: given.from === undefined ? argsOf(given) : await withFindingsOf(given.from, argsOf(given), options),
      workspace: process.cwd(),
      stateRoot: currentPaths().stateRoot,
      options: remote ?? options,
      resume: earlier && { ...howToResume(await earlier.read(), given), runId: earlier.runId },
    };
    const owner = given.sandbox
      ? await (await import("./in-sandbox.js")).sandboxOfFolder(request.options, given)
      : deployed;
    return { request, owner };
  });
}

export function resume(earlierId: string, given: ResumeOptions): Promise<void> {
  return begin(given, async (runId, subject) => {
    const handle = newestHandle(earlierId);
    const earlier = await handle.read();
    Object.assign(subject, { dialect: earlier.dialect, earlier });
    const options = await runOptionsOf(given);
    if (hasEnded(earlier) || given.dryRun) {
      const start = resumeOf(handle, earlier, howToResume(earlier, given), options);
      return { ...start, request: { ...start.request, runId, args: argsOf(given) } };
    }
    const { maxCost, ...fixed } = options;
    if (handle.runId !== RunHandle.find(basename(earlierId)).runId)
      throw new UserError(
        `cannot resume ${earlierId}: ${handle.runId}, which goes on from it, is still ${earlier.status}`,
      );
    if (
      [...Object.values(fixed), given.args, given.arg, given.rerun, given.reuseAll].some((value) => value !== undefined)
    ) {
      throw new UserError(`${handle.runId} is still ${earlier.status}, so its settings cannot change: stop it first`);
    }
    await steerRun(handle.runId, { type: "resume", maxCost }, given);
    if (given.watch && canWatch()) await watchToEnd(handle);
    return undefined;
  });
}

/** A run's folder, or that of its artifacts, is named by its id. */
function newestHandle(given: string): RunHandle {
  const named = RunHandle.find(basename(given));
  const newest = new RunHandle(newestOf(named.location));
  if (newest.runId !== named.runId) tell(`${named.runId} was resumed already, so this goes on from ${newest.runId}`);

  return newest;
}

function howToResume(
  earlier: RunState,
  { rerun, reuseAll, restore, latest, cache }: ResumeOptions,
): Partial<ResumeRequest> {
  const keyOf = (name: string): string =>
    earlier.carried.some(({ key }) => key === name) ? name : findCall(earlier, name).description.key;
  return {
    rerun: rerun?.map(keyOf),
    reuse: cache === false ? "none" : reuseAll ? "all" : undefined,
    code: latest ? "latest" : restore ? "restore" : undefined,
  };
}

/** Scripts that call Open Dynamic Workflow know a run's folder by its name, which is a bare UUID. */
const freshRunId = (): string => (standsInFor() === "odw" ? randomUUID() : newRunId());

/** `prepare` gives the run to start, or nothing if it has dealt with the command itself. */
async function begin(
  given: ResumeOptions,
  prepare: (runId: string, subject: Subject) => Promise<Start | undefined>,
): Promise<void> {
  const attached = new AttachedRun(given.runId ?? freshRunId(), given.json === true);
  const subject: Subject = {};
  let start: Start | undefined;
  let manners: Manners | undefined;
  try {
    start = await prepare(attached.runId, subject);
    manners = start && (await (await habitsOf(subject.dialect, given)).manners(start, subject));
  } catch (error) {
    attached.refuse((await habitsOf(subject.dialect, given)).refusal(error));
  }
  if (!start) return;
  if (given.dryRun) return dryRun(start, given);
  if (!given.json) await confirmOutdated(start);
  const watched = given.watch && canWatch();
  if (!given.detach && !watched)
    return attached.run(start, manners).then(() => failOnFindings(attached.runId, given.failOn));
  const handle = await startDetached(start).catch((error) => attached.refuse(error));
  if (watched) await watchToEnd(handle).then(() => failOnFindings(newestOf(handle.location).runId, given.failOn));
  else if (given.json) printJson(runSummary(handle.location, await handle.read()));
  else print(handle.runId);
}
