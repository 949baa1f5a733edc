import { expect, test } from "vitest";
import { META, world } from "./rigs/world.js";

const COMPOSE = "name: demo\nagents:\n  a:\n    system_prompt: |\n      one\n      two\n";

/** The command must fail as bad input, with `text` and no stack trace. */
async function refuses(w, args, text) {
  const { exitCode, stderr } = await w.cli(args);
  expect(stderr).toMatch(text);
  expect(stderr).not.toMatch(/^\s+at .*bundle/m);
  expect(exitCode).toBeOneOf([1, 2]);
}

test("YAML with old line ends loads, and what was pasted in with it is named", async () => {
  const w = world({
    "clean.yml": COMPOSE,
    "cr.yml": COMPOSE.replaceAll("\n", "\r"),
    "fence.yml": `\`\`\`yaml\n${COMPOSE}\`\`\`\n`,
    "space.yml": COMPOSE.replace("name: ", "name:\u00a0"),
  });
  expect((await w.ok(["config", "-f", "cr.yml"])).stdout).toBe((await w.ok(["config", "-f", "clean.yml"])).stdout);
  await refuses(w, ["config", "-f", "fence.yml"], "fence.yml:1:1: this is a Markdown code fence");
  await refuses(w, ["config", "-f", "space.yml"], "space.yml:1:6: this is a no-break space");
});

test("a mistake in JSON is given with its line and column", async () => {
  const w = world({ "flow.js": `${META}return args;`, "a.json": '{\n  "a": NaN\n}', "b.json": '{\n  "a": 1,\n}' });
  await refuses(w, ["workflow", "run", "flow.js", "--args", "@a.json"], "invalid symbol at line 2, column 8");
  await refuses(w, ["workflow", "run", "flow.js", "--args", "@b.json"], "property name expected at line 3, column 1");
});

test("an alias bomb, deep nesting and oversized files are refused by name", async () => {
  const levels = Array.from({ length: 12 }, (_, n) => `x-${n + 1}: &a${n + 1} [${Array(9).fill(`*a${n}`)}]`);
  const deep = "[".repeat(200_000) + "]".repeat(200_000);
  const w = world({
    "bomb.yml": `x-0: &a0 [x]\n${levels.join("\n")}\n${COMPOSE}`,
    "deep.yml": `x-deep: ${deep}\n${COMPOSE}`,
    "deep.json": deep,
    "torn.json": deep.slice(0, -1),
    "spec.json": `{"name": "s", "description": "d", "root": ${deep}}`,
    "deep.js": `${META}return ${deep};`,
    "big.json": JSON.stringify("x".repeat(20_000_000)),
    "flow.js": `${META}return 1;`,
    "agent-compose.yml": COMPOSE,
  });
  await refuses(w, ["config", "-f", "bomb.yml"], /bomb.yml:.*alias/);
  await refuses(w, ["config", "-f", "deep.yml"], /deep.yml:.*nested/);
  await refuses(w, ["workflow", "run", "flow.js", "--args", "@deep.json"], "nested more than 200 levels");
  await refuses(w, ["workflow", "run", "flow.js", "--args", "@torn.json"], "torn.json is not valid JSON");
  await refuses(w, ["workflow", "validate", "spec.json"], "nested more than 200 levels");
  await refuses(w, ["workflow", "validate", "deep.js"], /deep.js:2:\d+: .*(nested|stack)/);
  await refuses(w, ["workflow", "run", "flow.js", "--args", "@big.json"], "larger than 16 MB");
  await refuses(w, ["scheduler", "invoke", "a", "--payload", "@big.json"], "larger than 4 MB");
});

test("a schema with a runaway pattern or an outside $ref ends the run with its cause", async () => {
  const w = world();
  const ask = (schema) => w.run(`return agent("x", { schema: ${JSON.stringify(schema)} });`, "--mock");
  const runaway = await ask({ type: "string", enum: [`${"a".repeat(60)}!`], pattern: "^(a+)+$" });
  expect(runaway.error.message).toContain("a pattern in the schema took more than");
  const outside = await ask({ $ref: "https://schemas.invalid/other.json" });
  expect(outside.error.message).toMatch(/the schema is invalid.*schemas.invalid/);
});
