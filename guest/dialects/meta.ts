import type { AnyNode, Program } from "acorn";
import { type Source, SourceError } from "../isolate/source.js";
import type { Meta } from "../journal/events.js";
import { isObject, type Json, type JsonObject } from "../support/json.js";
import { didYouMean } from "../support/suggest.js";
import { firstStatement, keyOf, metaNode } from "./syntax.js";

const META_KEYS = ["name", "description", "whenToUse", "phases"];
const RESERVED_KEYS = ["__proto__", "constructor", "prototype"];
const MAX_META_LENGTH = 256 * 1024;

/** The literal in `export const meta = {…}`, which may have only `keys`, with the means to check its parts. */
export function readMetaLiteral(source: Source, program: Program, keys: string[]) {
  const [statement, node] = [firstStatement(program), metaNode(program)];
  if (statement?.type === "ImportDeclaration")
    throw SourceError.at(source, statement, "a workflow cannot import modules: it has only its globals");
  if (!statement || node?.type !== "ObjectExpression") {
    throw SourceError.at(
      source,
      statement ?? 0,
      "a workflow must begin with: export const meta = { name, description }",
    );
  }
  if (node.end - node.start > MAX_META_LENGTH) throw SourceError.at(source, node, "meta is larger than 256 KB");

  const places = new Map<string, AnyNode>();
  const value = literalOf(source, node, "meta", { places }) as JsonObject;
  const wrong = (path: string, reason: string): SourceError => SourceError.at(source, places.get(path) ?? node, reason);
  const text = (given: Json | undefined, path: string): string => {
    if (typeof given !== "string" || !given.trim()) throw wrong(path, `${path} must be text that is not blank`);
    return given;
  };
  for (const key of Object.keys(value)) {
    if (!keys.includes(key)) throw wrong(`meta.${key}`, `meta has no key "${key}".${didYouMean(key, keys)}`);
  }
  return { value, statement, wrong, text };
}

/** Reads a native script's `meta` without running anything. */
export function readMeta(source: Source, program: Program): { meta: Meta; statement: AnyNode } {
  const { value, statement, wrong, text } = readMetaLiteral(source, program, META_KEYS);
  const optional = (given: Json | undefined, path: string): string | undefined =>
    given === undefined ? given : text(given, path);
  if (value.phases !== undefined && !Array.isArray(value.phases))
    throw wrong("meta.phases", "meta.phases must be an array");
  const meta: Meta = {
    name: text(value.name, "meta.name"),
    description: text(value.description, "meta.description"),
    whenToUse: optional(value.whenToUse, "meta.whenToUse"),
    phases: value.phases?.map((phase, index) => {
      const path = `meta.phases[${index}]`;
      if (!isObject(phase)) throw wrong(path, `${path} must be an object such as { title: "Review" }`);
      const { title, detail, model } = phase;
      return {
        title: text(title, `${path}.title`),
        detail: optional(detail, `${path}.detail`),
        model: optional(model, `${path}.model`),
      };
    }),
  };
  return { meta, statement };
}

interface LiteralOptions {
  /** Gets the node of each path. */
  places?: Map<string, AnyNode>;
  /** The values of the `const`s that it may name, if they come before it. */
  constants?: Map<string, AnyNode>;
}

/** The value of an expression that is made of literals alone. */
export function literalOf(source: Source, node: AnyNode, path: string, options: LiteralOptions = {}): Json {
  options.places?.set(path, node);
  const constant = node.type === "Identifier" ? options.constants?.get(node.name) : undefined;
  if (constant && constant.end <= node.start) return literalOf(source, constant, path, options);
  const refuse = (at: AnyNode): never => {
    throw SourceError.at(
      source,
      at,
      `${path} must be written out: plain text, numbers, booleans, null, arrays and objects`,
    );
  };
  if (node.type === "Literal" && !node.regex && !node.bigint) return node.value as Json;
  if (node.type === "TemplateLiteral" && node.expressions.length === 0) return node.quasis[0]?.value.cooked ?? "";
  if (node.type === "UnaryExpression" && node.operator === "-" && node.argument.type === "Literal") {
    return typeof node.argument.value === "number" ? -node.argument.value : refuse(node);
  }
  const inner = (part: AnyNode): Json => literalOf(source, part, path, options);
  if (options.constants && node.type === "MemberExpression" && (!node.computed || node.property.type === "Literal")) {
    const [holder, key] = [Object(inner(node.object)), String(keyOf(node.property))];
    return Object.hasOwn(holder, key) ? holder[key] : refuse(node);
  }
  if (node.type === "ArrayExpression") {
    return node.elements.flatMap((item, index): Json[] => {
      if (!options.constants || item?.type !== "SpreadElement")
        return [item ? literalOf(source, item, `${path}[${index}]`, options) : refuse(node)];
      const spread = inner(item.argument);
      return Array.isArray(spread) ? spread : refuse(item);
    });
  }
  if (node.type !== "ObjectExpression") return refuse(node);
  return Object.fromEntries(
    node.properties.flatMap((property): [string, Json][] => {
      if (options.constants && property.type === "SpreadElement")
        return Object.entries(Object(inner(property.argument)));
      if (property.type !== "Property" || property.computed) return refuse(property);
      const key =
        property.key.type === "Identifier" ? property.key.name : String(literalOf(source, property.key, path));
      if (RESERVED_KEYS.includes(key)) throw SourceError.at(source, property, `${path} may not have the key "${key}"`);
      return [[key, literalOf(source, property.value, `${path}.${key}`, options)]];
    }),
  );
}

/** Like `literalOf`, but gives nothing for a value that is worked out while the script runs. */
export function literalIfAny(source: Source, node: AnyNode | undefined, options?: LiteralOptions): Json | undefined {
  try {
    return node && literalOf(source, node, "the value", options);
  } catch {
    return undefined;
  }
}
