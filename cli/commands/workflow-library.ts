import { resolve } from "node:path";
import { type Command, Option } from "commander";
import { UserError } from "../../guest/support/errors.js";
import { type GlobalOptions, onRun } from "../command.js";

const library = (): Promise<typeof import("../actions/workflow-library.js")> =>
  import("../actions/workflow-library.js");

/** The commands that find and make workflows. */
export function addLibraryCommands(workflow: Command): void {
  onRun(
    workflow
      .command("list")
      .aliases(["ls", "workflows"])
      .description("list the project's, saved and built-in workflows"),
    "workflow list",
    async (options: GlobalOptions) => (await library()).list(options),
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
