import fc from "fast-check";
import { expect, test } from "vitest";
import { schemaCheck } from "../guest/providers/schema/check.js";
import { strictSchema } from "../guest/providers/schema/strict.js";
import { strictModeObjection } from "./rigs/model-wires.js";
import { programTest, programWorld } from "./rigs/programs.js";

const pair = (schema, values, pad = (value) => value) => ({ schema, values, pad });
const LEAVES = [
  pair({ type: "string", maxLength: 5 }, fc.string({ maxLength: 5 })),
  pair({ type: "integer", minimum: 0 }, fc.nat()),
  pair({ type: ["boolean", "null"] }, fc.constantFrom(true, null)),
  pair({ enum: ["low", "high"] }, fc.constantFrom("low", "high")),
  pair({ type: ["string", "null"], enum: ["only"] }, fc.constant("only")),
  pair({ anyOf: [{ type: "number" }, { type: "null" }] }, fc.constantFrom(1.5, null)),
];
const arrayOf = ({ schema, values, pad }) =>
  pair({ type: "array", items: schema }, fc.array(values, { maxLength: 3 }), (items) => items.map(pad));

/** `pad` makes of a value what a model in strict mode has to send for it. */
function objectOf([fields, closed]) {
  const mapFields = (change) => Object.fromEntries(fields.map(([name, field]) => [name, change(field, name)]));
  // Where `null` is a value, it cannot also stand for "left out".
  const present = fields.filter(([, field, required]) => required || !schemaCheck(field.schema)(null));
  const schema = {
    type: "object",
    properties: mapFields((field) => field.schema),
    required: fields.filter(([, , required]) => required).map(([name]) => name),
    ...(closed && { additionalProperties: false }),
  };
  const options = { requiredKeys: present.map(([name]) => name), noNullPrototype: true };
  return pair(
    schema,
    fc.record(
      mapFields((field) => field.values),
      options,
    ),
    (value) => mapFields((field, name) => (Object.hasOwn(value, name) ? field.pad(value[name]) : null)),
  );
}

const NAMES = fc.constantFrom("a", "b", "value", "type", "properties", "required", "constructor", "名");
function shapes(depth) {
  const leaves = fc.constantFrom(...LEAVES);
  if (depth === 0) return leaves;
  const inner = shapes(depth - 1);
  const fields = fc.uniqueArray(fc.tuple(NAMES, inner, fc.boolean()), {
    minLength: 1,
    maxLength: 3,
    selector: ([name]) => name,
  });
  return fc.oneof(leaves, inner.map(arrayOf), { weight: 3, arbitrary: fc.tuple(fields, fc.boolean()).map(objectOf) });
}

test("a loose schema becomes a strict one, through which each of its values comes back unchanged", () => {
  const cases = shapes(3).chain(({ schema, values, pad }) =>
    values.map((value) => ({ schema, value, padded: pad(value) })),
  );
  const property = fc.property(cases, ({ schema, value, padded }) => {
    const strict = strictSchema(schema);
    expect(strictModeObjection(strict.schema)).toBeUndefined();
    const reply = schema.type === "object" ? padded : { value: padded };
    expect(schemaCheck(strict.schema)(reply)).toBeUndefined();
    expect(JSON.stringify(strict.restore(reply))).toBe(JSON.stringify(value));
    expect(schemaCheck(schema)(value)).toBeUndefined();
  });
  fc.assert(property, { seed: 1, numRuns: 200 });
});

test.each([
  { type: "object" },
  { type: "object", properties: { a: { type: "string" } }, additionalProperties: true },
  { type: "object", additionalProperties: { type: "number" } },
  { type: "object", properties: { a: { type: "string" } }, required: ["b"] },
  { type: "object", properties: { a: {} } },
  { type: "array" },
  { oneOf: [{ type: "string" }, { type: "number" }] },
  { type: "object", properties: { next: { $ref: "#" } } },
])("%j has no strict form", (schema) => {
  expect(strictSchema(schema)).toBeUndefined();
});

const DRAFT = "https://json-schema.org/draft/2020-12/schema";
const SHAPES = {
  bare: [{ type: "object" }, { any: [1] }],
  list: [{ $schema: DRAFT, type: "array", items: { type: "string" } }, ["x"]],
  tree: [{ type: "object", properties: { next: { $ref: "#" } } }, { next: {} }],
};

programTest("codex", "claude")("a bare object, an array and a $ref work in one run of Codex and Claude", async () => {
  const w = await programWorld(({ prompt, body }) => {
    const [, value] = SHAPES[/Give a (\w+)/.exec(prompt)[1]];
    const native =
      body.text?.format?.schema ?? body.tools.find(({ name }) => name === "StructuredOutput")?.input_schema;
    if (!native && !prompt.includes("JSON Schema")) return "I was given no schema.";
    return { json: native?.properties?.value ? { value } : value };
  });

  const run = await w.run(`
    return pipeline([["codex", "scripted"], ["claude", "opus"]], ([provider, model]) =>
      pipeline(Object.entries(${JSON.stringify(SHAPES)}), ([name, [schema]]) => agent("Give a " + name, { provider, model, schema })))`);

  expect(run.error).toBeUndefined();
  expect(run.result).toEqual(Array(2).fill(Object.values(SHAPES).map(([, value]) => value)));
  expect(w.model.requests).toHaveLength(6);
});
