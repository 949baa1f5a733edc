import { setTimeout as sleep } from "node:timers/promises";
import { about } from "../../daemon/api/about.js";
import { Home } from "../../daemon/home.js";
import { UserError } from "../../guest/support/errors.js";
import { accepts } from "../../guest/support/socket.js";
import type { GlobalOptions } from "../command.js";
import { runningDaemon } from "../connection.js";
import { formatDuration, print, printJson, table } from "../output/print.js";

const STATUS_WAIT_MS = 5000;
const STOP_WAIT_MS = 120_000;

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

export async function stop(options: GlobalOptions): Promise<void> {
  const { socket } = new Home();
  const wasRunning = await accepts(socket);
  if (wasRunning) {
    const { pid } = await runningDaemon().shutdown();
    for (const deadline = Date.now() + STOP_WAIT_MS; await accepts(socket); await sleep(20)) {
      if (Date.now() > deadline) throw new UserError(`the daemon (process ${pid}) has not stopped yet`, 1);
    }
  }
  if (options.json) printJson({ stopped: wasRunning });
  else print(wasRunning ? "The daemon has stopped." : "No daemon was running.");
}
