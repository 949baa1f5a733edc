import type { Command } from "commander";
import type { StopOptions } from "../actions/daemon.js";
import { type GlobalOptions, onRun } from "../command.js";

const actions = (): Promise<typeof import("../actions/daemon.js")> => import("../actions/daemon.js");

export function addDaemonCommands(program: Command): void {
  const daemon = program
    .command("daemon")
    .description("run the daemon in the foreground; other commands start it when they need it");
  onRun(daemon, "daemon", async () => {
    await (await import("../../daemon/daemon.js")).runDaemon();
    process.exit(); // A build that is still streaming must not keep a stopped daemon alive.
  });
  onRun(
    daemon
      .command("stop")
      .description("stop the daemon and its jobs; sticky sandboxes stay")
      .option("--keep-jobs", "leave running jobs for the next daemon"),
    "daemon stop --keep-jobs",
    async (options: StopOptions) => (await actions()).stop(options),
  );
  const descriptions = {
    restart: "start the daemon afresh, to read daemon.env again; its jobs go on",
    install: "write a systemd or launchd user unit that starts the daemon after a reboot or a crash",
    uninstall: "remove that unit",
  };
  for (const name of ["restart", "install", "uninstall"] as const) {
    onRun(daemon.command(name).description(descriptions[name]), `daemon ${name}`, async (options: GlobalOptions) =>
      (await actions())[name](options),
    );
  }
  onRun(
    program.command("status").description("say whether the daemon is running"),
    "status",
    async (options: GlobalOptions) => (await actions()).status(options),
  );
  onRun(program.command("version").description("print the version"), "version", async (options: GlobalOptions) =>
    (await actions()).version(options),
  );
}
