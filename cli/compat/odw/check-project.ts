import { accessSync, constants, existsSync } from "node:fs";
import { dirname, resolve } from "node:path";
import { discoverAll, loadProject, programOf, providerOf, settingsOf } from "../../../guest/dialects/odw/index.js";
import { ADAPTERS } from "../../../guest/providers/index.js";
import { codeOf, EXIT, messageOf, UserError } from "../../../guest/support/index.js";
import { type Finding, findingsText } from "../../doctor/finding.js";
import { checkNode } from "../../doctor/machine.js";
import { checkProgram } from "../../doctor/providers.js";
import type { GlobalOptions } from "../../support/command.js";
import { print, printJson } from "../../support/print.js";
import { dialectOptionsOf, type OdwFlags } from "./flags.js";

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

/** Here exit code 4 says that a provider is missing, and so cannot stand for a missing profile. */
function projectIn(dir: string, flags: OdwFlags): ReturnType<typeof loadProject> {
  try {
    return loadProject({ roots: [dir], options: { dialectOptions: dialectOptionsOf(flags) } });
  } catch (error) {
    throw codeOf(error) === "PROFILE_NOT_FOUND" ? new UserError(messageOf(error)) : error;
  }
}

/** Checks an Open Dynamic Workflow project. Only a missing default provider fails it. */
export async function checkProject(flags: GlobalOptions & OdwFlags): Promise<void> {
  const dir = process.cwd();
  const project = projectIn(dir, flags);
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
  if (!ok) throw new UserError(`the default provider, ${needed}, cannot be run`, EXIT.unsupported);
}
