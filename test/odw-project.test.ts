import { existsSync, readFileSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { detectDialect } from "../guest/dialects/detect.js";
import { CONFIG, odw } from "./rigs/odw.js";
import { programTest, programWorld } from "./rigs/programs.js";
import { standIn } from "./rigs/stand-in.js";
import { eventually, META, world } from "./rigs/world.js";

test.each([
  ["claude", `${META}export default 1`, "/p/.claude/workflows/w.js"],
  ["spec", '{ "name": "w" }'],
  ["cwf", "export default workflow({ name: 'w' })"],
  ["native", "const workflow = () => {}; workflow()"],
  ...[
    "export default 1",
    "agent({})",
    "workflow({ name })",
    "parallel({})",
    "pipeline(a, [])",
    "context.has('a'); return 1",
  ].map((body) => ["odw", META + body]),
  ...["await loop({})", "tool({})", "runId", "signal", "artifactsDir", "function f() { return 1 } tool()"].map(
    (body) => ["odw", META + body],
  ),
  ...['phases: ["a"]', 'version: "1"', "tags: []", "inputSchema: {}"].map((more) => ["odw", odw("", "w", more)]),
  ...[
    "",
    "return await loop({})",
    "tool({}); agent('p')",
    "signal; budget",
    "runId; workflow({ script })",
    "runId; pipeline(a, () => {})",
  ].map((body) => ["native", META + body]),
  ["native", `${META}const { context } = args; log(context, "export default agent({})"); args.runId`],
  ["native", odw("runId", "w", "phases: [{ title: 'a' }]")],
])("%s is told from %s", (name, text, file = "/p/w.ts") => {
  expect(detectDialect({ file, text }).name).toBe(name);
});

test("a file that mixes two dialects gets an error that names both lines", () => {
  expect(() => detectDialect({ file: "w.js", text: `${META}await agent("p");\n\nexport default 1;` })).toThrow(
    /w\.js:4:1: .*line 2 is native .*line 4 is Open Dynamic Workflow/,
  );
});

const REFUSED = {
  'import "x"': "cannot load modules",
  "fetch()": "fetch is not available",
  "globalThis.x": "globalThis is not available",
  "args.constructor": ".constructor is not allowed",
  'args["__proto__"]': ".__proto__ is not allowed",
  "export const x = 1": "exports only meta",
  "tool(args)": "must be given an object that is written out",
  "parallel([], {})": "takes one argument",
  "const t = tool": "may only be called",
  'parallel([() => tool({ definition: "t", args: {} })])': "only at the top level",
  'function f() { loop({ label: "a" }) }': "only at the top level",
  'loop({ label: "a", run() {} })': "needs initialState",
  "loop({ label: args.a, initialState: 0, options: {}, run() {} })": "needs maxRounds",
  "loop({ label: 'a', initialState: 0, options: { maxRounds: 1 }, run: () => ({ done: true }) })": "needs nextState",
  "agent({ prompt: 'p', permissions: { mode: 'everything' } })": "permissions.mode must be",
  "agent({ prompt: 'p', thinkingEffort: 'max' })": "thinkingEffort must be one of",
  "workflow({ name: 'a', timeout: 1 })": "unsupported key 'timeout'",
  "pipeline([], [{ name: 'a', run() {} }, { name: 'a', run() {} }])": "duplicate stage name",
  "agent({ definition: args.a })": "definition must be written out",
};

test("validation refuses what the format forbids, each at its line", async () => {
  const files = Object.keys(REFUSED).map((body, index) => [
    `workflows/${index}.ts`,
    odw(`${body};\nexport default 1`, `w${index}`),
  ]);
  const w = world({ ...Object.fromEntries(files), "workflows/meta.js": odw("export default 1", "m", "author: 'a'") });
  const { workflows } = await w.json(["workflow", "list"]);
  const problemOf = (stem) => workflows.find(({ file }) => file.includes(`/workflows/${stem}.`)).problem;
  Object.values(REFUSED).forEach((message, index) => {
    expect(problemOf(index)).toMatch(new RegExp(`\\.ts:2:\\d+: .*${message}`));
  });
  expect(problemOf("meta")).toContain('no key "author"');
});

test("each kind of failure has its exit code, and one document on stdout", async () => {
  const w = world({
    [CONFIG]: "providers: { mock: { responses: { forever: { delayMs: 200000 } } } }",
    "bad.yaml": "\nconcurrency: many",
    "out.yaml": "tools: { include: ['../**'] }",
    "workflows/throws.js": odw('export default () => { throw new Error("no") }', "throws"),
    "workflows/twice.js": odw(
      'export default [await agent({ prompt: "p" }), await agent({ prompt: "p" })]',
      "twice",
      'inputSchema: { required: ["n"] }',
    ),
    "workflows/misfit.js": odw('export default await workflow({ name: "twice", args: {} })', "misfit"),
    "workflows/syntax.js": odw("export default {", "syntax"),
    "workflows/parent.js": odw(
      'await agent({ prompt: "p" }); export default await workflow({ name: "child" })',
      "parent",
    ),
    "workflows/child.js": odw('export default await agent({ prompt: "p", provider: "codx" })', "child"),
    "workflows/waits.js": odw(
      'export default await parallel([1, 2].map(() => () => agent({ id: "forever", prompt: "p" })))',
      "waits",
    ),
  });
  const cases = [
    [1, ["throws"], '"message": "no'],
    [1, ["twice", "--max-agent-calls", "1"], "RUN_LIMIT_EXCEEDED"],
    [2, ["waits", "-c", "bad.yaml"], "bad.yaml:2:14: concurrency"],
    [3, ["workflows/syntax.js"], "syntax.js:2:"],
    [3, ["parent"], "child.js:2:53: unknown provider"],
    [3, ["misfit"], 'the input does not fit \\"twice'],
    [4, ["missing"], "error.v1"],
    [4, ["waits", "--profile", "none"], "PROFILE_NOT_FOUND"],
    [7, ["waits", "--timeout-ms", "50"], "WORKFLOW_TIMEOUT"],
    [2, ["workflows/waits.js", "-c", "out.yaml", "--strict"], "leads out of the project"],
  ];
  for (const [exitCode, args, said] of cases) {
    const done = await w.cli(["workflow", "run", ...args, "-r", "json"]);
    expect(done, args.join(" ")).toMatchObject({ exitCode, stdout: expect.stringContaining(said) });
    expect(JSON.parse(done.stdout).status).toBe("failed");
  }

  const running = w.cli(["workflow", "run", "waits", "--report", "jsonl"]);
  let printed = "";
  running.stdout.on("data", (chunk) => {
    printed += chunk;
  });
  await eventually(() => expect(printed).toContain("agent.started"));
  running.kill("SIGINT");
  const { exitCode, stdout } = await running;
  const events = stdout.split("\n").map(JSON.parse);
  expect([exitCode, events.at(-1).type]).toEqual([6, "workflow.cancelled"]);
  expect(events.map(({ sequence }) => sequence)).toEqual(events.map((_event, index) => index + 1));
});

test("the call beats its alias, the command line, the profile and the configuration, in that order", async () => {
  const w = world(
    {
      [CONFIG]: `\ufeffdefaultProvider: base
defaultModel: top
security: { passEnv: [STAND_IN_DIR, "MY_*"], allowShell: false }
sharedAgents: { allowDynamicIds: false }
providers:
  codex: { args: [exec, --json, --ephemeral], defaultModel: of-provider }
  gemini: { command: "false" }
providerAliases:
  base: { provider: codex, thinkingEffort: low }
  deep: { extends: base, model: of-alias }
profiles:
  common: { args: { a: profile, b: profile }, context: { seeded: 1 }, outDir: out }
  ci: { extends: [common], run: { model: of-profile, concurrency: 1 } }
`.replaceAll("\n", "\r\n"),
      "sub/x": "",
      "w.ts":
        odw(`const calls = [{ model: "own", provider: "deep" }, { provider: "deep" }, {}, { model: null, provider: "codex", cwd: "sub" }, { provider: "gemini" }];
        const done = await parallel(calls.map((call) => () => agent({ ...call, prompt: "p" })));
        export default { models: done.slice(0, 4).map((one) => one.model ?? null), first: done[0], last: done[4], args, context: context.snapshot() };`),
    },
    { MY_TOKEN: "hunter2", OTHER: "kept out" },
  );
  const codex = standIn(w, () => `${process.env.MY_TOKEN} ${process.env.OTHER}`);
  const run = async (...flags) => (await w.json(["workflow", "run", "w.ts", ...flags])).result;
  const plain = await run();
  expect(plain).toMatchObject({
    models: ["own", "of-alias", "of-provider", null],
    first: { provider: "codex", text: "[REDACTED] undefined" },
    last: { ok: false, error: { code: "PROVIDER_PROCESS_FAILED" } },
  });
  const launches = codex.launches();
  expect(launches.filter(({ cwd }) => cwd.endsWith("/sub"))).toHaveLength(1);
  expect(launches.filter(({ argv }) => /effort="?low/.test(argv.join()))).toHaveLength(3);
  expect(launches[0].argv.filter((arg) => ["exec", "--json", "read-only"].includes(arg))).toHaveLength(3);

  expect(await run("--profile", "ci", "--arg", "b=flag")).toMatchObject({
    models: ["own", "of-alias", "of-profile", null],
    args: { a: "profile", b: "flag" },
    context: { seeded: 1, $profile: { name: "ci" } },
  });
  expect(existsSync(join(w.dir, "out"))).toBe(true);
  const flagged = await run("--profile", "ci", "-m", "of-flag", "-p", "mock");
  expect(flagged).toMatchObject({ models: ["own", "of-alias", "of-flag", null], first: { provider: "codex" } });

  w.write({ "p.yaml": "profiles: { ci: { run: { concurrency: 9 } } }" });
  const dry = await w.json([
    "workflow",
    "run",
    "w.ts",
    "--dry-run",
    "--profile",
    "ci",
    "--profiles",
    "p.yaml",
    "-o",
    "never",
    "-p",
    "deep",
  ]);
  expect(dry.settings).toMatchObject({
    provider: "deep",
    concurrency: 9,
    model: "top",
    outDir: "never",
    timeoutMs: 900_000,
  });
  expect(existsSync(join(w.dir, "never"))).toBe(false);
});

test("init writes a project that passes its smoke test, and list and doctor go by its configuration", async () => {
  const w = world({ "../outside.js": odw("export default 1", "outside") });
  const smoke = await w.ok([
    "workflow",
    "init",
    "--yes",
    "--run-smoke-test",
    "--workflows-dir",
    "flows",
    "--report",
    "json",
  ]);
  expect(JSON.parse(smoke.stdout).result).toEqual({ slogan: "mock response", words: 2 });
  expect((await w.cli(["workflow", "init", "--strict"])).exitCode).toBe(2);

  w.write({
    [CONFIG]:
      "defaultProvider: pi\nworkflow: { discovery: { include: ['flows/**/*.ts', 'flows/link.js'], exclude: ['**/draft*'] } }\ntools: { dir: none }",
    "flows/draft.ts": "broken (",
  });
  symlinkSync(join(w.base, "outside.js"), join(w.dir, "flows/link.js"));
  const listed = await w.cli(["workflow", "list", "--strict", "--report", "json"]);
  expect([listed.exitCode, JSON.parse(listed.stdout)]).toMatchObject([
    3,
    {
      resources: [{ type: "workflow", name: "example-workflow", path: "flows/example.workflow.ts" }],
      errors: [{ path: "flows/link.js" }, { code: "LIST_DIRECTORY_NOT_FOUND" }],
    },
  ]);
  expect(await w.cli(["workflow", "validate", "example-workflow"])).toMatchObject({
    exitCode: 3,
    stderr: expect.stringContaining('no tool "count-words"'),
  });
  expect((await w.cli(["workflow", "doctor"], { env: { PATH: join(w.base, "no-programs") } })).exitCode).toBe(4);
});

programTest("codex")("the real codex runs with ODW's usual arguments and its narrow environment", async () => {
  const w = await programWorld(() => ({ json: { n: 1 } }));
  w.write({
    [CONFIG]: "defaultProvider: codex\nproviders: { codex: { command: codex, args: [exec, --json, --ephemeral] } }",
    "w.ts": odw(
      'export default await agent({ prompt: "p", thinkingEffort: "low", schema: { type: "object", properties: { n: { type: "number" } } } })',
    ),
  });
  expect(JSON.parse((await w.cli(["workflow", "run", "w.ts", "--json"])).stdout).result).toMatchObject({
    ok: true,
    json: { n: 1 },
  });
});

test("a key that has no effect is named, and a missing program ends the run with exit code 4", async () => {
  const w = world({
    ".open-dynamic-workflow/config.yaml": "providers:\n  gemini: { command: no-such-program, approvalMode: plan }\n",
    "flow.js": `${META}export default await agent({ id: "a", prompt: "x", provider: "gemini" });`,
  });
  const { exitCode, stdout } = await w.cli(["workflow", "run", "flow.js", "--json"]);
  expect(exitCode).toBe(4);
  expect(JSON.parse(stdout)).toMatchObject({
    error: { code: "missing-program" },
    logs: expect.arrayContaining([expect.stringContaining("no effect here: providers.gemini.approvalMode")]),
  });
});

test("a pattern that can match nothing is named, and a tool may import a file of types alone", async () => {
  const w = world({
    [CONFIG]: "workflow: { include: [flows, 'absent/*.js'] }",
    ".open-dynamic-workflow/tools/types.ts": "export type Count = number;",
    ".open-dynamic-workflow/tools/one.tool.ts": `export * from "./types.js";
      export default defineTool({ id: "one", description: "d", inputSchema: { type: "object" }, run: () => 1 });`,
    "w.js": odw('export default await tool({ definition: "one", args: {} })'),
  });
  expect(await w.json(["workflow", "run", "w.js"])).toMatchObject({
    result: 1,
    logs: [expect.stringContaining('write "flows/**"'), expect.any(String)],
  });
  expect((await w.cli(["workflow", "run", "w.js", "--strict"])).exitCode).toBe(2);
  expect(await w.cli(["workflow", "run", "absent", "--report", "pretty"])).toMatchObject({
    exitCode: 3,
    stderr: expect.stringContaining("no folder flows"),
  });
});

test("events tell of no more agents at once than ran, in the folder as on stdout, and a resume's report says what was reused", async () => {
  const w = world({
    "w.js": odw(
      'export default (await parallel(["a", "b", "c"].map((id) => () => agent({ id, prompt: id, metadata: { own: 1 } })))).length',
    ),
  });
  const run = ["workflow", "run", "w.js", "-p", "mock", "--concurrency", "1", "--out", "out"];
  const { stdout } = await w.ok([...run, "--run-id", "r", "--report", "jsonl"]);
  expect(readFileSync(join(w.dir, "out/r/events.jsonl"), "utf8").trim()).toBe(stdout);
  expect(stdout.match(/(?<="agent\.)(started|completed)/g).join(" ")).toBe("started completed ".repeat(3).trim());
  const { agents } = JSON.parse((await w.ok([...run, "--resume", "r", "--report", "json"])).stdout);
  expect(agents.map(({ cache, metadata }) => [cache.previousRunId, metadata.own])).toEqual(
    Array(3).fill(["r", undefined]),
  );
});

test("reports and folders have a profile's values, a round's calls, a tool's reuse, and calls that could not start", async () => {
  const w = world({
    [CONFIG]: "tools: {dir: tools}\nprofiles: {base: {args: {n: 1}}, fast: {extends: base}}",
    "tools/one.ts":
      'export default defineTool({ id: "one", description: "d", inputSchema: {}, cacheable: true, run: () => "x".repeat(2000) });',
    "w.js": odw(`await loop({ label: "l", initialState: {}, options: { maxRounds: 1 },
        run: async (state, ctx) => ({ done: true, nextState: { text: await ctx.tool({ id: "t", definition: "one", args: {} }) } }) });
      export default (await agent({ prompt: "p", provider: "opencode", thinkingEffort: "low", metadata: { opencodeVariant: "v" } })).ok;`),
  });
  const run = ["workflow", "run", "w.js", "--profile", "fast", "--out", "out", "--report", "json", "--run-id"];
  await w.ok([...run, "a"]);
  const { result, agents, tools, loops } = JSON.parse((await w.ok([...run, "b", "--resume", "a"])).stdout);
  const stored = (name) => JSON.parse(readFileSync(join(w.dir, "out/b", name), "utf8"));
  expect([result, agents[0].error.code]).toEqual([false, "THINKING_EFFORT_CONFLICT"]);
  expect(tools).toMatchObject([{ cache: { previousRunId: "a" }, origin: { loopId: "l", roundNumber: 1 } }]);
  expect([loops[0].statePreview.text.length < 1100, stored("loops/l/final-state.json").text.length]).toEqual([
    true,
    2000,
  ]);
  expect(stored("loops/l/rounds/0001/nested-calls.json")).toEqual({ agents: [], workflows: [], tools: ["t"] });
  expect(stored("run-input.json").profile).toMatchObject({
    inheritanceChain: ["base", "fast"],
    resolved: { args: { n: 1 } },
  });

  w.write({
    ".open-dynamic-workflow/agents/bad.js": 'export default defineAgent({ id: "bad", description: 1, run() {} });',
  });
  const { configDiagnostics, warnings } = await w.json(["workflow", "list", "--report", "json"]);
  expect([...configDiagnostics, ...warnings].map(({ code }) => code)).toEqual(
    expect.arrayContaining(["CONFIG_PATH_LEGACY_KEY_USED", "AGENT_DEFINITION_INVALID"]),
  );
  for (const [body, exitCode] of [
    ['await agent({ definition: "bad" })', 5],
    ["ctx.log(1)", 3],
    ['({})["con" + "structor"]', 3],
  ]) {
    w.write({ "v.js": odw(`export default ${body}`) });
    expect((await w.cli(["workflow", "validate", "v.js"])).exitCode, body).toBe(exitCode);
  }
});
