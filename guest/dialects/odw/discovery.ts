import { existsSync, realpathSync } from "node:fs";
import { extname, join, relative, resolve } from "node:path";
import picomatch from "picomatch";
import { asJavaScript } from "../../isolate/javascript.js";
import { parseSource, type Source, SourceError } from "../../isolate/source.js";
import { schemaCheck } from "../../providers/schema/index.js";
import { messageOf } from "../../support/errors.js";
import { filesBelow, isFile } from "../../support/files.js";
import type { Json } from "../../support/index.js";
import { isObject, type JsonObject } from "../../support/json.js";
import { didYouMean } from "../../support/suggest.js";
import { readText } from "../../support/text.js";
import { literalIfAny } from "../meta.js";
import { constantsOf, definitionNode, metaNode, propertyOf } from "../syntax.js";
import { readTools } from "../tools/definitions.js";
import { OdwError } from "./errors.js";
import type { Project } from "./project.js";

export type ResourceType = "workflow" | "agent" | "tool";

/** Its `name` is the one that it declares, never its file's. */
export interface Resource {
  type: ResourceType;
  name: string;
  description?: string;
  file: string;
  inputSchema?: JsonObject;
  /** More of what it declares, for listings. */
  details?: JsonObject;
  mistake?: string;
}

export interface Discovery {
  type: ResourceType;
  resources: Resource[];
  /** Every file that matched, with the modules that define nothing. */
  files: string[];
  problems: Problem[];
}

export interface Problem {
  file: string;
  code: string;
  message: string;
  /** Of the definition that it is in, where that could be read. */
  name?: string;
}

const SCRIPT = /(?<!\.d)\.([mc]?js|ts)$/;
const FOLDERS = { workflow: "workflows", agent: ".open-dynamic-workflow/agents", tool: ".open-dynamic-workflow/tools" };
const AGENT_ID = /^[a-z0-9][a-z0-9._-]*$/;

/** From the project's folder, or nothing for one that leads out of it. */
function insideOf(root: string, pattern: string): string | undefined {
  const path = relative(root, resolve(root, pattern.replaceAll("\\", "/")));
  return path.split("/")[0] === ".." ? undefined : path || ".";
}

function patternsOf(
  { config }: Project,
  type: ResourceType,
  folder?: string,
): { include: string[]; exclude: string[] } {
  const { workflow, sharedAgents, tools } = config;
  const own = { workflow: { ...workflow?.discovery, ...workflow, dir: undefined }, agent: sharedAgents, tool: tools }[
    type
  ];
  const include = (!folder && own?.include) || [`${folder ?? own?.dir ?? FOLDERS[type]}/**`];
  return { include, exclude: own?.exclude ?? [] };
}

/** What is wrong with the patterns themselves. With `--strict`, that is a mistake in the configuration. */
function patternProblems(project: Project, type: ResourceType, folder?: string): Problem[] {
  const problems = Object.values(patternsOf(project, type, folder))
    .flat()
    .flatMap((file): Problem[] => {
      if (!project.roots.some((root) => insideOf(root, file)))
        return [
          {
            file,
            code: "CONFIG_PATH_OUTSIDE_WORKSPACE",
            message: `the pattern "${file}" leads out of the project, and is not used`,
          },
        ];
      return picomatch.scan(file).isGlob || extname(file)
        ? []
        : [
            {
              file,
              code: "CONFIG_PATH_DIRECTORY_ONLY",
              message: `the pattern "${file}" matches no file: write "${join(file, "**")}"`,
            },
          ];
    });
  if (project.flags.strict && problems.length > 0)
    throw new OdwError(
      "CONFIG_VALIDATION_ERROR",
      problems.map(({ code, message }) => `${message} (${code})`).join("\n"),
    );
  return problems;
}

/** The folders that would be searched, if they were there. */
export function missingFolders(project: Project, type: ResourceType, folder?: string): Problem[] {
  const bases = patternsOf(project, type, folder).include.map((pattern) => picomatch.scan(pattern).base);
  return [...new Set(bases)]
    .filter((base) => !project.roots.some((root) => existsSync(resolve(root, base))))
    .map((file) => ({
      file,
      code: "LIST_DIRECTORY_NOT_FOUND",
      message: `there is no folder ${file} to hold ${type}s`,
    }));
}

