import { isObject, type Json, type JsonObject } from "../support/json.js";

const STRICT_KEYWORDS = new Set(
  `type title description enum const anyOf properties required additionalProperties items minItems maxItems
   pattern minimum maximum exclusiveMinimum exclusiveMaximum multipleOf`.split(/\s+/),
);

/** Whether OpenAI's strict mode takes this schema as it is: every object closed, and every property required. */
export function isStrict(schema: JsonObject): boolean {
  return schema.type === "object" && !schema.anyOf && isStrictPart(schema);
}

function isStrictPart(part: Json | undefined): boolean {
  if (!isObject(part) || !Object.keys(part).every((keyword) => STRICT_KEYWORDS.has(keyword))) return false;
  if (Array.isArray(part.anyOf)) return part.anyOf.every(isStrictPart);
  const types = [part.type].flat();
  if (types.includes("array") && !isStrictPart(part.items)) return false;
  if (!types.includes("object")) return part.type !== undefined;
  const { properties, required, additionalProperties } = part;
  if (additionalProperties !== false || !isObject(properties) || !Array.isArray(required)) return false;
  return Object.entries(properties).every(([name, child]) => required.includes(name) && isStrictPart(child));
}

export function withSchemaInstructions(prompt: string, schema: JsonObject): string {
  return `${prompt}\n\nAnswer with one JSON value and nothing else. It must fit this JSON Schema:\n${JSON.stringify(schema)}`;
}

export function withRepairInstructions(prompt: string, reply: string, problem: string): string {
  return `${prompt}\n\nAn earlier answer to this was refused: ${problem}\nThat answer was:\n${reply}\n\nGive a corrected answer.`;
}
