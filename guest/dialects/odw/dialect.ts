import { resolve } from "node:path";
import type { AnyNode, Program } from "acorn";
import { asJavaScript } from "../../isolate/javascript.js";
import { parseSource, type Source } from "../../isolate/source.js";
import { blank, editable, keepScopes, rewriteDefault } from "../../isolate/transform.js";
import { schemaCheck } from "../../providers/schema/check.js";
import { messageOf } from "../../support/errors.js";
import { filesBelow } from "../../support/files.js";
import { isObject, type JsonObject } from "../../support/json.js";
import { readText } from "../../support/text.js";
import type { RunOptions } from "../../workflow/options.js";
import { MAX_AGENT_CALLS } from "../../workflow/options.js";
import { type Dialect, HOOKS, lookupOf, type ParsedScript, type ScriptLookup } from "../../workflow/script/dialect.js";
import { detectDialect } from "../detect.js";
import { readMetaLiteral } from "../meta.js";
import { definitionNode, firstStatement, metaNode } from "../syntax.js";
import { answersFor } from "./answers.js";
import type { ArtifactFolder } from "./artifacts.js";
import { type Checked, checkCalls, refuseEscapes } from "./checks.js";
import { discover, discoverAll, type Library, resourceNamed } from "./discovery.js";
import { OdwError } from "./errors.js";
import type { OdwConfig } from "./prelude/base.js";
import { GLOBALS, preludeCode } from "./prelude/code.js";
import { idleKeys, ownProviders } from "./programs.js";
import { loadProject, type Project, redactedBy, settingsOf } from "./project.js";
import { providerOf } from "./routing.js";

const META_KEYS = ["name", "description", "phases", "version", "tags", "inputSchema"];

const defaultExport = (program: Program): AnyNode[] =>
  program.body.filter(({ type }) => type === "ExportDefaultDeclaration");

function bodyOf(source: Source, program: Program): ParsedScript["body"] {
  const body = editable(source);
  keepScopes(body, program, HOOKS);
  for (const node of defaultExport(program)) rewriteDefault(body, node, "__exported.value =");
  return body;
}

function readMeta(source: Source, program: Program): JsonObject {
  const { value, text, wrong } = readMetaLiteral(source, program, META_KEYS);
  for (const key of ["name", "description"]) text(value[key], `meta.${key}`);
  if (value.version !== undefined) text(value.version, "meta.version");
  for (const key of ["phases", "tags"]) {
    const { [key]: list = [] } = value;
    if (!Array.isArray(list)) throw wrong(`meta.${key}`, `meta.${key} must be an array of texts`);
    list.forEach((item, index) => void text(item, `meta.${key}[${index}]`));
  }
  try {
    if (value.inputSchema !== undefined && !isObject(value.inputSchema)) throw new Error("it must be a JSON Schema");
    if (isObject(value.inputSchema)) schemaCheck(value.inputSchema);
  } catch (error) {
    throw wrong("meta.inputSchema", `meta.inputSchema: ${messageOf(error)}`);
  }
  return value;
}

function checkWorkflow(
  source: Source,
  program: Program,
  known?: { project: Project; library: Library },
): Checked & { meta: JsonObject } {
  const meta = readMeta(source, program);
  refuseEscapes(source, program, [firstStatement(program) as AnyNode, ...defaultExport(program)]);
  return { meta, ...checkCalls(source, program, known) };
}

/** A mistake in a child must show before the parent has paid for anything. */
async function checkChildren(
  names: string[],
  known: { project: Project; library: Library },
  above: string[],
  seen: Set<string> = new Set(),
): Promise<void> {
  for (const name of names) {
    if (above.includes(name))
      throw new OdwError(
        "WORKFLOW_VALIDATION_ERROR",
        `workflows call each other in a cycle: ${[...above, name].join(" -> ")}`,
      );
    if (seen.has(name)) continue;
    seen.add(name);
    const { file } = resourceNamed(known.library.workflow, name);
    const source = await asJavaScript({ file, text: readText(file, "the child workflow") });
    const { name: dialect, program } = detectDialect(source);
    if (dialect === "odw" && program)
      await checkChildren(checkWorkflow(source, program, known).children, known, [...above, name], seen);
  }
}

function parseSharedAgent(source: Source, program: Program): ParsedScript {
  const imports = program.body.filter(
    (node) => node.type === "ImportDeclaration" && node.specifiers.some(({ local }) => local.name === "defineAgent"),
  );
  try {
    refuseEscapes(source, program, [...imports, ...defaultExport(program)]);
  } catch (error) {
    throw new OdwError("SHARED_AGENT_SECURITY_POLICY_VIOLATION", messageOf(error));
  }
  const body = bodyOf(source, program);
  for (const { start, end } of imports) blank(body, start, end);
  const meta = { name: "shared agent", description: source.file };
  return { meta, globals: ["__exported", "defineAgent", "console", "Date", "Math"], body, children: [] };
}

