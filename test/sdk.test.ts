import { cpSync, mkdirSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { standIn } from "./rigs/stand-in.js";
import { eventually, isAlive, META, ROOT, world } from "./rigs/world.js";

function program(code, files = {}) {
  const w = world({
    ...files,
    "main.mjs": `import * as sdk from "agent-compose";\nconst print = (value) => console.log(JSON.stringify(value));\n${code}`,
  });
  mkdirSync(join(w.dir, "node_modules"));
  symlinkSync(ROOT, join(w.dir, "node_modules/agent-compose"));
  const start = () => w.exec(process.execPath, ["main.mjs"]);
  return { ...w, start, output: async () => JSON.parse((await start()).stdout) };
}

test("workflowFile resolves to the run, and reports events in order", async () => {
  const w = program(
    `const seen = [];
     const first = await sdk.workflowFile("flow.js", { args: ["a", "b"], concurrency: 1, onUpdate: ({ type }) => seen.push(type) });
     print({ first, seen, second: await sdk.default.workflowFile("flow.js", { resumeRunId: first.runId }) });`,
    { "flow.js": `${META}phase("Ask"); log({ n: 1 }); return pipeline(args, (word) => agent(word, { key: "ask" }));` },
  );
  standIn(w);
  const { first, seen, second } = await w.output();
  expect(first).toMatchObject({
    status: "completed",
    result: ["re: a", "re: b"],
    phases: ["Ask"],
    logs: ['{"n":1}'],
    agentCount: 2,
  });
  expect(first.agents[1]).toMatchObject({
    agentId: "a2",
    invocationKey: "root/pipeline:item:1:stage:0/key:ask",
    label: "Ask agent ask",
    provider: "codex",
    status: "done",
  });
  expect(seen.join(" ")).toBe("workflow_start phase log agent_start agent_end agent_start agent_end workflow_complete");
  expect(second).toMatchObject({
    result: first.result,
    agents: [{ status: "cached", durationMs: 0 }, { status: "cached" }],
  });
});

test("a failure, an unknown run and a timeout each reject with an outcome", async () => {
  const w = program(`
    const meta = ${JSON.stringify(META)};
    const failure = (body, options) => sdk.workflow(meta + body, options).catch((error) => [error instanceof sdk.RuntimeWorkflowError, error.outcome.status, error.message]);
    print([await failure("throw new Error('no')"), await failure("return 1", { resumeRunId: "absent" })]);
    print(await sdk.workflow(meta + "return agent('slow')", { timeoutMs: 1000 }).catch((error) => error.message));`);
  standIn(w, ({ until }) => until("never"));
  const [failures, timeout] = (await w.start()).stdout.split("\n").map((line) => JSON.parse(line));
  expect(failures).toEqual([
    [true, "failed", expect.stringMatching(/^no \(<workflow>:2:\d+\)$/)],
    [true, "failed", expect.stringContaining("no such run")],
  ]);
  expect(timeout).toContain("did not finish within 1000 ms");
});

test("a caller that dies takes its run's agents with it", async () => {
  const w = program('await sdk.workflowFile("flow.js")', { "flow.js": `${META}return agent("slow")` });
  const agents = standIn(w, ({ until }) => until("never"));
  const caller = w.start();
  await eventually(() => expect(agents.launches()).toHaveLength(1));
  caller.kill("SIGKILL");
  await eventually(() => expect(isAlive(agents.launches()[0].pid)).toBe(false));
});

test.each([
  ["auto", 0, 0],
  ["auto", 2, 2],
  ["force", 0, 1],
  ["skip", 2, 0],
])("the sample with secondWave %s and %i follow-ups asked for runs %i", async (secondWave, asked, expected) => {
  const w = world();
  cpSync(join(ROOT, "samples/dynamic-workflow/workflows"), w.dir, { recursive: true });
  const replies = {
    List: { hypotheses: [{ cause: "c", howToCheck: "h" }] },
    Weigh: { assessment: "a", followUps: Array.from({ length: asked }, (_, n) => ({ question: `q${n}` })) },
  };
  standIn(w, ({ prompt, data }) => data[prompt.split(" ")[0]] ?? { verdict: "unclear", evidence: "e" }, replies);
  const run = await w.json([
    "workflow",
    "run",
    "incident-investigation.js",
    "--args",
    JSON.stringify({ incident: "x", secondWave }),
  ]);
  expect(run).toMatchObject({ agentCount: 4 + expected, result: { followUpCount: expected } });
});
