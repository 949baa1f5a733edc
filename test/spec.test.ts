import { readFileSync } from "node:fs";
import { join } from "node:path";
import { Ajv } from "ajv";
import fc from "fast-check";
import { expect, test } from "vitest";
import { inLanes } from "../guest/dialects/lanes.js";
import { boundOf } from "../guest/dialects/spec/bound.js";
import { interpretSpec } from "../guest/dialects/spec/interpret.js";
import { specJsonSchema } from "../guest/dialects/spec/schema.js";
import { validateSpec } from "../guest/dialects/spec/validate.js";
import { standIn } from "./rigs/stand-in.js";
import { ROOT, world } from "./rigs/world.js";

const literal = (value) => ({ type: "literal", value });
const input = (key) => ({ type: "workflow_input", key });
const output = (step_id) => ({ type: "step_output", step_id });
const item = { type: "current_item" };
const agent = (id, given?, more = {}) => ({ type: "agent", id, agent: "a", prompt: id, input: given, ...more });
const sequence = (id, ...steps) => ({ type: "sequence", id, steps });
const parallel = (id, ...branches) => ({ type: "parallel", id, branches });
const map = (id, items, body, more = {}) => ({ type: "map", id, items, body, ...more });
const repeat = (id, count, body) => ({ type: "repeat", id, count, body });
const condition = (id, value, equals, then, otherwise?) => ({ type: "condition", id, value, equals, then, otherwise });
const specOf = (root, more = {}) => JSON.parse(JSON.stringify({ name: "w", description: "d", root, ...more }));

/** Runs in Node, where each agent answers with its input. */
async function echo(root, given = null) {
  const { spec, errors } = validateSpec(specOf(root), ["a"]);
  expect(errors).toBeUndefined();
  const calls = [];
  const operations = {
    agent: async (call) => calls.push(call) && call.input,
    parallel: (branches, limit) =>
      inLanes(
        branches.map((branch) => () => branch(operations)),
        limit,
      ),
  };
  return { result: await interpretSpec(spec, given, operations), calls, spec };
}

test.each([
  [
    "an agent's input is the workflow's by default, also in a map",
    map("m", literal([1]), agent("x")),
    [{ k: 7, "a.b": 8 }],
  ],
  ["dots in a key are not special", agent("x", input("a.b")), 8],
  ["a sequence gives its last output", sequence("s", agent("x", literal(1)), agent("y", literal(2))), 2],
  [
    "a nested sequence's children stay visible",
    sequence("s", sequence("t", agent("x", literal(1)), agent("y")), agent("z", output("x"))),
    1,
  ],
  ["parallel keeps branch order", parallel("p", repeat("r", 2, agent("x", item)), agent("y", literal(2))), [[0, 1], 2]],
  ["a map of nothing", map("m", literal([]), agent("x")), []],
  ["an inner loop hides the outer item", map("m", literal(["a"]), repeat("r", "2", agent("x", item))), [[0, 1]]],
  [
    "the item reaches into branches",
    map("m", literal(["a"]), parallel("p", condition("c", item, "a", agent("x", item)))),
    [["a"]],
  ],
  ["current_item is null outside a loop", agent("x", item), null],
  ["equality ignores key order", condition("c", input(null), { "a.b": 8, k: 7 }, agent("x", literal("y"))), "y"],
  ["true equals 1", condition("c", literal([true]), [1], agent("x", literal("y"))), "y"],
  ["text is not converted", condition("c", literal("true"), true, agent("x"), agent("y", literal("n"))), "n"],
  ["no branch gives null", condition("c", literal(0), null, agent("x")), null],
])("%s", async (_rule, root, expected) => {
  expect((await echo(root, { k: 7, "a.b": 8 })).result).toEqual(expected);
});

test.each([
  [map("m", literal("[1]"), agent("x")), null, 'w/m: its items must be an array, not "[1]"'],
  [agent("x", input("k")), [], "which is not an object"],
  [agent("x", input("constructor")), {}, 'has no key "constructor"'],
])("a value that does not fit ends the run (%#)", async (root, given, message) => {
  await expect(echo(root, given)).rejects.toThrow(message);
});

test.each([
  [specOf(agent("x"), { version: 2 }), "version: must be 1"],
  [specOf(agent("x"), { name: "W" }), "name: must be lower-case"],
  [specOf(agent("x"), { description: "" }), "description: must not be empty"],
  [specOf(agent("x"), { extra: 1 }), 'the spec: has no field "extra"'],
  [specOf(undefined), "root: is required"],
  [specOf(agent("x", undefined, { model: "m" })), 'root: has no field "model"'],
  [specOf(agent("x", { ...item, key: "k" })), 'root.input: has no field "key"'],
  [specOf(agent("x", { type: "literal" })), "root.input.value: is required"],
  [specOf(agent("x", undefined, { type: "loop" })), "root.type: must be one of agent,"],
  [specOf(agent("x", undefined, { agent: "b" })), 'root.agent: the profile "b" is not allowed (allowed: a)'],
  [specOf(sequence("s")), "root.steps: needs at least one step"],
  [specOf(map("m", item, agent("x"), { max_concurrency: 33 })), "from 1 to 32"],
  [specOf(repeat("r", 21, agent("x"))), "from 1 to 20"],
  [specOf(repeat("r", 1.5, agent("x"))), "from 1 to 20"],
  [specOf(condition("c", item, undefined, agent("x"))), "root.equals: is required"],
  [specOf(sequence("s", agent("x"), agent("x"))), 'root.steps[1].id: another step has the id "x"'],
  [specOf(sequence("s", ...Array.from({ length: 100 }, (_, n) => agent(`x${n}`)))), "has 101 steps"],
  [specOf(agent("x", output("nope"))), 'there is no step "nope"'],
  ...[
    agent("x", output("x")),
    sequence("x", agent("y", output("x"))),
    sequence("s", agent("y", output("x")), agent("x")),
    parallel("p", agent("x"), agent("y", output("x"))),
    sequence("s", parallel("p", agent("x")), agent("y", output("x"))),
    sequence("s", map("m", item, agent("x")), map("n", output("x"), agent("y"))),
    sequence("s", condition("c", item, 1, agent("x")), condition("d", output("x"), 1, agent("y"))),
    repeat("r", 2, sequence("s", agent("y", output("x")), agent("x"))),
  ].map((root) => [specOf(root), '"x" is not visible here']),
])("validation refuses (%#)", (document, message) => {
  expect(
    validateSpec(document, ["a"])
      .errors.map((error) => error.message)
      .join("\n"),
  ).toContain(message);
});

