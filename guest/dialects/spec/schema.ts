import * as z from "zod";
import type { Json, JsonObject } from "../../support/json.js";
import { didYouMean } from "../../support/suggest.js";
import type { Step, ValueSource, WorkflowSpec } from "./types.js";

export const SLUG = /^[a-z][a-z0-9-]*$/;
export const SLUG_RULE = "lower-case letters, digits and dashes, starting with a letter";

const needs = (what: string) => ({
  error: ({ input }: { input?: unknown }): string => (input === undefined ? "is required" : `must be ${what}`),
});

const slug = z.string(needs("text")).regex(SLUG, `must be ${SLUG_RULE}`);
const filled = z.string(needs("text")).min(1, "must not be empty");
const json = z.unknown().refine((value) => value !== undefined, "is required") as z.ZodType<Json>;

/** `"3"` counts as 3. */
function whole(least: number, most: number) {
  const rule = needs(`a whole number from ${least} to ${most}`);
  return z.preprocess(
    (value) => (typeof value === "string" && value.trim() ? Number(value) : value),
    z.int(rule).min(least, rule).max(most, rule),
  );
}

function fields<Shape extends z.ZodRawShape>(shape: Shape) {
  const unknown = (key: string): string => `has no field "${key}".${didYouMean(key, Object.keys(shape))}`;
  return z.strictObject(shape, {
    error: (issue) =>
      issue.code === "unrecognized_keys" ? issue.keys.map(unknown).join(" It ") : needs("an object").error(issue),
  });
}

const oneOf = (types: string) => ({
  error: (issue: { code?: string; input?: unknown }): string =>
    issue.code === "invalid_union" ? `must be one of ${types}` : needs("an object").error(issue),
});

const source: z.ZodType<ValueSource> = z
  .discriminatedUnion(
    "type",
    [
      fields({ type: z.literal("literal"), value: json }),
      fields({ type: z.literal("workflow_input"), key: z.string(needs("text")).nullable().default(null) }),
      fields({ type: z.literal("step_output"), step_id: slug }),
      fields({ type: z.literal("current_item") }),
    ],
    oneOf("literal, workflow_input, step_output, current_item"),
  )
  .meta({ id: "value" });

const step: z.ZodType<Step> = z
  .lazy(() => {
    const steps = z.array(step, needs("a list")).min(1, "needs at least one step");
    const input = source.default({ type: "workflow_input", key: null });
    return z.discriminatedUnion(
      "type",
      [
        fields({ type: z.literal("agent"), id: slug, agent: slug, prompt: filled, input }),
        fields({ type: z.literal("sequence"), id: slug, steps }),
        fields({ type: z.literal("parallel"), id: slug, branches: steps.max(100, "can have at most 100 steps") }),
        fields({
          type: z.literal("map"),
          id: slug,
          items: source,
          body: step,
          max_concurrency: whole(1, 32).default(8),
        }),
        fields({
          type: z.literal("condition"),
          id: slug,
          value: source,
          equals: json,
          // biome-ignore lint/suspicious/noThenProperty: the format names it so
          then: step,
          otherwise: step.nullable().default(null),
        }),
        fields({ type: z.literal("repeat"), id: slug, count: whole(1, 20), body: step }),
      ],
      oneOf("agent, sequence, parallel, map, condition, repeat"),
    );
  })
  .meta({ id: "step" });

export const specSchema: z.ZodType<WorkflowSpec> = fields({
  $schema: z.string().optional(),
  version: z.literal(1, "must be 1").default(1),
  name: slug,
  description: filled,
  root: step,
}).meta({ title: "WorkflowSpec" });

export function specJsonSchema(): JsonObject {
  return z.toJSONSchema(specSchema, { io: "input", target: "draft-7" }) as JsonObject;
}
