import { type Document, isMap, isNode, isPair, isScalar, isSeq, visit } from "yaml";
import * as z from "zod";
import { toDotPath } from "zod/v4/core";
import { messageOf, UserError } from "../support/errors.js";
import type { Json } from "../support/json.js";
import { isTooDeep, MAX_JSON_DEPTH } from "../support/json.js";
import { didYouMean } from "../support/suggest.js";
import { MAX_ALIAS_COUNT, readYaml } from "./read.js";

const MAX_SHOWN = 20;

/** The keys that the map at `path` may have. */
function keysAt(schema: z.core.$ZodType | undefined, path: PropertyKey[]): string[] {
  if (schema instanceof z.ZodOptional || schema instanceof z.ZodDefault) return keysAt(schema.unwrap(), path);
  if (schema instanceof z.ZodArray) return keysAt(schema.element, path.slice(1));
  if (!(schema instanceof z.ZodObject)) return [];
  return path.length === 0 ? Object.keys(schema.shape) : keysAt(schema.shape[String(path[0])], path.slice(1));
}

/** An answer's texts stay as they were typed, where YAML would read `1.10` as 1.1 and an empty one as null. */
function keepTyped(document: Document): void {
  const asText = (node: unknown): void => {
    if (isScalar(node) && typeof node.value !== "string") node.value = node.source;
  };
  const isAltered = (node: unknown): boolean =>
    isScalar(node) && (node.source === "" || (typeof node.value === "number" && String(node.value) !== node.source));
  visit(document, {
    Map(_place, entry, above) {
      const [reply, replies, files] = ["reply", "replies", "files"].map((key) => entry.get(key, true));
      if (above.some((node) => isPair(node) && /^(reply|replies|args|expect)$/.test(String(node.key)))) return;
      if (isMap(files)) for (const { value } of files.items) asText(value);
      for (const key of ["label", "fail", "decline"]) asText(entry.get(key, true));
      for (const one of isSeq(replies) ? replies.items : [reply]) if (isAltered(one)) asText(one);
    },
  });
}

/** Reads a user's YAML file, and reports each mistake with its place. `schemaFor` sees the file's value first. */
export function readCheckedYaml<T>(
  file: string,
  what: string,
  schemaFor: (value: Json) => z.ZodType<T>,
  maxBytes?: number,
): T {
  const { document, lines, mistakes } = readYaml(file, what, maxBytes);
  const at = (offset: number = 0): string => `${file}:${lines.linePos(offset).line}:${lines.linePos(offset).col}`;
  if (mistakes[0]) throw new UserError(`${at(mistakes[0].offset)}: ${mistakes[0].message}`);
  keepTyped(document);
  let value: Json;
  try {
    value = document.toJS({ maxAliasCount: MAX_ALIAS_COUNT });
    if (isTooDeep(value)) throw new Error(`it is nested more than ${MAX_JSON_DEPTH} levels deep`);
  } catch (error) {
    throw new UserError(`${file}: ${messageOf(error)}`);
  }
  const schema = schemaFor(value);
  const { data, error } = schema.safeParse(value);
  if (!error) return data;
  const told = (path: PropertyKey[], message: string): string => {
    const nodes = path.map((_step, cut) => document.getIn(path.slice(0, path.length - cut), true));
    return `${at(nodes.find(isNode)?.range?.[0])}: ${toDotPath(path) || what}: ${message}`;
  };
  const problems = error.issues.flatMap((issue) =>
    issue.code === "unrecognized_keys"
      ? issue.keys.map((key) =>
          told([...issue.path, key], `unknown key.${didYouMean(key, keysAt(schema, issue.path))}`),
        )
      : told(issue.path, issue.message),
  );
  throw new UserError(problems.slice(0, MAX_SHOWN).join("\n"));
}
