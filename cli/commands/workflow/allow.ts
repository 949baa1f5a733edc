import type { Command } from "commander";
import { EXIT, plain, UserError } from "../../../guest/support/index.js";
import { askLine } from "../../support/ask.js";
import { type GlobalOptions, onRun } from "../../support/command.js";
import { print, printJson, tell } from "../../support/print.js";
import { allow, readRequest } from "../../workflows/allowances.js";

export function addAllowCommand(workflow: Command): void {
  onRun(
    workflow
      .command("allow <request>")
      .description("let the MCP server run a workflow that can write on this machine, once")
      .option("--always", "for as long as its files stay the same"),
    "workflow allow 3f9c41d2e07ab655",
    async (options: GlobalOptions & { always?: boolean }, id: string) => {
      const request = readRequest(id);
      const span = options.always ? "always" : "once";
      // The id came through a model, so the person is told what it stands for.
      tell(plain(request.question));
      if (process.stdin.isTTY && !/^y(es)?$/i.test(await askLine("[y/N] ")))
        throw new UserError("it was not allowed", EXIT.failed);
      allow(request, span);
      if (options.json) printJson({ allowed: span });
      else print(`Allowed ${span}. Have your agent try again.`);
    },
  );
}
