import type { Command } from "commander";
import { about } from "../../daemon/api/about.js";
import { Home } from "../../daemon/support/home.js";
import { installUnit, removeUnit } from "../../daemon/support/service-unit.js";
import { api } from "../link/client.js";
import { DAEMON_ARGS, daemon, refuseRemote, runningDaemon, stopDaemon } from "../link/connection.js";
import type { GlobalOptions } from "../support/command.js";
import { onRun } from "../support/command.js";
import { formatDuration, print, printJson, table } from "../support/print.js";

export function addDaemonCommands(program: Command): void {
  const group = program
    .command("daemon")
    .description("run the daemon in the foreground; other commands start it when they need it");
  onRun(group, "daemon", async () => {
    await (await import("../../daemon/daemon.js")).runDaemon(async (logger) =>
      (await import("../views/web/shared.js")).sharedViews(logger),
    );
    process.exit(); // A build that is still streaming must not keep a stopped daemon alive.
  });
  onRun(
    group
      .command("stop")
      .description("stop the daemon and its jobs; sticky sandboxes stay")
      .option("--keep-jobs", "leave running jobs for the next daemon"),
    "daemon stop --keep-jobs",
    (options: StopOptions) => stop(options),
  );
  const descriptions = {
    restart: "start the daemon afresh, to read daemon.env again; its jobs go on",
    install: "write a systemd or launchd user unit that starts the daemon after a reboot or a crash",
    uninstall: "remove that unit",
  };
  for (const name of ["restart", "install", "uninstall"] as const) {
    onRun(group.command(name).description(descriptions[name]), `daemon ${name}`, (options: GlobalOptions) =>
      ({ restart, install, uninstall })[name](options),
    );
  }
  onRun(
    program.command("status").description("say whether the daemon is running"),
    "status",
    (options: GlobalOptions) => status(options),
  );
  onRun(program.command("version").description("print the version"), "version", (options: GlobalOptions) =>
    printVersion(options),
  );
}

const STATUS_WAIT_MS = 5000;

export async function printVersion(options: GlobalOptions): Promise<void> {
  if (options.json) printJson(about());
  else print(about().version);
}

export async function status(options: GlobalOptions): Promise<void> {
  const reply = await runningDaemon(STATUS_WAIT_MS).ask(api.version.$get, {});
  if (options.json) printJson(reply);
  else
    print(
      table([reply], {
        STATUS: () => "running",
        UPTIME: ({ uptime_ms }) => formatDuration(uptime_ms),
        VERSION: (one) => one.version,
      }),
    );
}

export interface StopOptions extends GlobalOptions {
  keepJobs?: boolean;
}

export async function stop(options: StopOptions): Promise<void> {
  const wasRunning = await stopDaemon(options.keepJobs === true);
  if (options.json) printJson({ stopped: wasRunning });
  else print(wasRunning ? "The daemon has stopped." : "No daemon was running.");
}

export async function restart(options: GlobalOptions): Promise<void> {
  refuseRemote("daemon restart");
  await stopDaemon(true);
  await daemon().ask(api.version.$get, {});
  await status(options);
}

export async function install(options: GlobalOptions): Promise<void> {
  refuseRemote("daemon install");
  const home = new Home();
  home.make();
  const unit = installUnit(home, [process.execPath, ...DAEMON_ARGS]);
  if (options.json) printJson(unit);
  else print(`Wrote ${unit.path}\nTo put it to work now:\n  ${unit.commands.join("\n  ")}`);
}

export async function uninstall(options: GlobalOptions): Promise<void> {
  refuseRemote("daemon uninstall");
  const path = removeUnit(new Home());
  if (options.json) printJson({ removed: path ?? null });
  else print(path ? `Removed ${path}` : "No unit was installed.");
}
