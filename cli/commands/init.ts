import type { Command } from "commander";
import { type GlobalOptions, onRun } from "../command.js";

export function addInitCommand(program: Command): void {
  onRun(
    program
      .command("init [folder]")
      .description("write a small project that runs at once on the mock provider")
      .option("--force", "replace files that are there"),
    "init demo",
    async (options: GlobalOptions, folder?: string) =>
      (await import("../actions/init.js")).init(folder ?? ".", options),
  );
}
