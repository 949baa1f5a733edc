import { join } from "node:path";
import { asJavaScript } from "../../isolate/javascript.js";
import { parseSource, type Source, SourceError } from "../../isolate/source.js";
import { bundlePath } from "../../support/bundle.js";
import { UserError } from "../../support/errors.js";
import { filesBelow } from "../../support/files.js";
import { sha256 } from "../../support/hash.js";
import { isObject, type Json } from "../../support/json.js";
import { readText } from "../../support/text.js";
import type { ToolDefinition } from "../../workflow/context.js";
import { literalOf } from "../meta.js";
import { constantsOf, definitionNode, keyOf } from "../syntax.js";

export const TOOL_FOLDERS = [".agent-compose/tools", ".open-dynamic-workflow/tools"];

/** The tools below some folders, by id. One in an earlier folder hides one in a later. No tool's code runs. */
export async function findTools(roots: string[]): Promise<Map<string, ToolDefinition>> {
  const filesOf = (root: string): string[] =>
    TOOL_FOLDERS.flatMap((folder) => filesBelow(join(root, folder), /\.[mc]?[jt]s$/));
  const builtIn = filesBelow(bundlePath("workflows/tools"), /\.js$/);
  const found = await Promise.all([builtIn, ...roots.map(filesOf)].map(readTools));
  return new Map(found.reverse().flatMap((tools) => [...tools]));
}

export async function readTools(files: string[]): Promise<Map<string, ToolDefinition>> {
  const tools = new Map<string, ToolDefinition>();
  for (const file of files) {
    const tool = readDefinition(await asJavaScript({ file, text: readText(file, "the tool") }));
    const twin = tool && tools.get(tool.id);
    if (twin) throw new UserError(`two tools have the id "${twin.id}": ${twin.file} and ${file}`);
    if (tool) tools.set(tool.id, tool);
  }
  return tools;
}

/** Returns nothing for a file that defines no tool, such as a module that tools import. */
function readDefinition(source: Source): ToolDefinition | undefined {
  const program = parseSource(source, "module");
  const node = definitionNode(program, "defineTool");
  if (!node) return undefined;
  const constants = constantsOf(program);
  const field = <T>(name: string, expected: string, fits: (value: Json | undefined) => boolean): T => {
    const property = node.properties.find((one) => one.type === "Property" && keyOf(one.key) === name);
    const value = property?.type === "Property" ? literalOf(source, property.value, name, { constants }) : undefined;
    if (!fits(value)) throw SourceError.at(source, property ?? node, `a tool's ${name} must be ${expected}`);
    return value as T;
  };
  const isText = (value: Json | undefined): boolean => typeof value === "string" && value.trim() !== "";
  return {
    file: source.file,
    hash: sha256(source.text),
    id: field("id", "text", isText),
    description: field("description", "text", isText),
    inputSchema: field("inputSchema", "a JSON Schema", isObject),
    outputSchema: field("outputSchema", "a JSON Schema", (value) => value === undefined || isObject(value)),
    defaultTimeoutMs: field(
      "defaultTimeoutMs",
      "a positive number",
      (value = 1) => typeof value === "number" && value > 0,
    ),
    cacheable: field("cacheable", "true or false", (value = true) => typeof value === "boolean"),
  };
}
