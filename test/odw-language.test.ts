import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { CAUGHT, CONFIG, odw } from "./rigs/odw.js";
import { standIn } from "./rigs/stand-in.js";
import { META, world } from "./rigs/world.js";

const MOCK = `providers:
  mock:
    responses:
      said: { text: hello }
      data: { json: { n: 1 } }
      prose: { text: "So: {\\"n\\": 2}." }
      broken: { exitCode: 3, stderr: boom }
      late: { timeout: true }
      forever: { delayMs: 200000 }
`;

/** Runs `body` on the configured mock, and resolves to the report. */
async function report(body, files = {}, ...flags) {
  const w = world({ [CONFIG]: MOCK, "workflows/main.ts": odw(CAUGHT + body), ...files });
  const { stdout, stderr, exitCode } = await w.cli(["workflow", "run", "test", "--report", "json", ...flags]);
  expect(stdout, stderr).toContain("report.v1");
  const told = JSON.parse(stdout);
  return { ...told, exitCode, files: readdirSync(told.artifactsDir, { recursive: true }) };
}

test("agent() resolves to an envelope, also on failure, and throws only for a mistake", async () => {
  const { result, status, agents, files, artifactsDir } = await report(
    `const schema = { type: "object", required: ["n"] };
    const runId: string = "shadowed";
    const nope = "no" + "pe";
    agent({ id: "unawaited", prompt: "p" });
    export default {
      ...(await parallel({
        byId: () => agent({ id: "said", label: "data", prompt: "p", metadata: { m: 1 } }),
        byLabel: () => agent({ label: "data", prompt: "p", schema }),
        prose: () => agent({ id: "prose", prompt: "p", schema, structuredOutput: { transport: "validate-only" } }),
        plain: () => agent({ id: "scan:../a b.ts", prompt: "p", permissions: { mode: "dangerously-full-access" } }),
        again: () => agent({ id: "said", prompt: "q" }),
        invalid: () => agent({ prompt: "p", schema }),
        broken: () => agent({ id: "broken", prompt: "p" }),
        late: () => agent({ id: "late", prompt: "p", retry: { delayMs: 0 } }),
        slow: () => agent({ id: "forever", prompt: "p", timeoutMs: 5 }),
        retried: () => agent({ id: "broken", prompt: "p", retry: { maxAttempts: 2, disableDelay: true } }),
        native: () => agent({ prompt: "p", schema, structuredOutput: { transport: "native" } }),
      })),
      thrown: await parallel([
        () => caught(() => agent({ prompt: " ".trim() })),
        () => caught(() => agent({ prompt: "p", provider: nope })),
        () => caught(() => agent({ prompt: "p", provider: "gemini", thinkingEffort: "low" })),
        () => caught(() => agent({ prompt: "p", permissions: { mode: nope } })),
        () => caught(() => parallel([() => { throw new Error("one throws all"); }])),
        () => caught(() => log(1)),
        () => caught(() => agent({ prompt: "p", cwd: "nowhere" })),
      ]),
      rest: [runId, meta.name, args, Object.isFrozen(args), signal.aborted, console.table(1), await new Promise((go) => setTimeout(go, 1, "timer"))],
    };
    return "dropped";`,
    {},
    ...["-a", "n=1", "--arg", "e=a=b"],
  );
  const failed = (status, code) => ({ ok: false, status, error: { code } });
  expect(result).toMatchObject({
    byId: {
      ok: true,
      status: "succeeded",
      id: "said",
      text: "hello",
      provider: "mock",
      exitCode: 0,
      metadata: { m: 1 },
      permissions: { mode: "default" },
    },
    byLabel: { id: expect.stringMatching(/^[0-9a-f-]{36}$/), json: { n: 1 }, text: '{"n":1}' },
    prose: { json: { n: 2 } },
    plain: { text: "mock response" },
    invalid: failed("failed", "SCHEMA_VALIDATION_FAILED"),
    broken: { ...failed("failed", "PROVIDER_PROCESS_FAILED"), exitCode: 3, stderr: "boom" },
    late: { ...failed("timed_out", "PROCESS_TIMEOUT"), retry: { attemptsStarted: 1 } },
    slow: failed("timed_out", "PROCESS_TIMEOUT"),
    retried: {
      error: { code: "RETRY_EXHAUSTED", cause: { code: "PROVIDER_PROCESS_FAILED" } },
      retry: { exhausted: true, attemptsStarted: 2 },
    },
    native: { ok: false },
    thrown: [
      "INVALID_DSL_CALL",
      "PROVIDER_REFERENCE_NOT_FOUND",
      "THINKING_EFFORT_NOT_SUPPORTED",
      "INVALID_DSL_CALL",
      "one throws all",
      "INVALID_DSL_CALL",
      "INVALID_DSL_CALL",
    ],
    rest: ["shadowed", "test", { n: "1", e: "a=b" }, true, false, null, "timer"],
  });
  expect(result.broken).not.toHaveProperty("text");
  expect([status, agents.length]).toEqual(["succeeded", 13]);
  expect(readFileSync(join(artifactsDir, result.again.artifacts.promptPath), "utf8")).toBe("q");
  const top =
    "manifest.json workflow.input.ts config.resolved.json run-input.json calls.jsonl cache-index.json events.jsonl report.json";
  const below = [
    "agents/scan:.._a_b.ts/permissions.json",
    "agents/broken~2/attempts/2",
    `${result.invalid.artifacts.dir}/validation-error.json`,
  ];
  expect(files).toEqual(expect.arrayContaining([...top.split(" "), ...below]));
});

