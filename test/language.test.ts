import { existsSync, mkdirSync, readFileSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { standIn } from "./rigs/stand-in.js";
import { META, ROOT, world } from "./rigs/world.js";

test("fan-outs in a row and in a loop give all results under distinct keys", async () => {
  const { result, agents } = await world().run(
    "const all = []; for (let n = 0; n < 3; n++) all.push(...await parallel([0, 1].map(() => () => agent('x', { key: 'k' })))); return all;",
    "--mock",
  );
  expect(result.filter(Boolean)).toHaveLength(6);
  expect(agents.map(({ invocationKey }) => invocationKey.split("/")[1]).join(" ")).toBe(
    "parallel:0 parallel:1 parallel#2:0 parallel#2:1 parallel#3:0 parallel#3:1",
  );
});

test("a script reaches nothing of the host", async () => {
  const { result } = await world().run(`
    const realm = (value) => value.constructor.constructor("return this")();
    const realms = [globalThis, realm(agent), realm(process.cwd), realm(new URL("http://a/")), realm(budget)];
    return [Object.keys(process), realms.flatMap((one) => ["process", "require", "fetch", "std", "os"].filter((name) => name in one))];`);
  expect(result).toEqual([["cwd"], []]);
});

test("a BOM, CRLF, a comment before meta and the clock's name in a prompt all run", async () => {
  const w = world({
    "flow.js": `\ufeff// A comment\n${META}return agent(\`Explain Date.now()\nand Math.random()\`);\n`.replaceAll(
      "\n",
      "\r\n",
    ),
  });
  standIn(w);
  expect((await w.json(["workflow", "run", "flow.js"])).result).toBe("re: Explain Date.now()\nand Math.random()");
});

test("URL, structuredClone, console.log, dates of a given value and localeCompare work", async () => {
  const { result, logs } = await world().run(`
    console.log("n =", { n: 1 });
    return [new URL("../b?q=1", "https://example.com/a/c").searchParams.get("q"), structuredClone(new Map([[1, [2]]])).get(1),
      new Date("2030-01-02T03:04:05Z").getTime(), ["b", "é", "Z", "a"].sort((x, y) => x.localeCompare(y))];`);
  expect(result).toEqual(["1", [2], 1_893_553_445_000, ["a", "b", "é", "Z"]]);
  expect(logs).toEqual(['n = {"n":1}']);
});

test("a TypeScript file runs, and its errors carry its own line and column", async () => {
  const text = `interface Args { n: number }\n${META}const n: Args["n"] = (args as Args).n; if (n < 0) missing();\nreturn n satisfies number;`;
  const w = world({ "flow.ts": text });
  expect((await w.json(["workflow", "run", "flow.ts", "--args", '{"n": 2}'])).result).toBe(2);
  expect((await w.json(["workflow", "run", "flow.ts", "--args", '{"n": -1}'])).error.message).toMatch(
    /missing is not defined \(.*flow.ts:3:(4\d|5\d)\)/,
  );
  w.write({ "flow.ts": `${META}const n: number = Date.now();` });
  expect((await w.cli(["workflow", "validate", "flow.ts"])).stderr).toContain("flow.ts:2:19: Date.now()");
});

test("the shipped types know the globals", async () => {
  const w = world({
    "flow.ts": `/// <reference types="agent-compose/workflow" />\n${META}
      const found = await pipeline(["a"], (item) => agent<{ n: number }>(item, { schema: {} }), ({ n }) => n + 1);
      export const sum: number = (found[0] ?? 0) + (await shell(["ls"])).exitCode;
      await agent("x", { efort: "low" });`,
    "package.json": '{"type": "module"}',
  });
  mkdirSync(join(w.dir, "node_modules"));
  symlinkSync(ROOT, join(w.dir, "node_modules/agent-compose"));
  const { stdout } = await w.exec(join(ROOT, "node_modules/.bin/tsc"), [
    "--noEmit",
    "--strict",
    "--module",
    "nodenext",
    "flow.ts",
  ]);
  expect(stdout.match(/^flow.ts\(\d+/gm)).toEqual(["flow.ts(6"]);
  expect(stdout).toContain("'efort' does not exist");
});

test("children are found by name, path and text, eight deep and no deeper", async () => {
  const w = world({
    ".agent-compose/workflows/down.js": `${META}return args === 1 ? "bottom" : workflow("down", args - 1);`,
    "lib/twice.ts": `${META}return (args as number) * 2;`,
  });
  const text = JSON.stringify(`${META}return agent("inner")`);
  const run = await w.run(
    `return [await workflow("down", 8), await workflow("./lib/twice.ts", 2), await workflow({ script: ${text} })];`,
    "--mock",
  );
  expect(run.result).toEqual(["bottom", 4, expect.stringContaining("inner")]);
  expect(run.agents[0].invocationKey).toBe("root/workflow:2:test/nested:test/agent:0");
  expect((await w.run('return workflow("down", 9);')).error.message).toContain("more than 8 deep");
});

test("the claude dialect gives null for a failed call, undefined for no args, and roles and children from .claude", async () => {
  const w = world({
    ".claude/workflows/main.js": `${META}return [await agent("fail"), typeof args, await agent("x", { agentType: "critic" }), await workflow("child", "text")];`,
    ".claude/workflows/child.js": `${META}return args;`,
    ".claude/agents/critic.md": "\ufeff---\r\nname: critic\r\n---\r\nFind the flaw.\r\n",
  });
  standIn(w, ({ prompt, fail, argv }) => (prompt === "fail" ? fail("boom") : argv.join(" ")));
  const { result, failedCount } = await w.json(["workflow", "run", ".claude/workflows/main.js"]);
  expect(result).toEqual([null, "undefined", expect.stringContaining("Find the flaw."), "text"]);
  expect(result[2]).not.toContain("name: critic");
  expect(failedCount).toBe(1);
  expect((await w.run("return agent('fail');", "--dialect", "claude")).result).toBe(null);
});

test("shell needs --allow-shell on the host, takes an array unquoted, and is reused on resume", async () => {
  const w = world();
  const body = `return [await shell("echo ran >> count; echo 你好; exit 3"), (await shell(["printf", "%s", "$(id) 'a b'"])).stdout];`;
  expect((await w.run(body)).error.message).toContain("--allow-shell");
  expect(existsSync(join(w.dir, "count"))).toBe(false);
  const first = await w.run(body, "--allow-shell");
  expect(first.result).toMatchObject([{ stdout: "你好\n", exitCode: 3, success: false }, "$(id) 'a b'"]);
  expect((await w.json(["workflow", "resume", first.runId])).result).toEqual(first.result);
  expect(readFileSync(join(w.dir, "count"), "utf8")).toBe("ran\n");
  expect(
    await w.run("return parallel([() => shell('exit 1', { rejectOnFailure: true })]);", "--allow-shell"),
  ).toMatchObject({ result: [null], failedCount: 1 });
});

test("loop carries its state, and ends by done, by its rounds or by its time", async () => {
  const w = world();
  const agents = standIn(w, ({ prompt, until }) => (prompt === "slow" ? until("never") : undefined));
  const first = await w.run(`
    const count = (options) => loop({ label: "Count Up", initialState: 0, options, run: async (n, round) => {
      await round.agent(round.agentId("step"), { key: "step" });
      await round.sleep(1);
      return { done: n === 1, nextState: n + 1 };
    } });
    return [await count({ maxRounds: 5 }), await count({ maxRounds: 1, failureMode: "settled" }), await count({ maxRounds: 1 }).catch(({ code }) => code)];`);
  expect(first.result).toMatchObject([
    2,
    { ok: false, status: "max_rounds", loopId: "count-up", roundsCompleted: 1, finalState: 1 },
    "WORKFLOW_FAILED",
  ]);
  expect(agents.take().slice(0, 2)).toEqual(["count-up:round-1:step", "count-up:round-2:step"]);
  expect((await w.json(["workflow", "resume", first.runId])).cachedCount).toBe(4);

  const timed = await w.run(
    `return loop({ label: "t", initialState: 0, options: { maxRounds: 9, timeoutMs: 300, failureMode: "settled" }, run: () => agent("slow") });`,
  );
  expect(timed).toMatchObject({ result: { status: "timed_out" }, agents: [{ error: { code: "stopped" } }] });
});

test("a tool is a Node module whose input and output are checked, and whose result is reused until it is edited", async () => {
  const tool = (factor) => `
    import { appendFileSync } from "node:fs";
    import { defineTool } from "@travisliu/open-dynamic-workflow";
    import { times } from "./lib/times.js";
    const inputSchema = { type: "object", properties: { n: { type: "number" } }, required: ["n"] } as const;
    export default defineTool({ id: "double", description: "Doubles", inputSchema, outputSchema: { type: "number", maximum: 100 },
      run({ n }: { n: number }) { appendFileSync("count", "x"); if (n < 0) throw new Error("negative"); return times(n, ${factor}); } });`;
  const w = world({
    ".agent-compose/tools/double.ts": tool(2),
    ".agent-compose/tools/lib/times.ts": "export const times = (a: number, b: number) => a * b;",
  });
  const first = await w.run('return tool({ definition: "double", args: { n: 2 } });');
  expect(first).toMatchObject({ result: 4, steps: [{ kind: "tool" }], agentCount: 0 });
  expect((await w.json(["workflow", "resume", first.runId])).result).toBe(4);
  expect(readFileSync(join(w.dir, "count"), "utf8")).toBe("x");
  w.write({ ".agent-compose/tools/double.ts": tool(3) });
  expect((await w.json(["workflow", "resume", first.runId])).result).toBe(6);

  const { result } = await w.run(
    'return Promise.all([{ n: -1 }, { n: 99 }, {}].map((args) => tool({ definition: "double", args, failureMode: "settled" }).catch(({ code }) => code)));',
  );
  expect(result).toMatchObject([
    { ok: false, error: { message: expect.stringContaining("negative") } },
    { status: "failed", error: { message: expect.stringContaining("outputSchema") } },
    "TOOL_INVALID_INPUT",
  ]);
  expect((await w.run('return tool({ definition: "duble", args: {} });')).error.message).toContain(
    'Did you mean "double"',
  );
});

test("isolated calls share no stash or branch, leave the user's tree alone, and come back as branches", async () => {
  const w = world({ "a.txt": "committed" });
  const git = async (...args) =>
    (await w.exec("git", ["-c", "user.name=t", "-c", "user.email=t@example.com", ...args])).stdout;
  const body = "return pipeline(['one', 'two', 'nothing'], (word) => agent(word, { isolation: 'worktree' }));";
  standIn(w, ({ prompt, fs }) => {
    const saw = fs.readFileSync("a.txt", "utf8");
    if (prompt === "nothing") return saw;
    const { execSync } = process.getBuiltinModule("node:child_process");
    execSync(
      `git switch -qc same && echo x > a.txt && git -c user.name=t -c user.email=t@example.com stash -q && echo ${prompt} > new.txt`,
    );
    return `${saw} ${execSync("git stash list | wc -l").toString().trim()}`;
  });
  expect((await w.run(body)).error.message).toContain("needs a git repository");
  for (const args of [["init"], ["add", "."], ["commit", "-m", "first"]]) await git(...args);
  w.write({ "a.txt": "dirty" });

  const { result, agents, runId } = await w.run(body, "--concurrency", "3");
  expect(result).toEqual(["committed 1", "committed 1", "committed"]);
  expect(await git("show", `${agents[1].branch}:new.txt`)).toBe("two");
  expect(agents[2].branch).toBeUndefined();
  expect([await git("status", "--short"), await git("stash", "list"), await git("branch", "--list", "same")]).toEqual([
    " M a.txt",
    "",
    "",
  ]);
  await git("branch", "-D", agents[0].branch);
  expect((await w.json(["workflow", "resume", runId])).logs).toEqual([
    expect.stringContaining(`${agents[0].branch} is gone`),
  ]);
});
