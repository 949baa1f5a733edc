import type { Command } from "commander";
import { Home } from "../../daemon/support/home.js";
import { refuseRemote } from "../link/connection.js";
import { type GlobalOptions, onRun } from "../support/command.js";
import { print, printJson, tell } from "../support/print.js";

export function addBackupCommands(program: Command): void {
  onRun(
    program.command("backup <file>").description("write the home, with its keys, into one file; jobs go on meanwhile"),
    "backup home.tar.gz",
    async ({ json }: GlobalOptions, file: string) => {
      refuseRemote("backup");
      const path = await (await import("../backup/back-up.js")).backUp(new Home(), file);
      if (json) return printJson({ path });
      print(path);
      tell("It holds the projects' model keys, forge tokens and private keys, unencrypted. Keep it as you keep those.");
    },
  );
  onRun(
    program.command("restore <file>").description("fill an empty home from a backup"),
    "restore home.tar.gz",
    async ({ json }: GlobalOptions, file: string) => {
      refuseRemote("restore");
      const home = new Home();
      await (await import("../backup/restore.js")).restore(home, file);
      if (json) return printJson({ home: home.path });
      print(`Restored ${home.path}.`);
      tell(
        "Its jobs and triggers go on with the next command. Stop the daemon of the old home first, or both will work.",
      );
    },
  );
}