test("pipeline() gives a record for each item, under both strategies", async () => {
  const { result, pipelines, files } = await report(`
    const trace = async (options, concurrency) => {
      const seen = [];
      const stage = (name) => ({ name, concurrency, run: async (item, ctx) => { seen.push(name + item); await ctx.sleep(1); seen.push("."); return item; } });
      await pipeline([0, 1], [stage("a"), stage("b")], options);
      return seen.join("");
    };
    let release;
    const held = new Promise((go) => { release = go; });
    export default {
      records: await pipeline(["fine", "throws", "hangs"], [
        { name: "first", run: (item) => item === "throws" ? missing : agent({ id: "broken", prompt: item }).then((one) => [item, one.ok]) },
        { name: "second", run: async ([item], ctx) => [(await ctx.agent({ prompt: item })).id, (await agent({ prompt: item })).id, ctx.agentId("x"), ctx.stageIndex] },
      ]),
      timed: await pipeline([1], [{ name: "s", timeoutMs: 5, run: () => agent({ id: "forever", prompt: "p" }) }]),
      traces: [await trace({ concurrency: 1 }), await trace({ strategy: "stage-barrier", stageConcurrency: { a: 1, b: 1 } }), await trace({ strategy: "stage-barrier" })],
      finishing: await pipeline([0, 1], [{ name: "a", run: (item) => item || held }, { name: "b", run: (item) => void (item && setTimeout(release, 0)) }], { preserveOrder: false }),
      fast: await pipeline([0, 1, 2], [{ name: "s", run: async (item, ctx) => { if (!item) return agent({ id: "forever", prompt: "p" }); await ctx.sleep(1); throw new Error("no"); } }], { failFast: true, concurrency: 2 }),
      refused: await parallel([[[]], [[{ name: "a..b", run() {} }]], [[{ name: "a", run() {} }], { retries: 1 }]].map((rest) => () => caught(() => pipeline([], ...rest)))),
    };`);
  const id = "pipeline-1-item-0-second";
  expect(result.records.slice(0, 2)).toMatchObject([
    {
      itemIndex: 0,
      status: "succeeded",
      value: [`${id}-1`, `${id}-2`, `${id}-x`, 1],
      stages: [{ value: ["fine", false], childAgentIds: ["broken"] }, {}],
    },
    {
      status: "failed",
      failedStage: "first",
      error: { name: "ReferenceError" },
      stages: [{ status: "failed" }, { status: "skipped" }],
    },
  ]);
  expect(Object.keys(result.records[0]).sort().join()).toBe(
    "durationMs,finishedAt,itemIndex,stages,startedAt,status,value",
  );
  expect(result.timed[0].status).toBe("timed_out");
  expect(result.traces).toEqual(["a0.b0.a1.b1.", "a0.a1.b0.b1.", "a0a1..b0b1.."]);
  expect(result.finishing.map(({ itemIndex }) => itemIndex)).toEqual([1, 0]);
  expect(result.fast.map(({ status }) => status)).toEqual(["cancelled", "failed", "cancelled"]);
  expect(result.refused).toEqual(Array(3).fill("INVALID_DSL_CALL"));
  expect(pipelines[0]).toMatchObject({ pipelineId: "pipeline-1", failedCount: 1 });
  expect(files).toContain("pipelines/pipeline-1/items/1/stages/second/stage-result.json");
});

