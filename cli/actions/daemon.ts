import { about } from "../../daemon/api/about.js";
import { Home } from "../../daemon/home.js";
import { installUnit, removeUnit } from "../../daemon/service-unit.js";
import type { GlobalOptions } from "../command.js";
import { DAEMON_ARGS, daemon, refuseRemote, runningDaemon, stopDaemon } from "../connection.js";
import { formatDuration, print, printJson, table } from "../output/print.js";

const STATUS_WAIT_MS = 5000;

export async function version(options: GlobalOptions): Promise<void> {
  if (options.json) printJson(about());
  else print(about().version);
}

export async function status(options: GlobalOptions): Promise<void> {
  const reply = await runningDaemon(STATUS_WAIT_MS).version();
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
  await daemon().version();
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