/** What a listing remarks on in the configuration. None of it is an error, even with `--strict`. */
export function remarksOn(project: Project, type: ResourceType): Problem[] {
  const { workflow, sharedAgents, tools } = project.config;
  const older = {
    workflow: workflow?.discovery && "workflow.discovery",
    agent: sharedAgents?.dir && "sharedAgents.dir",
    tool: tools?.dir && "tools.dir",
  }[type];
  const own = { workflow, agent: sharedAgents, tool: tools }[type];
  const matching = (include: string[]): string[] => project.roots.flatMap((root) => filesMatching(root, include, []));
  const included = matching(patternsOf(project, type).include);
  const idle = (key: "include" | "exclude", isUsed: (file: string) => boolean): Problem[] =>
    (own?.[key] ?? [])
      .filter((pattern) => !matching([pattern]).some(isUsed))
      .map((file) => ({
        file,
        code: `CONFIG_PATH_${key.toUpperCase()}_MATCHED_NOTHING`,
        message: `the ${key} pattern "${file}" matches no file`,
      }));
  return [
    ...(older
      ? [{ file: older, code: "CONFIG_PATH_LEGACY_KEY_USED", message: `${older} is an older way to write include` }]
      : []),
    ...idle("include", () => true),
    ...idle("exclude", (file) => included.includes(file)),
  ];
}

export function filesOf(project: Project, root: string, type: ResourceType, folder?: string): string[] {
  const { include, exclude } = patternsOf(project, type, folder);
  return filesMatching(root, include, exclude);
}

function filesMatching(root: string, include: string[], exclude: string[]): string[] {
  const inside = (patterns: string[]): string[] => patterns.flatMap((pattern) => insideOf(root, pattern) ?? []);
  const isExcluded = picomatch(inside(exclude), { dot: true });
  const files = inside(include).flatMap((pattern) => {
    const base = join(root, picomatch.scan(pattern).base);
    const matches = picomatch(pattern, { dot: true });
    return (isFile(base) ? [base] : filesBelow(base, SCRIPT)).filter((file) => matches(relative(root, file)));
  });
  return [...new Set(files)].filter((file) => !isExcluded(relative(root, file)));
}

export function describeScript(
  source: Source,
  type: "workflow" | "agent",
): Omit<Resource, "type" | "file"> | undefined {
  const program = parseSource(source, "module");
  const node = type === "workflow" ? metaNode(program) : definitionNode(program, "defineAgent");
  if (node?.type !== "ObjectExpression") return undefined;
  const constants = constantsOf(program);
  const [name, description, inputSchema] = [type === "workflow" ? "name" : "id", "description", "inputSchema"].map(
    (key) => literalIfAny(source, propertyOf(node, key), { constants }),
  );
  if (typeof name !== "string" || (type === "agent" && !AGENT_ID.test(name))) {
    const rule =
      type === "agent"
        ? "a shared agent's id must be lower-case letters, digits, dots, dashes and underscores"
        : "meta.name must be text";
    throw SourceError.at(source, node, rule);
  }
  const detailOf = (key: string): [string, Json | undefined] => [
    key,
    literalIfAny(source, propertyOf(node, key), { constants }),
  ];
  return {
    name,
    details: Object.fromEntries(
      (type === "workflow" ? ["phases", "version", "tags"] : ["metadata"]).map(detailOf),
    ) as JsonObject,
    description: typeof description === "string" ? description : undefined,
    inputSchema: isObject(inputSchema) ? inputSchema : undefined,
    mistake: description === undefined || typeof description === "string" ? undefined : "description must be text",
  };
}

/** What is wrong with a definition that could be read. */
function mistakeIn({ mistake, inputSchema }: Resource): string | undefined {
  try {
    if (inputSchema) schemaCheck(inputSchema);
    return mistake;
  } catch (error) {
    return `inputSchema: ${messageOf(error)}`;
  }
}