test("loops, tools, child workflows and shared agents", async () => {
  const { result, files, tools } = await report(
    `const out = {};
    out.done = await loop({ label: "Fix It!", initialState: [], options: { maxRounds: 3 }, run: async (state, ctx) => ({
      done: ctx.roundNumber === 1,
      nextState: [(await ctx.agent({ prompt: "p" })).id, (await ctx.agent({ prompt: "p", label: "look" })).id, (await ctx.agent({ prompt: "p", id: "own" })).id,
        await ctx.workflow({ name: "asks" }), await ctx.tool({ definition: "double", id: ctx.toolId(), args: { n: 2 } })],
    }) });
    try { await loop({ label: "b", initialState: 0, options: { maxRounds: 2 }, run: (n) => ({ done: false, nextState: n + 1 }) }); } catch (e) { out.usedUp = e.code; }
    out.broke = await loop({ label: "c", initialState: 0, options: { maxRounds: 5, failureMode: "settled" }, run: (n) => n < 1 ? { done: false, nextState: 1 } : 7 });
    out.timed = await loop({ label: "d", initialState: 0, options: { maxRounds: 1, failureMode: "settled", timeoutMs: 5 }, run: (_n, ctx) => ctx.sleep(200000) });
    out.failedTool = await tool({ definition: "double", args: { n: 0 }, failureMode: "settled" });
    const text = "" + "x";
    try { await tool({ definition: "double", args: { n: text }, failureMode: "settled" }); } catch (e) { out.badInput = e.code; }
    context.set("from", "parent");
    out.children = await parallel([
      () => workflow({ name: "child", args: { n: 1 } }),
      () => workflow({ name: "child", args: { n: text }, failureMode: "settled" }),
      () => workflow({ name: "native one", args: { n: 1 }, failureMode: "settled" }),
      () => caught(() => workflow({ name: meta.name })),
      () => caught(() => workflow({ name: "silent" })),
      () => workflow({ name: "slow", timeoutMs: 5, failureMode: "settled" }),
    ]);
    out.shared = await parallel([
      () => agent({ definition: "greeter", id: "said", who: { a: 1 }, provider: "codex" }),
      () => caught(() => agent({ definition: "greeter", other: text })),
      () => caught(() => agent({ definition: "greeter", who: "nobody" })),
    ]);
    export default async () => out;`,
    {
      "workflows/deep/c.mjs": odw(
        'export default [args.n, context.get("from")];',
        "child",
        'inputSchema: { properties: { n: { type: "number" } } }',
      ),
      "workflows/asks.cjs": odw('export default (await agent({ id: "in", prompt: "p" })).id', "asks"),
      "workflows/silent.js": odw("", "silent", 'phases: ["a"]'),
      "workflows/slow.js": odw('export default await agent({ id: "forever", prompt: "p" })', "slow"),
      "workflows/n.js": `${META.replace("test", "native one")}return [args, typeof await agent("p")];`,
      ".open-dynamic-workflow/tools/d.ts": `import { defineTool } from "@travisliu/open-dynamic-workflow";
        export default defineTool({ id: "double", description: "d", inputSchema: { properties: { n: { type: "number" } } },
          run: ({ n }: { n: number }, ctx) => { if (!n) throw new Error("zero"); return [n * 2, ctx.toolCallId]; } });`,
      ".open-dynamic-workflow/agents/g.ts": `import { defineAgent } from "@travisliu/open-dynamic-workflow";
        import type { Input } from "./types";
        export default defineAgent({ id: "greeter", inputSchema: { properties: { who: {} }, required: ["who"] }, agentPrompt: "Greet {{ who }}",
          async run(input: Input, runtime) {
            if (input.who === "nobody") throw new Error("no");
            const prompt = runtime.renderAgentPrompt(input);
            return { prompt, definition: input.definition, ...(await runtime.agent({ prompt })) };
          } });`,
    },
  );
  expect(result).toMatchObject({
    done: [
      "fix-it:round-1:agent-1",
      "fix-it:round-1:look",
      "own",
      "fix-it:round-1:in",
      [4, "fix-it-round-1-tool-tool"],
    ],
    usedUp: "WORKFLOW_FAILED",
    broke: { ok: false, status: "failed", finalState: 1, roundsCompleted: 2, artifacts: { dir: "loops/c" } },
    timed: { status: "timed_out" },
    failedTool: {
      ok: false,
      status: "failed",
      toolCallId: "tool-0001-double",
      error: { code: "TOOL_EXECUTION_FAILED" },
    },
    badInput: "TOOL_INVALID_INPUT",
    children: [
      [1, "parent"],
      { status: "failed", output: null, workflowName: "child" },
      { status: "succeeded", output: [{ n: 1 }, "string"] },
      "WORKFLOW_RECURSION_DETECTED",
      "WORKFLOW_RESULT_SERIALIZATION_FAILED",
      { status: "timed_out" },
    ],
    shared: [
      { prompt: 'Greet {"a":1}', definition: "greeter", id: "said", label: "greeter", provider: "mock", text: "hello" },
      "SHARED_AGENT_CONTEXT_VALIDATION_FAILED",
      "SHARED_AGENT_RUNTIME_FAILED",
    ],
  });
  expect(tools).toHaveLength(2);
  expect(files).toEqual(
    expect.arrayContaining([
      "loops/fix-it/rounds/0001/nested-calls.json",
      "loops/b/error.json",
      "tools/tool-0001-double/error.json",
      "workflows/workflow-1/result.json",
    ]),
  );
});

