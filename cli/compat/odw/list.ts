import { relative } from "node:path";
import type { Problem, ResourceType } from "../../../guest/dialects/odw/index.js";
import { discover, loadProject, missingFolders, remarksOn } from "../../../guest/dialects/odw/index.js";
import { EXIT, plural, UserError } from "../../../guest/support/index.js";
import { print, printJson, safeJson, table, tell, warn } from "../../support/print.js";
import type { ListFlags } from "./flags.js";
import { dialectOptionsOf } from "./flags.js";

const INIT_HINT = "To set up a project: odw init";

/** Lists what an Open Dynamic Workflow project defines. `kind` is in the plural. */
export async function listResources(kind: string | undefined, flags: ListFlags): Promise<void> {
  if (flags.dir && !kind) throw new UserError("--dir needs a kind: workflows, agents or tools");
  if (kind && (flags.workflowsDir ?? flags.agentsDir ?? flags.toolsDir))
    throw new UserError(`to list only ${kind}, name their folder with --dir`);
  const dir = process.cwd();
  const project = loadProject({ roots: [dir], options: { dialectOptions: dialectOptionsOf(flags) } });
  const resourceTypes = (["workflow", "agent", "tool"] as ResourceType[]).filter(
    (type) => !kind || kind === `${type}s`,
  );
  const folderOf = (type: ResourceType): string | undefined => flags.dir ?? flags[`${type}sDir`];
  const found = await Promise.all(resourceTypes.map((type) => discover(project, type, folderOf(type))));
  const resources = found
    .flatMap((one) => one.resources)
    .map(({ file, details, ...resource }) => ({
      ...resource,
      ...details,
      requiredInputs: resource.type === "workflow" ? undefined : resource.inputSchema?.required,
      id: resource.type === "workflow" ? undefined : resource.name,
      path: relative(dir, file),
      valid: true,
    }));
  const hint = project.files.length === 0 ? { code: "PROJECT_INIT_MISSING", message: INIT_HINT } : undefined;
  const told = (resourceType: ResourceType, severity: string, { file, code, message }: Problem) => ({
    ...{ severity, resourceType, path: relative(dir, file), code, message },
    hint: code === "LIST_DIRECTORY_NOT_FOUND" ? hint : undefined,
  });
  const problems = found.flatMap(({ type, problems: own }) =>
    [...own, ...missingFolders(project, type, folderOf(type))].map((one) =>
      told(type, flags.strict ? "error" : "warning", one),
    ),
  );
  const remarks = resourceTypes.flatMap((type) => remarksOn(project, type).map((one) => told(type, "warning", one)));
  const configDiagnostics = [...problems.filter(({ code }) => code.startsWith("CONFIG_")), ...remarks];
  const [warnings, errors] = flags.strict ? [[], problems] : [problems, []];
  const summary = {
    discoveredCount: resources.length + problems.length,
    validCount: resources.length,
    warningCount: warnings.length,
    errorCount: errors.length,
    configWarningCount: configDiagnostics.filter(({ severity }) => severity === "warning").length,
    configErrorCount: configDiagnostics.filter(({ severity }) => severity === "error").length,
    countsByType: Object.fromEntries(found.map((one) => [one.type, one.resources.length])),
  };
  const status = errors.length > 0 ? "failed" : warnings.length > 0 ? "partially_succeeded" : "succeeded";
  const schemaVersion = "open-dynamic-workflow.list.v1";

  if (flags.json || flags.report === "json") {
    printJson({ schemaVersion, status, resourceTypes, resources, warnings, errors, summary, configDiagnostics });
  } else if (flags.report === "jsonl") {
    const lines = [
      ...resources.map((resource) => ({ type: "list.resource", resource })),
      ...problems.map((problem) => ({ type: `list.${problem.severity}`, [problem.severity]: problem, ...problem })),
      ...configDiagnostics.map((diagnostic) => ({ type: "list.configDiagnostic", diagnostic })),
      { type: "list.summary", status, summary },
    ];
    for (const line of lines) print(safeJson({ schemaVersion, ...line }));
  } else {
    for (const { code, message } of [...problems, ...(flags.verbose ? remarks : [])]) warn(`${message} (${code})`);
    if (resources.length === 0 && hint) tell(hint.message);
    print(
      table(resources, {
        KIND: (one) => one.type,
        NAME: (one) => one.name,
        FILE: (one) => one.path,
        DESCRIPTION: (one) => one.description,
      }),
    );
  }
  if (errors.length > 0) throw new UserError(`${plural(errors.length, "file")} cannot be used`, EXIT.noDaemon);
}
