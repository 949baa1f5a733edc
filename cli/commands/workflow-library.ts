import { resolve } from "node:path";
import { Argument, type Command, Option } from "commander";
import { UserError } from "../../guest/support/errors.js";
import type { PlanOptions } from "../actions/workflow-plan.js";
import { type GlobalOptions, onRun } from "../command.js";
import type { InitFlags } from "../odw/init.js";
import type { ListFlags } from "../odw/list.js";
import { addOdwProjectOptions, reportOption } from "./odw-options.js";
import { profileOption } from "./run-options.js";

const library = (): Promise<typeof import("../actions/workflow-library.js")> =>
  import("../actions/workflow-library.js");

function addFolderOptions(command: Command): Command {
  for (const kind of ["workflows", "agents", "tools"])
    command.option(`--${kind}-dir <folder>`, `where its ${kind} are`);
  return command;
}

/** The commands that find and make workflows. */
export function addLibraryCommands(workflow: Command): void {
  const kind = new Argument("[kind]", "only these, of an Open Dynamic Workflow project").choices([
    "workflows",
    "agents",
    "tools",
  ]);
  onRun(
    addFolderOptions(addOdwProjectOptions(workflow.command("list")))
      .aliases(["ls", "workflows"])
      .description("list the project's, saved and built-in workflows")
      .addArgument(kind)
      .option("--dir <folder>", "look for that kind here"),
    "workflow list",
    async (options: ListFlags, only?: string) => (await library()).list(only, options),
  );
  onRun(
    addFolderOptions(workflow.command("init"))
      .description("write an Open Dynamic Workflow project here; agent-compose init writes a compose project")
      .option("-y, --yes", "ask nothing")
      .option("-p, --provider <name>", "its default provider (default: mock)")
      .option("--force", "replace files that are there")
      .addOption(new Option("--strict", "fail if any is there").conflicts("force"))
      .option("--run-smoke-test", "then run its example on mock")
      .addOption(reportOption()),
    "workflow init --yes --run-smoke-test",
    async (options: InitFlags) => (await import("../odw/init.js")).init(options),
  );
  onRun(
    addOdwProjectOptions(workflow.command("doctor")).description(
      "check an Open Dynamic Workflow project and its providers",
    ),
    "workflow doctor --profile ci",
    async (options: GlobalOptions) => (await import("../odw/doctor.js")).doctor(options),
  );
  onRun(
    workflow
      .command("plan <request>")
      .description("ask a model for a WorkflowSpec, check it, and save it if you approve; it is not run")
      .addOption(profileOption())
      .option(
        "-p, --provider <name>",
        "who plans (default: the endpoint in DYNAMIC_WORKFLOWS_LLM_API_BASE, _API_KEY and _MODEL)",
      )
      .option("-m, --model <name>", "the planner's model")
      .option("-o, --output <file>", "where to save it")
      .option("-y, --yes", "approve it without asking"),
    'workflow plan "Label each ticket, then sum up" --agent-profile sorter --agent-profile writer -p codex -o tickets.json',
    async (options: PlanOptions, request: string) =>
      (await import("../actions/workflow-plan.js")).plan(request, options),
  );
  onRun(
    workflow
      .command("save <run-id>")
      .description("keep the script that a run ran in this project, with a skill for it")
      .option("--name <name>", "what to call it (default: the workflow's name)"),
    "workflow save run_1f0c --name nightly-review",
    async (options: GlobalOptions & { name?: string }, runId: string) => (await library()).save(runId, options),
  );
}

/** Every `workflow` command takes these. A run is found by its id wherever it is, so only a new run uses the store. */
export function addPlaceOptions(command: Command): void {
  const scope = new Option("--storage-scope <scope>", "where a review's reports go: project is ./.codex-workflows");
  const store = [scope.choices(["codex-home", "project"]), new Option("--store-root <path>", "or below this folder")];
  for (const option of store) command.addOption(option.hideHelp(command.name() !== "run"));
  command.option("--cwd <folder>", "work in this folder").hook("preAction", () => {
    const { cwd } = command.opts<{ cwd?: string }>();
    try {
      if (cwd !== undefined) process.chdir(cwd);
    } catch {
      throw new UserError(`--cwd: ${resolve(String(cwd))} is not a folder`);
    }
  });
}
