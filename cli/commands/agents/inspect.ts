import type { Command } from "commander";
import { didYouMean, UserError } from "../../../guest/support/index.js";
import { api, inProject } from "../../link/client.js";
import { daemon } from "../../link/connection.js";
import { dockerOfUser } from "../../link/docker.js";
import { projectName } from "../../link/project-name.js";
import type { GlobalOptions } from "../../support/command.js";
import { onRun } from "../../support/command.js";
import { print, printJson, table } from "../../support/print.js";
import { unsupported } from "../../support/unsupported.js";

export function addListCommands(program: Command): void {
  for (const parent of [program, program.command("agent").description("list the project's agents")]) {
    onRun(parent.command("ls").description("list the project's agents"), "ls", (options: GlobalOptions) =>
      listAgents(options),
    );
  }
}

export function addInspectCommand(program: Command): void {
  onRun(
    program
      .command("inspect <kind-or-id> [reference]")
      .description("print a project, an agent, a run, a sandbox or an image as JSON"),
    "inspect agent reviewer",
    (options: GlobalOptions, kind: string, reference?: string) => inspect(kind, reference, options),
  );
}

const IN_PROJECT = ["agent", "run", "sandbox"] as const;
const KINDS = ["project", ...IN_PROJECT, "image"];

export async function listAgents(options: GlobalOptions): Promise<void> {
  const { project, agents } = await daemon().ask(inProject.$get, { param: { project: await projectName(options) } });
  if (options.json) return printJson({ project, agents });
  print(
    table(agents, {
      AGENT: (agent) => agent.name,
      PROVIDER: (agent) => agent.provider,
      MODEL: (agent) => agent.resolved_model,
      "MODEL SOURCE": (agent) => agent.model_source,
      IMAGE: (agent) => agent.image,
      DRIVER: (agent) => agent.driver,
      SCHEDULER: (agent) => agent.scheduler_enabled,
    }),
  );
}

export async function inspect(first: string, reference: string | undefined, options: GlobalOptions): Promise<void> {
  const word = first === "session" ? "sandbox" : first;
  if (word === "volume" || word === "cache") throw unsupported(`"inspect ${word}"`);
  if (word === "project")
    return printJson(
      await daemon().ask(inProject.$get, { param: { project: reference ?? (await projectName(options)) } }),
    );
  if (reference === undefined) {
    if (KINDS.includes(word)) throw new UserError(`say which ${word}: agent-compose inspect ${word} <name or id>`);
    return printJson(
      await daemon().ask(inProject.inspection.$get, {
        param: { project: await projectName(options) },
        query: { kind: "any", reference: first },
      }),
    );
  }
  if (word === "image")
    return printJson(
      await daemon().ask(api.images.inspect.$post, {
        json: { ...dockerOfUser(), names: [reference] },
      }),
    );
  const kind = IN_PROJECT.find((one) => one === word);
  if (!kind) throw new UserError(`inspect takes one of ${KINDS.join(", ")}.${didYouMean(word, KINDS)}`);
  printJson(
    await daemon().ask(inProject.inspection.$get, {
      param: { project: await projectName(options) },
      query: { kind, reference },
    }),
  );
}
