import { isObject, type Json, type JsonObject } from "../../support/json.js";

/** A schema as a service takes it, and the way from a reply to it back to the user's own. */
export interface Translated {
  schema: JsonObject;
  restore(value: Json): Json;
}

const KEPT = new Set(
  "type title description enum const minItems maxItems minimum maximum exclusiveMinimum exclusiveMaximum multipleOf".split(
    " ",
  ),
);
/** Strict mode refuses some uses of these, so the model reads them in the description. The reply is still checked. */
const DESCRIBED = new Set("pattern format minLength maxLength uniqueItems default examples".split(" "));
const STRUCTURE = new Set("properties required additionalProperties items anyOf $schema $id $comment".split(" "));
// The service's published limits.
const MAX_DEPTH = 10;
const MAX_ENUM_VALUES = 1000;
const LONG_ENUM_VALUES = 250;
const MAX_LONG_ENUM_LENGTH = 15_000;
const MAX_PROPERTIES = 5000;
const MAX_TEXT_LENGTH = 100_000;
const WRAPPER = "value";

const same = (value: Json): Json => value;

class NotTranslatable extends Error {}

/** Services want an object at the root, so anything else becomes its one property. */
export function withObjectRoot({ schema, restore }: Translated): Translated {
  if (schema.type === "object" && !schema.anyOf && !schema.oneOf && !schema.allOf) return { schema, restore };
  return {
    schema: { type: "object", properties: { [WRAPPER]: schema }, required: [WRAPPER], additionalProperties: false },
    restore: (value) => restore(isObject(value) && WRAPPER in value ? (value[WRAPPER] ?? null) : value),
  };
}

/**
 * The schema for OpenAI's strict mode, in which every object is closed and every property required: an optional one
 * becomes nullable, and `restore` takes its `null` out. There is none if that would shut out what the user asked for.
 */
export function strictSchema(schema: JsonObject): Translated | undefined {
  if (JSON.stringify(schema).length > MAX_TEXT_LENGTH) return undefined;
  try {
    const translated = withObjectRoot(translate(schema, 1));
    return isWithinLimits(translated.schema) ? translated : undefined;
  } catch (error) {
    if (error instanceof NotTranslatable) return undefined;
    throw error;
  }
}

function partsOf(part: Json | undefined): JsonObject[] {
  if (!isObject(part)) return [];
  const { properties, anyOf, items } = part;
  return [part, ...[...Object.values(properties ?? {}), ...Object.values(anyOf ?? {}), items].flatMap(partsOf)];
}

function isWithinLimits(schema: JsonObject): boolean {
  const parts = partsOf(schema);
  const enums = parts.flatMap((part) => (Array.isArray(part.enum) ? [part.enum] : []));
  return (
    enums.flat().length <= MAX_ENUM_VALUES &&
    enums.every((values) => values.length <= LONG_ENUM_VALUES || values.join("").length <= MAX_LONG_ENUM_LENGTH) &&
    parts.flatMap(({ properties }) => Object.keys(properties ?? {})).length <= MAX_PROPERTIES
  );
}

function translate(part: Json | undefined, depth: number): Translated {
  if (!isObject(part) || depth >= MAX_DEPTH) throw new NotTranslatable();
  const own = ownKeywords(part);
  const types = [own.type].flat();
  if (Array.isArray(part.anyOf)) {
    const members = part.anyOf.map((member) => translate(member, depth + 1));
    // There is no telling which member a reply was meant for, so none may need restoring.
    if (own.type || members.some(({ restore }) => restore !== same)) throw new NotTranslatable();
    return { schema: { ...own, anyOf: members.map((member) => member.schema) }, restore: same };
  }
  if (!own.type || (types.includes("object") && types.includes("array"))) throw new NotTranslatable();
  if (types.includes("object")) return translateObject(part, own, depth);
  if (!types.includes("array")) return { schema: own, restore: same };
  const items = translate(part.items, depth + 1);
  const restoreEach = (value: Json): Json => (Array.isArray(value) ? value.map(items.restore) : value);
  return { schema: { ...own, items: items.schema }, restore: items.restore === same ? same : restoreEach };
}

function ownKeywords(part: JsonObject): JsonObject {
  const own: JsonObject = {};
  const described: JsonObject = {};
  for (const [keyword, value] of Object.entries(part)) {
    if (KEPT.has(keyword)) own[keyword] = value;
    else if (DESCRIBED.has(keyword)) described[keyword] = value;
    else if (!STRUCTURE.has(keyword)) throw new NotTranslatable();
  }
  if (Object.keys(described).length > 0)
    own.description = `${own.description ?? ""} ${JSON.stringify(described)}`.trim();
  const choices = Array.isArray(own.enum) ? own.enum : "const" in own ? [own.const] : [];

  if (!own.type && choices.length > 0 && choices.every((choice) => typeof choice === "string")) own.type = "string";
  return own;
}

function translateObject(part: JsonObject, own: JsonObject, depth: number): Translated {
  const { properties, required = [], additionalProperties } = part;
  if (!isObject(properties) || !Array.isArray(required) || additionalProperties) throw new NotTranslatable();
  const names = Object.keys(properties);
  const isFreeForm = names.length === 0 && additionalProperties !== false;
  if (isFreeForm || required.some((name) => !names.includes(String(name)))) throw new NotTranslatable();

  const fields = new Map(
    names.map((name) => {
      const { schema, restore } = translate(properties[name], depth + 1);
      const padded = !required.includes(name) && !allowsNull(schema);
      return [name, { restore, padded, schema: padded ? { anyOf: [schema, { type: "null" }] } : schema }];
    }),
  );
  const restore = (value: Json): Json => {
    if (!isObject(value)) return value;
    const kept = Object.entries(value).filter(([name, child]) => child !== null || !fields.get(name)?.padded);
    return Object.fromEntries(kept.map(([name, child]) => [name, (fields.get(name)?.restore ?? same)(child)]));
  };
  return {
    schema: {
      ...own,
      properties: Object.fromEntries([...fields].map(([name, { schema }]) => [name, schema])),
      required: names,
      additionalProperties: false,
    },
    restore: [...fields.values()].some((field) => field.padded || field.restore !== same) ? restore : same,
  };
}

function allowsNull(schema: Json): boolean {
  if (!isObject(schema) || (Array.isArray(schema.enum) && !schema.enum.includes(null))) return false;
  if ("const" in schema && schema.const !== null) return false;
  return Array.isArray(schema.anyOf) ? schema.anyOf.some(allowsNull) : [schema.type].flat().includes("null");
}

/** A reply to a translated schema, as one to the user's own. Text that is not JSON is left for the check to report. */
export function restoredText(text: string, { restore }: Translated): string {
  try {
    return JSON.stringify(restore(JSON.parse(text)));
  } catch {
    return text;
  }
}
