import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { CONFIG, odw } from "./rigs/odw.js";
import { eventually, world } from "./rigs/world.js";

async function linked(files) {
  const w = world({ ...files, "../bin/cwf": "another program" });
  expect((await w.cli(["link", "../bin"])).stderr).toContain("--force");
  await w.ok(["link", "../bin", "--force"]);
  const read = (...path) => readFileSync(join(w.dir, ...path), "utf8");
  return { ...w, read, as: (name, ...args) => w.exec(join(w.base, "bin", name), args) };
}

test("as odw: its layout, a wrapper that prints text, a provider of one's own, and constants in a tool's schema", async () => {
  const w = await linked({
    "wrap.sh": "cat >/dev/null; echo x >> count; echo the answer",
    ".open-dynamic-workflow/tools/t.js": `const BASE = { properties: { n: { type: "number" } } }, MORE = { type: "object" };
      export default defineTool({ id: "t", description: "d", inputSchema: { ...MORE, properties: BASE.properties }, run: ({ n }) => n });`,
    "flows/a.js":
      odw(`const stages = [{ name: "s", run: (provider, ctx) => ctx.agent({ id: provider, provider, prompt: "said" }) }];
      const items = await pipeline(["codex", "quick"], stages);
      log([...items.map(({ value }) => value.text.split("\\n").at(-1)), await tool({ definition: "t", args: { n: 2 } })].join());`),
  });
  const providers = { codex: { command: "sh", args: ["wrap.sh"] }, mine: { command: "cat" } };
  w.write({
    [CONFIG]: JSON.stringify({
      providers,
      providerAliases: { quick: { provider: "mine" } },
      workflow: { include: [`${w.dir}/flows/*.{js,ts}`] },
    }),
  });
  const { stdout } = await w.as("odw", "run", "test", "--verbose");
  expect(stdout).toMatch(/^◇ test\n.*Agent command: codex.*✓ Pipeline.*• the answer,said,2\n.*agents: +2 succeeded/s);
  expect(w.read("count")).toBe("x\n");
  expect((await w.as("open-dynamic-workflow", "validate", "test")).stdout).toContain("✓ Validated");
  expect((await w.as("odw", "run", "none")).exitCode).toBe(4);
  expect((await w.cli(["validate", "a.js"])).stderr).toContain("agent-compose workflow validate a.js");
});

test("ODW's folder is written as the run goes, with its events in ODW's order", async () => {
  const w = await linked({
    [CONFIG]: "providers: { mock: { responses: { slow: { delayMs: 600000 } } } }",
    "a.js": odw('await agent({ id: "fast", prompt: "1" }); export default await agent({ id: "slow", prompt: "2" });'),
  });
  const running = w.as("odw", "run", "a.js", "--run-id", "r", "--out", "out");
  await eventually(() => expect(w.read("out/r/events.jsonl")).toMatch(/agent.started.*slow/));
  expect(JSON.parse(w.read("out/r/manifest.json"))).toMatchObject({
    status: "running",
    workflow: { requestedTarget: "a.js" },
  });
  expect([w.read("out/r/agents/fast/stdout.log"), w.read("out/r/agents/slow/prompt.txt")]).toEqual([
    "mock response",
    "2",
  ]);
  running.kill("SIGINT");
  expect((await running).exitCode).toBe(6);
  const types = w
    .read("out/r/events.jsonl")
    .match(/(?<="type":")workflow[^"]+/g)
    .filter((type) => type !== "workflow.log");
  expect(types.join().replaceAll("workflow.", "")).toBe(
    "resolved,started,invocation.started,invocation.cancelled,cancelled",
  );
  expect(JSON.parse(w.read("out/r/manifest.json")).status).toBe("cancelled");
});

test("as cwf: validate prints JSON, the folder follows the run, and a simulation keeps its models", async () => {
  const agents = [1, 600_000].map((durationMs, at) => ({ id: `a${at}`, title: "t", prompt: "p", durationMs }));
  const w = await linked({
    "a.js": `workflow(${JSON.stringify({ name: "n", description: "d", phases: [{ id: "f", title: "F", agents }] })});`,
  });
  expect(JSON.parse((await w.as("cwf", "validate", "a.js")).stdout).ok).toBe(true);
  const flags = [
    "--adapter",
    "simulate",
    "--store-root",
    "store",
    "--model",
    "big",
    "--model-map",
    '{"f:a1": "small"}',
  ];
  const running = w.as("cwf", "run", "a.js", "--run-id", "r", ...flags);
  const agentsAre = (...expected) =>
    eventually(() => expect(JSON.parse(w.read("store/runs/r/status.json")).agents).toMatchObject(expected));
  await agentsAre({ status: "completed", model: "big" }, { status: "running", model: "small" });
  expect(existsSync(join(w.dir, "store/runs/r/agents/f:a1/prompt.md"))).toBe(true);
  await w.as("cwf", "stop", "r");
  await running;
  await agentsAre({ status: "completed" }, { status: "cancelled" });
  w.write({ "a.js": w.read("a.js").replace("600000", "1") });
  expect((await w.as("cwf", "run", "a.js", "--run-id", "r", "--resume", ...flags)).stderr).toContain("1 reused");
  expect(readdirSync(join(w.dir, "store/runs"))).toHaveLength(2);
});