/** The engine's options for a run. Calls are routed one by one, so the caller's model is no override here. */
function engineOptionsOf(project: Project): RunOptions {
  const { provider, concurrency, maxAgentCalls = MAX_AGENT_CALLS, passEnv, redactEnv } = settingsOf(project);
  const { model, effort, forceModel, forceEffort, failFast, ...options } = project.options;
  return {
    ...options,
    provider: providerOf(project, provider).provider,
    providers: { ...ownProviders(project.config), ...options.providers },
    concurrency,
    maxAgentCalls,
    passEnv,
    redactEnv,
  };
}

async function parse(
  source: Source,
  from: ScriptLookup,
  program: Program = parseSource(source, "module"),
): Promise<ParsedScript> {
  if (!metaNode(program) && definitionNode(program, "defineAgent")) return parseSharedAgent(source, program);
  const project = from.alone ? undefined : loadProject(from);
  const known = project && { project, library: await discoverAll(project) };
  const { meta, children, warnings } = checkWorkflow(source, program, known);

  const body = bodyOf(source, program);
  const { start, end } = firstStatement(program) as AnyNode;
  body.overwrite(start, start + "export".length, "      ").appendLeft(end, ";__exported.begin(meta);");
  const { name, description, phases } = meta as { name: string; description: string; phases?: string[] };
  const parsed = {
    meta: { name, description, phases: phases?.map((title) => ({ title })) },
    globals: GLOBALS,
    body,
    children: [],
    // The configuration says which program a provider's name stands for, so the name alone tells of none that is missing.
    providers: [],
  };
  if (!known) return parsed;

  const { library } = known;
  await checkChildren(children, known, [name]);
  const problems = Object.values(library).flatMap((found) => found.problems.map(({ message }) => message));
  if (known.project.flags.strict && problems.length > 0)
    throw new OdwError("WORKFLOW_DISCOVERY_FAILED", problems.join("\n"));
  let folder: ArtifactFolder | undefined;
  const idle = idleKeys(known.project.config).join(", ");
  const namesWorkflows = /\bworkflow\s*\(/.test(source.text);
  // Tools import the files beside them.
  const besideTools = library.tool.files.flatMap((file) => filesBelow(resolve(file, ".."), /\.([mc]?[jt]s|json)$/));
  return {
    ...parsed,
    companions: [
      ...known.project.files,
      ...library.agent.files,
      ...new Set(besideTools),
      ...(namesWorkflows ? library.workflow.files : []),
    ],
    reports: [settingsOf(known.project).outDir],
    options: engineOptionsOf(known.project),
    warnings: [
      ...warnings,
      ...problems,
      ...(idle ? [`these keys of the configuration have no effect here: ${idle}`] : []),
    ],
    facts: { settings: settingsOf(known.project) as JsonObject },
    async follow(runDir, run) {
      folder = new (await import("./artifacts.js")).ArtifactFolder(runDir, run);
      return folder;
    },
    writeReports: async (ended) => folder?.end(ended),
  };
}

export const odw: Dialect = {
  name: "odw",
  folders: [],
  redacted: redactedBy,
  parse,
  async prelude(context) {
    const { header, asked } = context;
    const project = loadProject(lookupOf(context));
    const settings = settingsOf(project);
    const {
      profile,
      config: { defaultProvider, sharedAgents },
    } = project;
    const artifactsDir = resolve(header.workspace, settings.outDir, header.runId);
    const config: OdwConfig = {
      settings,
      runId: header.runId,
      cwd: header.workspace,
      artifactsDir,
      args: profile.args ?? {},
      profile: project.profileFacts,
      profileValues: project.profileValues,
      configPath: project.files.find((file) => !project.flags.profiles || !file.endsWith(project.flags.profiles)),
      aliases: Object.fromEntries(project.aliases),
      context: profile.context ?? {},
      strictTemplates: sharedAgents?.strictPromptTemplateVariables ?? true,
    };
    const hasDefault = Boolean(asked.provider ?? profile.run?.provider ?? defaultProvider ?? asked.mock);
    const answer = answersFor(project, await discoverAll(project), {
      onStart() {
        try {
          context.makeReportFolder(artifactsDir);
        } catch (error) {
          throw new OdwError(
            "ARTIFACT_WRITE_FAILED",
            `cannot make the run's folder ${artifactsDir}: ${messageOf(error)}`,
          );
        }
      },
      onDefaultProvider: () =>
        hasDefault ||
        context.warn("no provider is set, so calls that name none go to mock: choose one with --provider"),
    });
    return { code: preludeCode(), config: config as JsonObject, answer };
  },
  async findChild(reference, from) {
    const { type, name } = reference as { type: "workflow" | "agent"; name: string };
    const { file } = resourceNamed(await discover(loadProject(from), type), name);
    return { file, dialect: type === "agent" ? "odw" : undefined };
  },
};
