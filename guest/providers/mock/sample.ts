import RandExp from "randexp";
import { sha256 } from "../../support/hash.js";
import { canonicalJson, isObject, type Json, type JsonObject } from "../../support/json.js";
import { schemaCheck } from "../schema/check.js";

const FORMATS: Record<string, string> = {
  "date-time": "2030-01-01T00:00:00Z",
  date: "2030-01-01",
  time: "00:00:00Z",
  duration: "PT1H",
  email: "mock@example.com",
  hostname: "mock.example.com",
  ipv4: "192.0.2.1",
  ipv6: "2001:db8::1",
  uri: "https://example.com/mock",
  url: "https://example.com/mock",
  "uri-reference": "/mock",
  uuid: "00000000-0000-4000-8000-000000000000",
};

const TRIES = 50;
// Below this depth only what the schema demands is made, so that one which refers to itself ends.
const FULL_DEPTH = 5;
const MAX_DEPTH = 40;

interface Place {
  root: JsonObject;
  seed: string;
  name: string;
  depth: number;
  /** Optional properties are sometimes left out. */
  sparse: boolean;
}

/** Data that fits `schema`. Keywords such as `not` and `if` are met by trying other seeds. */
export function sampleOf(schema: JsonObject, seed: string): Json {
  const check = schemaCheck(schema);
  let value: Json = null;
  for (let attempt = 0; attempt < TRIES; attempt++) {
    value = sample(schema, { root: schema, seed: `${seed}/${attempt}`, name: "text", depth: 0, sparse: attempt > 5 });
    if (check(value) === undefined) break;
  }
  return value;
}

const numberOr = (value: Json | undefined, otherwise: number): number =>
  typeof value === "number" ? value : otherwise;
const listOf = (value: Json | undefined): Json[] => (Array.isArray(value) ? value : []);
const objectOf = (value: Json | undefined): JsonObject => (isObject(value) ? value : {});

function between({ seed }: Place, low: number, high: number): number {
  return low + (Number.parseInt(sha256(seed).slice(0, 8), 16) % (Math.max(high - low, 0) + 1));
}

function below(place: Place, step: string | number, name: string = place.name): Place {
  return { ...place, seed: `${place.seed}/${step}`, name, depth: place.depth + 1 };
}

function sample(part: Json | undefined, place: Place): Json {
  if (place.depth > MAX_DEPTH) return null;
  const schema = flatten(objectOf(part), place);
  const pick = (choices: Json[]): Json | undefined => choices[between(place, 0, choices.length - 1)];
  if (schema.const !== undefined) return schema.const;
  if (Array.isArray(schema.enum)) return pick(schema.enum) ?? null;
  const types = [
    schema.type ?? (schema.properties || schema.required ? "object" : schema.items ? "array" : "string"),
  ].flat();
  const endsHere = place.depth > FULL_DEPTH && types.includes("null");
  switch (endsHere ? "null" : (pick(types.filter((type) => type !== "null")) ?? "null")) {
    case "object":
      return sampleObject(schema, place);
    case "array":
      return sampleArray(schema, place);
    case "string":
      return sampleString(schema, place);
    case "integer":
      return sampleNumber(schema, place, numberOr(schema.multipleOf, 1));
    case "number":
      return sampleNumber(schema, place, numberOr(schema.multipleOf, 0));
    case "boolean":
      return between(place, 0, 1) === 1;
    default:
      return null;
  }
}

/** Merges in what `$ref` and `allOf` name, and one branch of an `anyOf` or `oneOf`. */
function flatten({ $ref, allOf, anyOf, oneOf, ...own }: JsonObject, place: Place): JsonObject {
  if (place.depth > MAX_DEPTH) return own;
  const branches = listOf(anyOf ?? oneOf);
  const parts = [...listOf(allOf), branches[between(below(place, "branch"), 0, branches.length - 1)]];
  if (typeof $ref === "string") {
    const steps = decodeURIComponent($ref).split("/").slice(1);
    parts.push(steps.reduce<Json | undefined>((node, step) => objectOf(node)[step], place.root));
  }
  let merged = own;
  for (const part of parts.filter(isObject)) {
    const next = flatten(part, below(place, "part"));
    const both = { ...next, ...merged };
    if (next.properties) both.properties = { ...objectOf(next.properties), ...objectOf(merged.properties) };
    if (next.required) both.required = [...listOf(next.required), ...listOf(merged.required)];
    merged = both;
  }
  return merged;
}

function sampleObject(schema: JsonObject, place: Place): JsonObject {
  const properties = objectOf(schema.properties);
  const wanted = (name: string): boolean =>
    place.depth <= FULL_DEPTH && (!place.sparse || between(below(place, `${name}?`), 0, 1) === 1);
  const names = new Set([...Object.keys(properties).filter(wanted), ...listOf(schema.required).map(String)]);
  while (names.size < Math.min(numberOr(schema.minProperties, 0), 1000)) names.add(`mock${names.size}`);
  return Object.fromEntries(
    [...names].map((name) => [name, sample(properties[name] ?? schema.additionalProperties, below(place, name, name))]),
  );
}

function sampleArray(schema: JsonObject, place: Place): Json[] {
  const tuple = listOf(schema.prefixItems ?? schema.items);
  const least = Math.min(numberOr(schema.minItems, 0), 10_000);
  const most = Math.min(numberOr(schema.maxItems, Infinity), Math.max(least, 3));
  const length =
    tuple.length || (place.depth > FULL_DEPTH ? least : between(place, Math.min(Math.max(least, 1), most), most));
  const items: Json[] = [];
  const seen = new Set<string>();
  for (let step = 0; items.length < length && step < length * TRIES; step++) {
    const item = sample(tuple[items.length] ?? schema.contains ?? schema.items, below(place, step));
    if (schema.uniqueItems && seen.has(canonicalJson(item))) continue;
    seen.add(canonicalJson(item));
    items.push(item);
  }
  return items;
}

function sampleString(schema: JsonObject, place: Place): string {
  if (typeof schema.pattern === "string") {
    const maker = new RandExp(schema.pattern);
    let draws = 0;
    maker.max = Math.min(numberOr(schema.minLength, 0), 1000) + 8;
    maker.randInt = (low, high) => between(below(place, draws++), low, high);
    return maker.gen();
  }
  const text = FORMATS[String(schema.format)] ?? `[mock] ${place.name} ${sha256(place.seed).slice(0, 6)}`;
  const long = text.padEnd(Math.min(numberOr(schema.minLength, 0), 1_000_000), ".");
  return long.slice(Math.max(0, long.length - numberOr(schema.maxLength, Infinity)));
}

/** A `step` of 0 allows any number in the range. */
function sampleNumber(schema: JsonObject, place: Place, step: number): number {
  const top = numberOr(schema.exclusiveMaximum, numberOr(schema.maximum, Infinity));
  const low = numberOr(schema.exclusiveMinimum, numberOr(schema.minimum, top > 0 ? 0 : top - 10 * (step || 1)));
  const high = Math.min(top, low + 10 * (step || 1));
  if (step === 0) return low + ((high - low) * between(place, 1, 7)) / 8;
  const first = schema.exclusiveMinimum === low ? Math.floor(low / step) + 1 : Math.ceil(low / step);
  const last = schema.exclusiveMaximum === high ? Math.ceil(high / step) - 1 : Math.floor(high / step);
  return between(place, first, last) * step + 0; // Adding 0 turns -0 into 0.
}
