import type { Command } from "commander";
import { findComposeFile } from "../../../daemon/compose/find.js";
import { loadProject } from "../../../daemon/projects/load.js";
import { EXIT, plural, UserError } from "../../../guest/support/index.js";
import { api } from "../../link/client.js";
import { daemon } from "../../link/connection.js";
import { type GlobalOptions, onRun } from "../../support/command.js";
import { print, printJson, table } from "../../support/print.js";

export function addNotifyCommands(program: Command): void {
  onRun(
    program
      .command("notify")
      .description("tell people of failures and questions")
      .command("test")
      .description("send one message to each of the compose file's notify channels, and show what they answer"),
    "notify test",
    (options: GlobalOptions) => test(options),
  );
}

/** The project need not be up, so that an address can be tried before it is deployed. */
async function test(options: GlobalOptions): Promise<void> {
  const file = options.projectName ? undefined : (await loadProject(findComposeFile(options.file))).project.spec;
  const project = options.projectName ?? String(file?.name);
  const { results } = await daemon().ask(api.notify.test.$post, {
    json: { project, notify: file && (file.notify ?? []) },
  });
  if (options.json) printJson({ results });
  else
    print(
      table(results, {
        CHANNEL: (one) => one.channel,
        SENT: (one) => one.ok,
        STATUS: (one) => one.status,
        ANSWER: (one) => one.answer,
      }),
    );
  const failed = results.filter(({ ok }) => !ok).length;
  if (failed > 0) throw new UserError(`${plural(failed, "channel")} did not take the message`, EXIT.failed);
}