async function read(file: string, root: string, type: ResourceType): Promise<Resource[]> {
  if (relative(realpathSync(root), realpathSync(file)).startsWith("../"))
    throw new OdwError("CONFIG_PATH_SYMLINK_ESCAPE", `${file} is a link that leads out of the project`);
  if (type === "tool") {
    const tools = [...(await readTools([file])).values()];
    return tools.map(({ id, description, inputSchema, outputSchema, defaultTimeoutMs }) => ({
      type,
      file,
      name: id,
      description,
      inputSchema,
      details: { outputSchema, defaultTimeoutMs } as JsonObject,
    }));
  }
  const described = describeScript(await asJavaScript({ file, text: readText(file, `the ${type}`) }), type);
  return described ? [{ type, file, ...described }] : [];
}

/** Reads what a project defines, and runs none of it. What an earlier root has hides the same name in a later one. */
export async function discover(project: Project, type: ResourceType, folder?: string): Promise<Discovery> {
  const found: Discovery = { type, resources: [], files: [], problems: patternProblems(project, type, folder) };
  for (const root of new Set(project.roots)) {
    const hidden = new Set(found.resources.map(({ name }) => name));
    for (const file of filesOf(project, root, type, folder)) {
      try {
        const resources = (await read(file, root, type)).filter(({ name }) => !hidden.has(name));
        const mistake = resources[0] && type !== "workflow" && mistakeIn(resources[0]);
        if (mistake) {
          const code = `${type.toUpperCase()}_DEFINITION_INVALID`;
          found.problems.push({ file, code, name: resources[0]?.name, message: `${file}: ${mistake}` });
          continue;
        }
        const twin = found.resources.find(({ name }) => name === resources[0]?.name);
        if (twin)
          found.problems.push({
            file,
            code: type === "workflow" ? "WORKFLOW_DUPLICATE_NAME" : `${type.toUpperCase()}_DUPLICATE_ID`,
            message: twinsMessage(twin, file),
          });
        found.resources.push(...resources);
        found.files.push(file);
      } catch (error) {
        const usual = type === "workflow" ? "WORKFLOW_METADATA_INVALID" : `${type.toUpperCase()}_DEFINITION_INVALID`;
        found.problems.push({ file, code: error instanceof OdwError ? error.code : usual, message: messageOf(error) });
      }
    }
  }
  const most =
    type === "workflow"
      ? Infinity
      : (project.config[type === "tool" ? "tools" : "sharedAgents"]?.maxDefinitions ?? 100);
  if (found.resources.length > most)
    throw new OdwError(
      "WORKFLOW_VALIDATION_ERROR",
      `the project has ${found.resources.length} ${type}s, and maxDefinitions is ${most}`,
    );
  return found;
}

const twinsMessage = ({ type, name, file }: Resource, other: string): string =>
  `two ${type}s are named "${name}": ${file} and ${other}`;

const NOT_FOUND = {
  workflow: "WORKFLOW_DEFINITION_NOT_FOUND",
  agent: "SHARED_AGENT_NOT_FOUND",
  tool: "TOOL_DEFINITION_NOT_FOUND",
};

export function resourceNamed({ type, resources, problems }: Discovery, name: string): Resource {
  const [resource, twin] = resources.filter((one) => one.name === name);
  if (resource && twin) throw new OdwError("WORKFLOW_VALIDATION_ERROR", twinsMessage(resource, twin.file));
  if (resource) return resource;
  const broken = type === "agent" && problems.find((one) => one.name === name);
  if (broken) throw new OdwError("SHARED_AGENT_INVALID_DEFINITION", broken.message);
  const hint = didYouMean(
    name,
    resources.map((one) => one.name),
  );
  const leadsOut = problems.some(({ code }) => code === "CONFIG_PATH_SYMLINK_ESCAPE");
  const unread = problems.map(({ message }) => `\nNot read: ${message}`).join("");
  throw new OdwError(
    leadsOut ? "SECURITY_POLICY_VIOLATION" : NOT_FOUND[type],
    `there is no ${type === "agent" ? "shared agent" : type} "${name}".${hint}${unread}`,
  );
}

export type Library = Record<ResourceType, Discovery>;

export async function discoverAll(project: Project): Promise<Library> {
  return {
    workflow: await discover(project, "workflow"),
    agent: await discover(project, "agent"),
    tool: await discover(project, "tool"),
  };
}
