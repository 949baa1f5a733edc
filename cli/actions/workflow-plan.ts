import { statSync } from "node:fs";
import { basename, dirname, resolve } from "node:path";
import { UserError } from "../../guest/support/errors.js";
import { shellQuote } from "../../guest/support/text.js";
import { boundText } from "../../guest/workflow/dialects/spec/bound.js";
import { SLUG } from "../../guest/workflow/dialects/spec/schema.js";
import type { GlobalOptions } from "../command.js";
import { runOptionsOf } from "../commands/run-options.js";
import { scaffold } from "../init/scaffold.js";
import { askLine } from "../output/ask.js";
import { printJson, tell, warn } from "../output/print.js";
import { planWorkflow } from "../planner/plan.js";
import { specTree } from "../planner/tree.js";
import { withProjectProfiles } from "../workflows/profiles.js";

export interface PlanOptions extends GlobalOptions {
  output?: string;
  yes?: boolean;
}

export async function plan(request: string, flags: PlanOptions): Promise<void> {
  const dir = process.cwd();
  const output = flags.output && resolve(flags.output);
  if (output && statSync(output, { throwIfNoEntry: false })?.isDirectory())
    throw new UserError(`--output: ${output} is a folder`);
  const asked = runOptionsOf(flags);
  const { agentProfiles = {}, ...options } = await withProjectProfiles(asked, dir, flags.file);
  const profiles = Object.keys(agentProfiles).filter((name) => SLUG.test(name));
  const planner = options.provider
    ? (await import("../planner/provider.js")).providerPlanner(dir, options, profiles)
    : (await import("../planner/endpoint.js")).endpointPlanner(dir, options.forceModel);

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
  if (!approved) throw new UserError("the plan was not approved, and nothing was written", 1);
}
