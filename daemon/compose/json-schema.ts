import * as z from "zod";
import type { Json, JsonObject } from "../../guest/support/index.js";
import { isObject } from "../../guest/support/index.js";
import { composeSchema } from "./schema.js";

const ANY_SCALAR = ["string", "number", "boolean", "null"];

/**
 * A schema for editors: it completes keys and words, and marks unknown keys. The file has short forms, variables and
 * any letter case, so values are left to `agent-compose config`.
 */
export function composeJsonSchema(): JsonObject {
  const exact = z.toJSONSchema(composeSchema, { io: "input", target: "draft-7", unrepresentable: "any" }) as JsonObject;
  return { $schema: exact.$schema as string, title: "agent-compose.yml", ...loosened(exact), type: "object" };
}

function loosened(schema: Json | undefined): JsonObject {
  if (!isObject(schema)) return {};
  const { type, properties, additionalProperties: rest, items } = schema;
  const hints: JsonObject = {};
  if (schema.default !== undefined && !isObject(schema.default)) hints.default = schema.default;
  if (type === "array") return { type: ["array", "object", ...ANY_SCALAR], items: loosened(items) };
  if (type !== "object") {
    const examples = type === "boolean" ? [true, false] : schema.enum;
    return examples ? { ...hints, examples } : hints;
  }
  if (!isObject(properties)) return { additionalProperties: loosened(rest) };
  return {
    type: ["object", ...ANY_SCALAR],
    properties: Object.fromEntries(Object.entries(properties).map(([key, child]) => [key, loosened(child)])),
    patternProperties: { "^(x-|<<$)": {} },
    additionalProperties: false,
  };
}
