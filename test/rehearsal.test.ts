import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { standIn } from "./rigs/stand-in.js";
import { META, ROOT, world } from "./rigs/world.js";

test("--answers scripts every kind of call, and a rehearsal waits for nobody", async () => {
  const w = world({
    "answers.yml": `\ufeff- { label: "review (*)", replies: [[1], null] }\r
- { label: flaky, fail: it broke, times: 1 }\r
- { label: "fl*", reply: mended, files: { out/a.txt: made } }\r
- { label: tests, reply: { exitCode: 2, stderr: red } }\r
- { label: count, reply: 7 }\r
- { label: ship, reply: no }\r
- { label: tsets, reply: unused }\r\n`,
    ".agent-compose/tools/t.js": `export default defineTool({ id: "count", description: "d", inputSchema: {}, run: () => 0 });`,
    "agent-compose.yml": `providers: { quick: { provider: codex, model: small } }\nagents: { a: { env: { A: "\${UNSET}" } } }`,
  });
  const run = await w.run(
    `const schema = { type: ["array", "null"] }, all = [];
    for (const file of ["./src/a.ts", "b", "c"]) all.push(await agent(file, { label: "review (" + file + ")", schema }));
    all.push(await agent("x", { label: "flaky" }).catch((error) => error.message));
    all.push(await agent("x", { label: "flaky", provider: "quick", permissions: "workspace-write" }));
    const { exitCode, output } = await shell("touch ran", { label: "tests" });
    all.push(exitCode, output, await tool({ definition: "count", args: {} }), await approve("Ship?", { label: "ship" }));
    all.push(await approve("Sure?"), await approve("Which?", { choices: ["a", "b"], default: "b" }));
    return [...all, await agent("other")];`,
    ...["--answers", "answers.yml"],
  );
  const made = expect.stringContaining("[mock]");
  expect(run.result).toEqual([[1], null, null, "it broke", "mended", 2, "red", 7, false, true, "b", made]);
  expect(run.agents[4]).toMatchObject({ provider: "mock", model: "small" });
  expect(run.logs.join("\n")).toMatch(/"Sure\?" was answered: yes.*"tsets" matched no call. Did you mean "tests"/s);
  expect([readFileSync(join(w.dir, "out/a.txt"), "utf8"), existsSync(join(w.dir, "ran"))]).toEqual(["made", false]);

  w.write({
    "answers.yml": "- { label: a, reply: 1 }\n- { label: b, repies: [1] }\n- { reply: 1, files: { ../x: y } }",
  });
  const { error } = await w.run("return 1;", "--answers", "answers.yml");
  expect(error.message).toMatch(
    /answers.yml:2:\d+: .*Did you mean "replies".*:3:.*label: is required.*inside the workspace/s,
  );
});

test("workflow test shows differences, writes JUnit, and leaves nothing behind", async () => {
  const w = world({
    "flows/fix.js": `${META}const [a] = await parallel([() => agent("x", { label: "look" })]); return { a, n: args.n };`,
    "flows/fix.test.yml": `tests:
  - { name: good, args: { n: 1 }, answers: [{ label: look, reply: ok, files: { made: x } }], expect: { result_includes: { a: ok }, calls: [look] } }
  - { name: "bad <b>", args: { n: 1 }, answers: [{ label: look, fail: broke }], expect: { result: { a: null, n: 2 } } }
  - { name: throws, expect: { error: "of null" } }`,
    "flows/fix.typo.test.yml": "expext: {}",
    "docker-compose.test.yml": "services: {}",
  });
  const { exitCode, stdout, stderr } = await w.cli(["workflow", "test", "--junit", "../out/report.xml"]);
  expect([exitCode, stderr]).toEqual([1, expect.stringMatching(/left out.*2 of 4 tests failed/s)]);
  expect(stdout).toMatch(
    /passed.*good.*FAILED.*bad.*- n: 2\n.*\+ n: 1.*\+ - look.*look: broke.*passed.*throws.*"expect"/s,
  );
  expect(readFileSync(join(w.base, "out/report.xml"), "utf8")).toMatch(/tests="4" failures="2".*name="bad &lt;b/s);
  expect(readdirSync(w.dir)).toEqual(["docker-compose.test.yml", "flows"]);
  expect((await w.json(["workflow", "runs"])).runs).toEqual([]);
});

test("save --test repeats a real run, with its failures and without its secrets", async () => {
  const w = world({}, { DEPLOY_TOKEN: "hunter2-hunter2" });
  const codex = standIn(w, ({ prompt, fail }) => (prompt === "b" ? fail("down") : `${prompt} hunter2-hunter2`));
  const { runId } = await w.run(
    `const all = []; for (const one of args) all.push(await agent(one, { label: "[x]*" }).catch(() => 0)); return all;`,
    ...["--args", '["a", "a", "b", "c"]'],
  );
  const { testPath } = await w.json(["workflow", "save", runId, "--test"]);
  expect(readFileSync(testPath, "utf8")).not.toContain("hunter2");
  expect(await w.json(["workflow", "test"])).toMatchObject({ passed: 1, failed: 0, tests: [{ warnings: [] }] });
  expect(codex.launches()).toHaveLength(4);
});

test("the built-in workflows pass their own tests", async () => {
  const outcome = await world().cli(["workflow", "test", "--allow-shell", join(ROOT, "test/built-in")]);
  expect(outcome.exitCode, outcome.stdout + outcome.stderr).toBe(0);
});

test("a rehearsal replaces what its answers wrote, and no file of the user's", async () => {
  const w = world({
    "mine.txt": "mine",
    "answers.yml": `- { label: first, files: { made.txt: one } }
- { label: second, reply: "", files: { made.txt: two } }
- { label: third, reply: "", files: { new.txt: new, mine.txt: scripted } }`,
  });
  for (const call of ["agent", "shell"]) {
    const { error } = await w.run(
      `await agent("x", { label: "first" }); for (const label of ["second", "third"]) await ${call}("x", { label });`,
      ...["--answers", "answers.yml"],
    );
    expect(error.message).toMatch(/"third" would replace .*mine.txt.*workflow test/);
    expect(["mine.txt", "made.txt"].map((name) => readFileSync(join(w.dir, name), "utf8"))).toEqual(["mine", "two"]);
    expect(existsSync(join(w.dir, "new.txt"))).toBe(false);
  }
});
