import { type Command, Option } from "commander";
import type { ConfigOptions, UpOptions } from "../actions/compose.js";
import type { ListOptions } from "../actions/project.js";
import { type GlobalOptions, onRun, wholeNumber } from "../command.js";

const actions = (): Promise<typeof import("../actions/project.js")> => import("../actions/project.js");

export function addProjectCommands(program: Command): void {
  onRun(
    program
      .command("config")
      .description("check the compose file and all it refers to, and print it")
      .option("--quiet", "print only problems"),
    "config --quiet",
    async (options: ConfigOptions) => (await import("../actions/compose.js")).config(options),
  );
  const project = program.command("project").description("deploy, list and remove projects");
  for (const parent of [program, project]) {
    const driver = new Option("--driver <name>", "run every agent on this driver; local isolates nothing").choices([
      "docker",
      "local",
    ]);
    onRun(
      parent.command("up").description("build images, deploy the project and arm its triggers").addOption(driver),
      "up",
      async (options: UpOptions) => (await import("../actions/compose.js")).up(options),
    );
    onRun(
      parent.command("down").description("stop the project's jobs and sandboxes; its runs and history stay"),
      "down",
      async (options: GlobalOptions) => (await actions()).down(options),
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
    async (options: ListOptions) => (await actions()).list(options),
  );
}
