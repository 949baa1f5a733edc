import { type Command, Option } from "commander";
import type { UiOptions } from "../actions/ui.js";
import { onRun, wholeNumber } from "../command.js";

export function watchOption(): Option {
  return new Option("--watch", "show it in a dashboard; closing that leaves it going").conflicts("json");
}

export function addViewCommands(program: Command): void {
  onRun(
    program
      .command("ui [run-id]")
      .description("show projects and runs in a browser, on an address that only this machine reaches")
      .option("--port <n>", "0 takes a free one", wholeNumber(0, 65_535), 0)
      .option("--no-open", "only print the address"),
    "ui --port 7411 --no-open",
    async (options: UiOptions, runId?: string) => (await import("../actions/ui.js")).ui(runId, options),
  );
  onRun(
    program.command("mcp").description("serve workflows to a coding agent: an MCP server on standard input and output"),
    "mcp    # for a client to start, as in: codex mcp add agent-compose -- agent-compose mcp",
    async () => (await import("../entries.js")).withEntry("mcp", ({ serveMcp }) => serveMcp()),
  );
}