test("for any spec, execution ids differ, the bound holds, and the published schema agrees", async () => {
  const published = JSON.parse(readFileSync(join(ROOT, "schemas/workflow-spec.json"), "utf8"));
  expect(published).toEqual(specJsonSchema());
  const fits = new Ajv({ strict: false }).compile(published);
  expect([specOf(repeat("r", 21, agent("x"))), specOf(condition("c", item, undefined, agent("x")))].some(fits)).toBe(
    false,
  );
  const { step } = fc.letrec((tie) => {
    const some = fc.array(tie("step"), { minLength: 1, maxLength: 3 });
    return {
      step: fc.oneof(
        { maxDepth: 3 },
        fc.constant(agent("")),
        some.map((steps) => sequence("", ...steps)),
        some.map((steps) => parallel("", ...steps)),
        tie("step").map((body) => map("", input(null), body)),
        tie("step").map((body) => repeat("", 2, body)),
        some.map(([then, otherwise]) => condition("", item, 0, then, otherwise)),
      ),
    };
  });
  await fc.assert(
    fc.asyncProperty(step, fc.array(fc.nat(1), { maxLength: 3 }), async (shape, items) => {
      let count = 0;
      const root = JSON.parse(JSON.stringify(shape, (_key, value) => (value === "" ? `s${count++}` : value)));
      const { calls, spec } = await echo(root, items);
      expect(fits(specOf(root))).toBe(true);
      expect(new Set(calls.map((call) => call.executionId)).size).toBe(calls.length);
      const { most } = boundOf(spec, items);
      if (JSON.stringify(root).includes("condition")) expect(most).toBeGreaterThanOrEqual(calls.length);
      else expect(most).toBe(calls.length);
    }),
    { seed: 6, numRuns: 200 },
  );
});

const TICKETS = JSON.stringify(
  specOf(
    sequence(
      "main",
      map("each", input("tickets"), agent("label", item, { agent: "sorter" }), { max_concurrency: 1 }),
      agent("digest", output("each"), { agent: "writer" }),
    ),
  ),
  null,
  2,
);
const ARGS = ["--args", '{"tickets": ["one", {"b": 1, "a": 2}]}'];

test("a spec runs on a compose file's agents, with its execution ids as keys, and resumes after a failure", async () => {
  const w = world({
    "t.json": `\ufeff${TICKETS.replaceAll("\n", "\r\n")}`,
    "agent-compose.yml": "agents: {sorter: {model: small}, writer: {provider: mock, output_schema: {const: 5}}}",
  });
  const codex = standIn(w, ({ prompt, attempt, fail }) => (prompt.includes("{") && attempt === 1 ? fail("no") : "ok"));
  const failed = await w.json(["workflow", "run", "t.json", ...ARGS]);
  expect(failed.error.message).toMatch(/^w\/main\/each\/1\/label failed: .*no$/);
  expect(codex.take()).toEqual(['label\n\nInput:\n"one"', 'label\n\nInput:\n{"a": 2, "b": 1}']);

  const { result, agents } = await w.json(["workflow", "resume", failed.runId]);
  expect(result).toBe(5);
  expect(
    agents.map(({ invocationKey, agentType, model, status }) => [invocationKey, agentType, model, status]),
  ).toEqual([
    ["w/main/each/0/label", "sorter", "small", "cached"],
    ["w/main/each/1/label", "sorter", "small", "done"],
    ["w/main/digest", "writer", "", "done"],
  ]);
});

test("profiles are enforced before anything runs, and validate gives the bound", async () => {
  const w = world({ "t.json": TICKETS, "broken.json": '{\n  "name": "w",\n  "root": }' });
  const [none, narrow, open, counted, broken] = await Promise.all([
    w.json(["workflow", "run", "t.json", "--mock", ...ARGS]),
    w.json(["workflow", "run", "t.json", "--agent-profile", "sorter=mock", ...ARGS]),
    w.ok(["workflow", "validate", "t.json"]),
    w.json(["workflow", "validate", "t.json", ...ARGS]),
    w.cli(["workflow", "validate", "broken.json"]),
  ]);
  expect(none).toMatchObject({ agentCount: 0, error: { message: expect.stringContaining("--agent-profile") } });
  expect(narrow.agentCount).toBe(0);
  expect(narrow.error.message).toMatch(/t\.json:29:18: root\.steps\[1\]\.agent: the profile "writer" is not allowed/);
  expect(open.stdout).toContain("At most 1 + n(each) agent calls");
  expect(counted.agentCalls.most).toBe(3);
  expect(broken.stderr).toContain("broken.json:3:11: ");
});