test("context is one store of copies, whose scopes follow their branch", async () => {
  const { result, context, artifactsDir } = await report(`
    context.set("a.b", { x: 1 });
    context.get("a.b").x = 2;
    context.merge("a.b", { y: 2 });
    await parallel(["l", "r"].map((side) => () => context.scope(side, async () => { await agent({ prompt: side }); context.append("seen", side); })));
    context.set("gone", null);
    const big = "x".repeat(250 * 1024);
    export default [
      context.has("gone"), context.delete("gone"), context.delete("gone"), context.has("a.toString"), Object.keys(context.snapshot({ metadata: true })),
      await parallel([
        ...["", "a..b", "a.0", "__proto__.x", "a.constructor"].map((path) => () => caught(() => context.set(path, 1))),
        () => caught(() => context.append("a", 1)),
        () => caught(() => context.set("big", big + big)),
        () => caught(() => { try { for (const key of "vwxyz") context.set(key, big); } finally { for (const key of "vwxy") context.delete(key); } }),
      ]),
    ];`);
  const refusals = [...Array(5).fill("INVALID_PATH"), "TYPE_MISMATCH", "SIZE_LIMIT_EXCEEDED", "SIZE_LIMIT_EXCEEDED"];
  expect(result).toEqual([true, true, false, false, ["values", "metadata"], refusals.map((code) => `CONTEXT_${code}`)]);
  expect(JSON.parse(readFileSync(join(artifactsDir, context.rootFinalArtifact), "utf8"))).toEqual({
    a: { b: { x: 1, y: 2 } },
    l: { seen: ["l"] },
    r: { seen: ["r"] },
  });
});

test("with --fail-fast the script runs on, and the run fails", async () => {
  const body = `export default [...(await parallel(["forever", "broken"].map((id) => () => agent({ id, prompt: "p" })))), await agent({ prompt: "p" })].map((one) => one.status);`;
  expect(await report(body, {}, "--fail-fast")).toMatchObject({
    exitCode: 1,
    status: "failed",
    result: ["cancelled", "failed", "skipped"],
  });
});

test("a resume reuses calls whose prompts hold the clock, random numbers, envelopes and pipeline records", async () => {
  const w = world({
    [CONFIG]: "defaultProvider: codex\nsecurity: { passEnv: [STAND_IN_DIR] }",
    "w.js": odw(`
      const records = await pipeline([1, 2], [{ name: "s", run: (n) => agent({ prompt: [n, Date.now(), new Date().toISOString(), Math.random()].join() }) }]);
      const flaky = await agent({ prompt: "flaky", retry: { delayMs: 1 } });
      const last = await agent({ prompt: JSON.stringify([records, flaky]) });
      export default [records, flaky, last, (await agent({ prompt: "fails at first" })).ok];`),
  });
  const codex = standIn(w, ({ prompt, attempt, fail }) =>
    prompt.startsWith("f") && attempt === 1 ? fail("no") : "fine",
  );
  const first = await w.json(["workflow", "run", "w.js"]);
  expect([first.result[3], codex.take().length]).toEqual([false, 6]);
  const second = await w.json(["workflow", "resume", `.open-dynamic-workflow/runs/${first.runId}/`]);
  expect(second.result).toEqual([...first.result.slice(0, 3), true]);
  expect(codex.take()).toEqual(["fails at first"]);
  expect((await w.json(["workflow", "resume", second.runId, "--no-cache"])).cachedCount).toBe(0);

  w.write({ "w.js": odw("export default 1", "other") });
  expect((await w.cli(["workflow", "resume", first.runId])).stderr).toContain('is now the workflow "other"');
});
