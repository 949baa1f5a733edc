import { type Command, Option } from "commander";
import { ROLES, type Role } from "../../daemon/store/tokens.js";
import { api } from "../link/client.js";
import { daemon } from "../link/connection.js";
import { type GlobalOptions, onRun } from "../support/command.js";
import { print, printJson, table, tell } from "../support/print.js";

export function addTokenCommands(program: Command): void {
  const group = program.command("token").description("give people access to the daemon's page and to --host");
  const role = new Option(
    "--role <role>",
    "a viewer reads, an approver also answers, stops and retries, and an admin does all",
  );
  onRun(
    group
      .command("add <name>")
      .description("make a person's token, and print it once")
      .addOption(role.choices(ROLES).makeOptionMandatory()),
    "token add dana --role approver",
    async (options: GlobalOptions & { role: Role }, name: string) => {
      const made = await daemon().ask(api.tokens.$post, { json: { name, role: options.role } });
      if (options.json) return printJson(made);
      print(made.token);
      tell("It is not shown again. It signs in on the page, and goes into AGENT_COMPOSE_AUTH_TOKEN for --host.");
    },
  );
  onRun(group.command("ls").description("list who has a token"), "token ls", async (options: GlobalOptions) => {
    const reply = await daemon().ask(api.tokens.$get, {});
    if (options.json) printJson(reply);
    else
      print(
        table(reply.tokens, { NAME: (one) => one.name, ROLE: (one) => one.role, CREATED: (one) => one.created_at }),
      );
  });
  onRun(
    group.command("rm <name>").description("remove a token, and end its sessions"),
    "token rm dana",
    async (options: GlobalOptions, name: string) => {
      const reply = await daemon().ask(api.tokens[":name"].$delete, { param: { name } });
      if (options.json) printJson(reply);
      else print(`Removed the token of ${name}.`);
    },
  );
}
