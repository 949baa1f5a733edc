import { accessSync, constants, existsSync } from "node:fs";
import { dirname, resolve } from "node:path";
import { ADAPTERS } from "../../guest/providers/registry.js";
import { UserError } from "../../guest/support/errors.js";
import { discoverAll } from "../../guest/workflow/dialects/odw/discovery.js";
import { loadProject, settingsOf } from "../../guest/workflow/dialects/odw/project.js";
import { programOf, providerOf } from "../../guest/workflow/dialects/odw/routing.js";
import type { GlobalOptions } from "../command.js";
import { dialectOptionsOf, type OdwFlags } from "../commands/odw-options.js";
import { type Finding, findingsText } from "../doctor/finding.js";
import { checkNode } from "../doctor/machine.js";
import { checkProgram } from "../doctor/providers.js";
import { print, printJson } from "../output/print.js";

function checkWritable(check: string, path: string): Finding {
  let nearest = path;
  while (!existsSync(nearest)) nearest = dirname(nearest);
  try {
    accessSync(nearest, constants.W_OK);
    return { check, status: "ok", detail: path };
  } catch {
    return { check, status: "problem", detail: `${nearest} cannot be written` };
  }
}

/** Checks an Open Dynamic Workflow project. Only a missing default provider fails it. */
export async function doctor(flags: GlobalOptions & OdwFlags): Promise<void> {
  const dir = process.cwd();
  const project = loadProject({ roots: [dir], options: { dialectOptions: dialectOptionsOf(flags) } });
  const settings = settingsOf(project);
  const needed = providerOf(project, settings.provider).provider;
  const defined = Object.values(await discoverAll(project)).flatMap(({ type, resources, problems }): Finding[] => [
    { check: `${type}s`, status: "ok", detail: `${resources.length} found` },
    ...problems.map(({ message }): Finding => ({ check: `${type}s`, status: "warning", detail: message })),
  ]);
  const programs = await Promise.all(
    Object.keys(ADAPTERS).map((provider) =>
      checkProgram({ provider, ...programOf(project, provider) }, provider === needed),
    ),
  );
  const findings = [
    checkNode(),
    checkWritable("project", dir),
    checkWritable("artifacts", resolve(settings.outDir)),
    ...defined,
    ...programs,
  ];
  const ok = !programs.some(({ status }) => status === "problem");
  if (flags.json || (flags.report ?? "pretty") !== "pretty") printJson({ ok, defaultProvider: needed, findings });
  else print(findingsText(findings));
  if (!ok) throw new UserError(`the default provider, ${needed}, cannot be run`, 4);
}
