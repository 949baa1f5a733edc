// What a newcomer meets before anything works.

import { mkdirSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { deployed, main } from "./rigs/scheduled.js";
import { META, world } from "./rigs/world.js";

const FAN_OUT = `${META}return pipeline([1, 2, 3, 4], (n) => agent("look " + n));`;

/** A machine whose PATH has git, a shell and Node, and of the agents' programs only these scripts. */
async function machineWith(programs, files = { "flow.js": FAN_OUT }) {
  const w = world(files);
  const bin = join(w.base, "bin");
  mkdirSync(bin);
  for (const name of ["git", "sh", "cat"])
    symlinkSync((await w.exec("sh", ["-c", `command -v ${name} || which ${name}`])).stdout, join(bin, name));
  for (const [name, script] of Object.entries(programs))
    writeFileSync(join(bin, name), `#!/bin/sh\n${script}`, { mode: 0o755 });
  w.env.PATH = bin;
  return w;
}

const claudeSays = (fields) =>
  `cat >/dev/null; echo '${JSON.stringify({ type: "result", subtype: "success", session_id: "s", ...fields })}'`;

test("with no provider named, the only one that is installed is used, and that is said", async () => {
  const w = await machineWith({ claude: claudeSays({ result: "fine" }) });
  const { stdout, stderr } = await w.ok(["workflow", "run", "flow.js"]);
  expect(JSON.parse(stdout)).toEqual(Array(4).fill("fine"));
  expect(stderr).toContain("Using claude, the only agent program that is installed");
});

test.each([
  ["program", {}, "Install it"],
  ["key", { claude: claudeSays({ is_error: true, result: "Not logged in · Please run /login" }) }, "ANTHROPIC_API_KEY"],
])("a missing %s is said once, with the remedy, and leaves the run's id free", async (_what, programs, remedy) => {
  const w = await machineWith(programs);
  for (const _ of [1, 2]) {
    const { stderr, exitCode } = await w.cli(["workflow", "run", "flow.js", "--run-id", "first"]);
    expect([exitCode, stderr.split(remedy).length - 1], stderr).toEqual([1, 1]);
  }
  await w.ok(["workflow", "run", "flow.js", "--run-id", "first", "--mock"]);
  expect((await w.cli(["workflow", "run", "flow.js", "--run-id", "first"])).stderr).toContain("is taken");
});

test("the help begins with where to begin, and a command for sandboxes points to its namesake for workflows", async () => {
  const w = world({ "flow.js": FAN_OUT });
  expect((await w.ok(["--help"])).stdout).toMatch(/To begin with:\n {2}workflow [\s\S]*\nProjects:\n {2}up /);
  await w.ok(["workflow", "run", "flow.js", "--mock", "--run-id", "r"]);
  for (const words of ["run flow.js", "run bug-sweep", "resume r", "status r", "logs r"])
    expect((await w.cli(words.split(" "))).stderr).toContain(`agent-compose workflow ${words}`);
  expect((await w.cli(["run", "r"])).stderr).toContain("agent-compose workflow resume r");
  for (const verb of ["resume", "status", "logs"])
    expect((await w.cli([verb, "flow.js"])).stderr).toContain("agent-compose workflow runs");
  expect((await w.cli(["run", "nobody"])).stderr).not.toContain("agent-compose workflow");
});

test.each([
  ["pipeline", FAN_OUT],
  ["parallel", `${META}return parallel([1, 2, 3, 4].map((n) => () => agent("look " + n)));`],
])("the calls of a %s have labels of their own, and one answer can still name them all", async (_kind, flow) => {
  const w = world({
    "flow.js": flow,
    "answers.yml": "- {label: 'agent 1, item 2', reply: two}\n- {label: agent 1, reply: any}",
  });
  const { agents, result } = await w.json(["workflow", "run", "flow.js", "--answers", "answers.yml"]);
  expect(agents.map(({ label }) => label)).toEqual([1, 2, 3, 4].map((n) => `agent 1, item ${n}`));
  expect(result).toEqual(["any", "two", "any", "any"]);
});

test("an answer's text stays as it was typed", async () => {
  const w = world({
    "flow.js": `${META}return [await agent("x", { label: "empty" }), await agent("x", { label: "1.10" }), await agent("x", { label: "n", schema: { type: "number" } })];`,
    "answers.yml": "- label: empty\n  reply:\n- {label: 1.10, reply: 1.10}\n- {label: n, reply: 1.50}",
  });
  expect((await w.json(["workflow", "run", "flow.js", "--answers", "answers.yml"])).result).toEqual(["", "1.10", 1.5]);
});

test("up keeps the local driver, and says what -p is", async () => {
  const w = await deployed({ a: main('return scheduler.shell("echo hi").stdout;') });
  expect((await w.ok(["up"])).stderr).toContain('until "up --driver docker"');
  expect(await w.invoke("a")).toMatchObject({ status: "succeeded" });
  for (const words of ["up", "scheduler ls"])
    expect((await w.cli([...words.split(" "), "-p", "claude"])).stderr).toContain('write "provider: claude"');
});

test("doctor does not take an endpoint for a key", async () => {
  const w = world({}, { OPENAI_BASE_URL: "http://127.0.0.1:9/v1" });
  expect((await w.cli(["doctor", "codex"])).stdout).toContain("OPENAI_BASE_URL is set, but no key");
});
