import { statSync } from "node:fs";
import { basename, dirname, resolve } from "node:path";
import type { Command } from "commander";
import { boundText, SLUG } from "../../../guest/dialects/spec/index.js";
import { EXIT, shellQuote, UserError } from "../../../guest/support/index.js";
import { endpointPlanner } from "../../planner/endpoint.js";
import { planWorkflow } from "../../planner/plan.js";
import { providerPlanner } from "../../planner/provider.js";
import { specTree } from "../../planner/tree.js";
import { askLine } from "../../support/ask.js";
import type { GlobalOptions } from "../../support/command.js";
import { onRun } from "../../support/command.js";
import { printJson, tell, warn } from "../../support/print.js";
import { scaffold } from "../../support/scaffold.js";
import { withProjectProfiles } from "../../workflows/profiles.js";
import { profileOption, runOptionsOf } from "./flags.js";

export function addPlanCommand(workflow: Command): void {
  onRun(
    workflow
      .command("plan <request>")
      .description("ask a model for a WorkflowSpec, check it, and save it if you approve; it is not run")
      .addOption(profileOption())
      .option(
        "-p, --provider <name>",
        "who plans (default: the endpoint in DYNAMIC_WORKFLOWS_LLM_API_BASE, _API_KEY and _MODEL)",
      )
      .option("-m, --model <name>", "the planner's model")
      .option("-o, --output <file>", "where to save it")
      .option("-y, --yes", "approve it without asking"),
    'workflow plan "Label each ticket, then sum up" --agent-profile sorter --agent-profile writer -p codex -o tickets.json',
    (options: PlanOptions, request: string) => plan(request, options),
  );
}

export interface PlanOptions extends GlobalOptions {
  output?: string;
  yes?: boolean;
}

export async function plan(request: string, flags: PlanOptions): Promise<void> {
  const dir = process.cwd();
  const output = flags.output && resolve(flags.output);
  if (output && statSync(output, { throwIfNoEntry: false })?.isDirectory())
    throw new UserError(`--output: ${output} is a folder`);
  const asked = await runOptionsOf(flags);
  const { agentProfiles = {}, ...options } = await withProjectProfiles(asked, dir, flags.file);
  const profiles = Object.keys(agentProfiles).filter((name) => SLUG.test(name));
  const planner = options.provider ? providerPlanner(dir, options, profiles) : endpointPlanner(dir, options.forceModel);

  const planned = await planWorkflow(request, profiles, planner);
  const { spec, agentCalls, warnings } = planned;
  if (!flags.json) printJson(spec);
  tell(`\n${specTree(spec)}\n\n${boundText(agentCalls)}`);
  warnings.forEach(warn);
  const approved = flags.yes === true || /^y(es)?$/i.test(await askLine("Approve this plan? [y/N] "));
  if (approved && output) {
    scaffold(dirname(output), { [basename(output)]: `${JSON.stringify(spec, null, 2)}\n` }, true);
    const allowed = Object.keys(asked.agentProfiles ?? {}).map((name) => ` --agent-profile ${name}`);
    tell(`Saved. Run it with: agent-compose workflow run ${shellQuote(`${flags.output}`)}${allowed.join("")}`);
  }
  if (flags.json) printJson({ ...planned, approved, output: approved ? output : undefined });
  if (!approved) throw new UserError("the plan was not approved, and nothing was written", EXIT.failed);
}
