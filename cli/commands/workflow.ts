import { type Command, Option } from "commander";
import type { LogsOptions, PruneOptions, ReportOptions, RunsOptions } from "../actions/workflow-read.js";
import type { ResumeOptions, RunCommandOptions } from "../actions/workflow-run.js";
import { type GlobalOptions, onRun, wholeNumber } from "../command.js";
import { keyAndValue } from "./odw-options.js";
import { addReadingOptions, addRunOptions } from "./run-options.js";
import { watchOption } from "./views.js";
import { addLibraryCommands, addPlaceOptions } from "./workflow-library.js";

const starting = (): Promise<typeof import("../actions/workflow-run.js")> => import("../actions/workflow-run.js");
const reading = (): Promise<typeof import("../actions/workflow-read.js")> => import("../actions/workflow-read.js");
const steering = (): Promise<typeof import("../actions/workflow-steer.js")> => import("../actions/workflow-steer.js");

export function addWorkflowCommands(program: Command): void {
  const workflow = program.command("workflow").description("run workflows, and read and steer their runs");
  addStartCommands(workflow);
  addReadCommands(workflow);
  addSteerCommands(workflow);
  addLibraryCommands(workflow);
  workflow.commands.forEach(addPlaceOptions);
}

function addStartOptions(command: Command): Command {
  return addRunOptions(
    command
      .option("--args <json>", "the script's args; @FILE reads them from a file")
      .option("-a, --arg <key=value>", "one of its args, as text; repeatable", keyAndValue)
      .option("--run-id <id>", "the new run's id")
      .option("-d, --detach", "print the run's id and leave it running")
      .addOption(watchOption().conflicts(["detach", "dryRun"]))
      .addOption(new Option("--no-watch").hideHelp())
      .option("--rerun <call>", "run this call again although it finished; repeatable", (one, all: string[] = []) => [
        ...all,
        one,
      ])
      .option("--no-cache", "on a resume, reuse nothing")
      .option("--reuse-all", "reuse results also after a newer call wrote")
      .option("--dry-run", "show what a resume would reuse and run first, and launch nothing"),
  );
}

function addStartCommands(workflow: Command): void {
  const run = workflow
    .command("run <workflow>")
    .description("run a workflow, by its path or its name, in this folder; agents are read-only unless told otherwise")
    .option("--agent <name>", "run it in a sandbox of this agent of the deployed project")
    .option("--resume <run-id>", "reuse the finished calls of this run");
  onRun(
    addStartOptions(run),
    `workflow run review.js --args '{"base": "main"}' --mock`,
    async (options: RunCommandOptions, file: string) => (await starting()).run(file, options),
  );
  const resume = workflow.command("resume <run-id>").description("go on with a run; finished calls are reused");
  onRun(addStartOptions(resume), "workflow resume run_1f0c --dry-run", async (options: ResumeOptions, runId: string) =>
    (await starting()).resume(runId, options),
  );
  onRun(
    addReadingOptions(workflow.command("validate <workflow>"))
      .description("check a workflow without running it")
      .option("--args <json>", "count the lists in these args in a WorkflowSpec's bound"),
    "workflow validate review.js",
    async (options: GlobalOptions, file: string) =>
      (await import("../actions/workflow-validate.js")).validate(file, options),
  );
}

function addReadCommands(workflow: Command): void {
  onRun(
    workflow
      .command("runs")
      .description("list runs, on the host and in sandboxes, the latest first")
      .option("--status <status>", "only these")
      .option("--limit <n>", "the latest n; 0 is all", wholeNumber(0), 20),
    "workflow runs --status interrupted",
    async (options: RunsOptions) => (await reading()).runs(options),
  );
  onRun(
    workflow.command("status <run-id>").description("show how a run and each of its calls stand"),
    "workflow status run_1f0c",
    async (options: GlobalOptions, runId: string) => (await reading()).status(runId, options),
  );
  onRun(
    workflow.command("watch [run-id]").description("show a run in a dashboard, and steer it (default: the latest run)"),
    "workflow watch run_1f0c",
    async (options: GlobalOptions, runId?: string) => (await import("../actions/watch.js")).watch(runId, options),
  );
  onRun(
    workflow
      .command("logs <run-id> [call]")
      .description("print what happened in a run, or in one call")
      .option("--follow", "go on until the run ends"),
    "workflow logs run_1f0c --follow",
    async (options: LogsOptions, runId: string, call?: string) => (await reading()).logs(runId, call, options),
  );
  onRun(
    workflow
      .command("report <run-id> [call]")
      .addOption(
        new Option(
          "--html [file]",
          "write the run's web page as one file (default: RUN_ID.html; - prints it)",
        ).conflicts("format"),
      )
      .description("print a run's results so far as Markdown, or one call's result")
      .addOption(new Option("--format <format>", "for a review's findings").choices(["markdown", "json", "sarif"])),
    "workflow report run_1f0c --format sarif > findings.sarif",
    async (options: ReportOptions, runId: string, call?: string) => (await reading()).report(runId, call, options),
  );
  onRun(
    workflow
      .command("prune [run-id...]")
      .description("delete runs on the host that have ended; they can no longer be resumed")
      .option("--older-than <duration>", "with no ids: those that ended longer ago than this", "720h")
      .option("--dry-run", "only list them"),
    "workflow prune --older-than 168h",
    async (options: PruneOptions, runIds: string[]) => (await reading()).prune(runIds, options),
  );
}

function addSteerCommands(workflow: Command): void {
  onRun(
    workflow.command("pause <run-id>").description("let running calls finish, and start no other until resume"),
    "workflow pause run_1f0c",
    async (options: GlobalOptions, runId: string) => (await steering()).steerRun(runId, { type: "pause" }, options),
  );
  onRun(
    workflow.command("stop <run-id>").description("end a run and its agents; it can be resumed"),
    "workflow stop run_1f0c",
    async (options: GlobalOptions, runId: string) => (await steering()).steerRun(runId, { type: "stop" }, options),
  );
  onRun(
    workflow.command("stop-agent <run-id> <call>").description("fail one call that is under way"),
    "workflow stop-agent run_1f0c a3",
    async (options: GlobalOptions, runId: string, call: string) =>
      (await steering()).steerRun(runId, { type: "stop-call", call }, options),
  );
  onRun(
    workflow
      .command("restart-agent <run-id> <call>")
      .description("start a call again; if it had finished, also what came after it, in a new run"),
    "workflow restart-agent run_1f0c a3",
    async (options: GlobalOptions, runId: string, call: string) =>
      (await steering()).steerRun(runId, { type: "restart-call", call }, options),
  );
  onRun(
    workflow
      .command("approve <run-id> [call]")
      .description("answer an approve() that is waiting")
      .option("--answer <choice>", "one of its choices (default: yes)"),
    "workflow approve run_1f0c --answer no",
    async (options: GlobalOptions & { answer?: string }, runId: string, call?: string) =>
      (await steering()).steerRun(runId, { type: "approve", call, answer: options.answer }, options),
  );
}
