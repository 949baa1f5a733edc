import { UserError } from "../../guest/support/errors.js";
import { didYouMean } from "../../guest/support/suggest.js";
import type { GlobalOptions } from "../command.js";
import { unsupported } from "../commands/unsupported.js";
import { daemon } from "../connection.js";
import { print, printJson, table } from "../output/print.js";
import { projectName } from "../project-name.js";

const IN_PROJECT = ["agent", "run", "sandbox"] as const;
const KINDS = ["project", ...IN_PROJECT, "image"];

export async function listAgents(options: GlobalOptions): Promise<void> {
  const { project, agents } = await daemon().project(await projectName(options));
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
  if (word === "project") return printJson(await daemon().project(reference ?? (await projectName(options))));
  if (reference === undefined) {
    if (KINDS.includes(word)) throw new UserError(`say which ${word}: agent-compose inspect ${word} <name or id>`);
    return printJson(await daemon().inspect(await projectName(options), { kind: "any", reference: first }));
  }
  if (word === "image") return (await import("./images.js")).inspect(reference);
  const kind = IN_PROJECT.find((one) => one === word);
  if (!kind) throw new UserError(`inspect takes one of ${KINDS.join(", ")}.${didYouMean(word, KINDS)}`);
  printJson(await daemon().inspect(await projectName(options), { kind, reference }));
}
