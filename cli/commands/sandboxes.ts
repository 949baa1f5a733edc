import type { Command } from "commander";
import type { FilesOptions } from "../actions/files.js";
import type { ChangeOptions, PruneOptions, PsOptions } from "../actions/sandboxes.js";
import { duration, type GlobalOptions, onRun, words } from "../command.js";

const actions = (): Promise<typeof import("../actions/sandboxes.js")> => import("../actions/sandboxes.js");

export function addSandboxCommands(program: Command): void {
  const sandbox = program.command("sandbox").description("list, stop, resume and remove sandboxes");
  for (const list of [program.command("ps"), sandbox.command("ls")]) {
    onRun(
      list
        .description("list the project's sandboxes")
        .option("-a, --all", "also those that are not running")
        .option("--status <list>", "only these: pending, running, stopped, failed, deleting", words)
        .option("--verbose", "full ids, driver, image and workspace"),
      "ps --all",
      async (options: PsOptions) => (await actions()).ps(options),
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
      async (options: ChangeOptions, ids: string[]) => (await actions()).change("stop", ids, options),
    );
    onRun(
      parent.command("resume <sandbox...>").description("start stopped sandboxes again"),
      "resume 3f2a9c1d7b64",
      async (options: ChangeOptions, ids: string[]) => (await actions()).change("resume", ids, options),
    );
    onRun(
      parent
        .command("rm <sandbox...>")
        .description("delete sandboxes with their workspaces")
        .option("--force", "also those that are running"),
      "rm 3f2a9c1d7b64",
      async (options: ChangeOptions, ids: string[]) => (await actions()).change("remove", ids, options),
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
      .option("--include-orphans", "also the project's containers that the daemon has no record of")
      .option("--force", "delete them; without this they are only listed"),
    "sandbox prune --older-than 7d --force",
    async (options: PruneOptions) => (await actions()).prune("sandbox", options),
  );
  onRun(
    program
      .command("files <id>")
      .description("list the files that a run made or changed, or all in a sandbox's workspace")
      .option("-a, --all", "for a run: all in its workspace"),
    "files 9b1e44c07a2d",
    async (options: FilesOptions, id: string) => (await import("../actions/files.js")).files(id, options),
  );
  onRun(
    program
      .command("cp <id[:path]> <destination>")
      .description('copy out what "files" lists, or one file or folder of the workspace'),
    "cp 9b1e44c07a2d:report.md .",
    async (options: GlobalOptions, source: string, destination: string) =>
      (await import("../actions/files.js")).copy(source, destination, options),
  );
}
