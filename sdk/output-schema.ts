import type { JsonObject } from "../guest/support/index.js";

/** A JSON Schema, or a zod 4 schema. */
export type OutputSchema = JsonObject | { toJSONSchema(): unknown; parse(value: unknown): unknown };

/** What to ask a model for, and what to make of its reply. */
export function readSchema<T>(given: OutputSchema | undefined): {
  schema?: JsonObject;
  parse(json: unknown): T | null;
} {
  const zod = typeof given?.parse === "function" ? (given as Exclude<OutputSchema, JsonObject>) : undefined;
  return {
    schema: (zod ? zod.toJSONSchema() : given) as JsonObject | undefined,
    parse: (json) => (zod ? zod.parse(json) : given ? json : null) as T | null,
  };
}
