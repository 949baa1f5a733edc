import { realpathSync } from "node:fs";
import { isAbsolute, join, posix, relative } from "node:path";
import { asJavaScript } from "../../isolate/javascript.js";
import { parseSource, type Source, SourceError } from "../../isolate/source.js";
import { messageOf } from "../../support/errors.js";
import { filesBelow, isFile } from "../../support/files.js";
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
}

export interface Discovery {
  type: ResourceType;
  resources: Resource[];
  /** Every file that matched, with the modules that define nothing. */
  files: string[];
  problems: { file: string; message: string }[];
}

const SCRIPT = /(?<!\.d)\.([mc]?js|ts)$/;
const FOLDERS = { workflow: "workflows", agent: ".open-dynamic-workflow/agents", tool: ".open-dynamic-workflow/tools" };
const AGENT_ID = /^[a-z0-9][a-z0-9._-]*$/;

function checked(pattern: string): string {
  const path = posix.normalize(pattern.replaceAll("\\", "/"));
  if (isAbsolute(path) || path.split("/").includes(".."))
    throw new OdwError("SECURITY_POLICY_VIOLATION", `the pattern "${pattern}" leads out of the project`);
  if (/[{}]/.test(path))
    throw new OdwError("CONFIG_INVALID", `the pattern "${pattern}" has braces: only * and ** are known`);
  return path;
}

function matcherOf(pattern: string): RegExp {
  const WILDCARDS: Record<string, string> = { "**/": "(?:.*/)?", "**": ".*", "*": "[^/]*" };
  return new RegExp(`^${pattern.replace(/\*\*\/|\*\*?|[^\w/]/g, (part) => WILDCARDS[part] ?? `\\${part}`)}$`);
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
  return { include: include.map(checked), exclude: (own?.exclude ?? []).map(checked) };
}

export function filesOf(project: Project, root: string, type: ResourceType, folder?: string): string[] {
  const { include, exclude } = patternsOf(project, type, folder);
  const excluded = exclude.map(matcherOf);
  const files = include.flatMap((pattern) => {
    const base = join(root, pattern.replace(/[^/]*\*.*/, ""));
    const matcher = matcherOf(pattern);
    return (isFile(base) ? [base] : filesBelow(base, SCRIPT)).filter((file) => matcher.test(relative(root, file)));
  });
  return [...new Set(files)].filter((file) => !excluded.some((matcher) => matcher.test(relative(root, file))));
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
  return {
    name,
    description: typeof description === "string" ? description : undefined,
    inputSchema: isObject(inputSchema) ? inputSchema : undefined,
  };
}

async function read(file: string, root: string, type: ResourceType): Promise<Resource[]> {
  if (relative(realpathSync(root), realpathSync(file)).startsWith("../"))
    throw new Error(`${file} is a link that leads out of the project`);
  if (type === "tool") {
    const tools = [...(await readTools([file])).values()];
    return tools.map(({ id, description, inputSchema }) => ({ type, file, name: id, description, inputSchema }));
  }
  const described = describeScript(await asJavaScript({ file, text: readText(file, `the ${type}`) }), type);
  return described ? [{ type, file, ...described }] : [];
}

/** Reads what a project defines, and runs none of it. What an earlier root has hides the same name in a later one. */
export async function discover(project: Project, type: ResourceType, folder?: string): Promise<Discovery> {
  const found: Discovery = { type, resources: [], files: [], problems: [] };
  for (const root of new Set(project.roots)) {
    const hidden = new Set(found.resources.map(({ name }) => name));
    for (const file of filesOf(project, root, type, folder)) {
      try {
        const resources = (await read(file, root, type)).filter(({ name }) => !hidden.has(name));
        const twin = found.resources.find(({ name }) => name === resources[0]?.name);
        if (twin) found.problems.push({ file, message: twinsMessage(twin, file) });
        found.resources.push(...resources);
        found.files.push(file);
      } catch (error) {
        found.problems.push({ file, message: messageOf(error) });
      }
    }
  }
  const most =
    type === "workflow"
      ? Infinity
      : (project.config[type === "tool" ? "tools" : "sharedAgents"]?.maxDefinitions ?? 100);
  if (found.resources.length > most)
    throw new OdwError(
      "VALIDATION_FAILED",
      `the project has ${found.resources.length} ${type}s, and maxDefinitions is ${most}`,
    );
  return found;
}

const twinsMessage = ({ type, name, file }: Resource, other: string): string =>
  `two ${type}s are named "${name}": ${file} and ${other}`;

const NOT_FOUND = { workflow: "WORKFLOW_NOT_FOUND", agent: "SHARED_AGENT_NOT_FOUND", tool: "TOOL_NOT_FOUND" };

export function resourceNamed({ type, resources, problems }: Discovery, name: string): Resource {
  const [resource, twin] = resources.filter((one) => one.name === name);
  if (resource && twin) throw new OdwError("VALIDATION_FAILED", twinsMessage(resource, twin.file));
  if (resource) return resource;
  const hint = didYouMean(
    name,
    resources.map((one) => one.name),
  );
  const unread = problems.map(({ message }) => `\nNot read: ${message}`).join("");
  throw new OdwError(
    NOT_FOUND[type],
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
