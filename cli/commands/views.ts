import { spawn } from "node:child_process";
import type { Command } from "commander";
import { refuseRemote } from "../link/connection.js";
import { findRunLocation } from "../runs/locations.js";
import type { GlobalOptions } from "../support/command.js";
import { onRun, wholeNumber } from "../support/command.js";
import { print, printJson, tell, warn } from "../support/print.js";

export function addViewCommands(program: Command): void {
  onRun(
    program
      .command("ui [run-id]")
      .description("show projects and runs in a browser, on an address that only this machine reaches")
      .option("--port <n>", "0 takes a free one", wholeNumber(0, 65_535), 0)
      .option("--no-open", "only print the address"),
    "ui --port 7411 --no-open",
    (options: UiOptions, runId?: string) => ui(runId, options),
  );
  onRun(
    program.command("mcp").description("serve workflows to a coding agent: an MCP server on standard input and output"),
    "mcp    # for a client to start, as in: codex mcp add agent-compose -- agent-compose mcp",
    async () => (await import("../mcp/server.js")).serveMcp(),
  );
}

export interface UiOptions extends GlobalOptions {
  port: number;
  open: boolean;
}

function openBrowser(url: string): void {
  const { BROWSER, DISPLAY, WAYLAND_DISPLAY } = process.env;
  const program = BROWSER || (process.platform === "darwin" ? "open" : (DISPLAY || WAYLAND_DISPLAY) && "xdg-open");
  if (!program) return;
  spawn(program, [url], { detached: true, stdio: "ignore" })
    .on("error", () => warn(`${program} could not be started: open the address yourself`))
    .unref();
}

export async function ui(runId: string | undefined, options: UiOptions): Promise<void> {
  refuseRemote("ui");
  const location = runId === undefined ? undefined : findRunLocation(runId);
  const { url, onceUrl } = await (await import("../views/web/server.js")).serve(options.port, location?.runId);
  if (options.json) printJson({ url });
  else print(url);
  tell("Whoever has this address can read and steer your runs. Ctrl-C closes it; runs go on.");
  if (options.open) openBrowser(onceUrl);
}
