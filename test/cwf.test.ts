import { createHash } from "node:crypto";
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { programTest, programWorld } from "./rigs/programs.js";
import { standIn } from "./rigs/stand-in.js";
import { eventually, world } from "./rigs/world.js";

const agent = (id, more = {}) => ({ id, title: id, prompt: `<${id}>`, ...more });
const phase = (id, ...agents) => ({ id, title: id, agents });
const definition = (phases, more = {}) => JSON.stringify({ name: "hunt", description: "Hunts", phases, ...more });
const file = (phases, more = {}) => `export default workflow(${definition(phases, more)});`;
const ONE = [phase("look", agent("a"))];

/** Each agent finds what `data` lists for its id, as [summary, verdict]. */
async function finds({ prompt, attempt, data, fail, sleep, until, fs, dir }) {
  const id = /<(\w+)>/.exec(prompt)[1];
  fs.writeFileSync(`${dir}/${id}.prompt`, prompt);
  if (id === "slow") await sleep(200);
  if (id === "stuck") await until("never");
  if (id === "crash" && attempt === 1) return fail("it broke");
  if (id === "babble" || (id === "mended" && !prompt.includes("refused"))) return { findings: [{ verdict: "maybe" }] };
  const findings = (data[id] ?? []).map(([summary, verdict = "confirmed"]) => ({
    summary,
    verdict,
    severity: "high",
    confidence: 1,
  }));
  return id === "bare" ? `Here:\n\`\`\`json\n${JSON.stringify(findings)}\n\`\`\`` : { findings };
}

test("findings reach later phases by every mode, and the report lists each once", async () => {
  const from = (more) => ({ contextFrom: { phaseIds: ["second", "first"], ...more } });
  const open = { verdicts: ["confirmed"] };
  const w = world({
    "hunt.workflow.js": file([
      phase("first", agent("slow"), agent("bare")),
      phase("second", agent("mended")),
      phase("all", agent("x", from({})), agent("y", from({ ...open, maxFindings: 2 }))),
      phase("index", ...["i0", "i1", "i2"].map((id) => agent(id, from({ ...open, mode: "by-index", maxFindings: 2 })))),
      phase("robin", ...["r0", "r1"].map((id) => agent(id, from({ ...open, mode: "round-robin" })))),
      phase("verify", agent("v", from({ mode: "by-index" }))),
    ]),
  });
  const data = {
    slow: [["f1"], ["no", "false-positive"]],
    bare: [["f2"], ["f3"]],
    mended: [["f4"]],
    x: [["F2"]],
    v: [["not so", "false-positive"]],
  };
  const codex = standIn(w, finds, data);
  const run = await w.json(["workflow", "run", "hunt.workflow.js", "--args", '{"k": 1}', "--prompt-suffix", "THE END"]);
  const prompt = (id) => readFileSync(join(codex.dir, `${id}.prompt`), "utf8");
  const share = (id) => [...prompt(id).matchAll(/"summary": "(\w+)"/g)].map(([, summary]) => summary).join(" ");
  expect(["x", "y", "i0", "i1", "i2", "r0", "r1", "v"].map(share)).toEqual([
    "f1 no f2 f3 f4",
    "f1 f2",
    "f1 f2",
    "f3 f4",
    "",
    "f1 f3",
    "f2 f4",
    "f1",
  ]);
  expect(prompt("i2")).toContain("No finding");
  expect(prompt("v")).toMatch(
    /subagent "v".*<v>.*"k": 1.*"index": 1,\s*"phaseId": "first",\s*"agentId": "first:slow".*JSON only.*THE END$/s,
  );
  expect(run.logs).toContain("the agents of verify have room for only 1 of 5 findings");
  expect(run.result.findings.map(({ summary, foundBy }) => [summary, foundBy])).toEqual([
    ["F2", ["first:bare", "all:x"]],
    ["f3", ["first:bare"]],
    ["f4", ["second:mended"]],
  ]);

  expect(readdirSync(w.dir)).toEqual(["hunt.workflow.js"]);
  const project = createHash("sha256").update(w.dir).digest("hex").slice(0, 16);
  const report = readFileSync(
    join(w.env.HOME, ".codex/codex-workflows/projects", project, "runs", run.runId, "final.md"),
    "utf8",
  );
  expect(report).toMatch(
    /^# hunt\n\nHunts.*11 of 11 done.*3 confirmed findings.*## Confirmed.*3\. high: f4.*## Refuted.*f1.*## Agents/s,
  );
  expect(`${(await w.ok(["workflow", "report", run.runId])).stdout}\n`).toBe(report);
});

test("a failed agent stops nothing but fails the run, a stopped one does not, and a resume runs only those", async () => {
  const w = world({
    "f.js": file([
      phase("one", agent("crash"), agent("babble"), agent("stuck"), agent("fine")),
      phase("two", agent("last")),
    ]),
  });
  const codex = standIn(w, finds, { last: [["late"]] });
  const running = w.cli(["workflow", "run", "f.js", "--run-id", "r", "--storage-scope", "project", "--no-watch"]);
  await eventually(() => expect(existsSync(join(codex.dir, "stuck.prompt"))).toBe(true));
  await w.ok(["workflow", "stop-agent", "r", "one:stuck", "--storage-scope", "project"]);
  expect(await running).toMatchObject({
    exitCode: 1,
    stdout: expect.stringMatching(/3 calls failed.*late.*## Failed calls.*it broke/s),
  });

  const dir = join(w.dir, ".codex-workflows/runs/r");
  const status = JSON.parse(readFileSync(join(dir, "status.json"), "utf8"));
  expect(status).toMatchObject({
    status: "failed",
    totals: { failedAgents: 2 },
    phases: [{ status: "failed" }, { status: "completed" }],
  });
  expect(status.agents.map((one) => `${one.id} ${one.status} ${one.attempts}`)).toEqual([
    "one:crash failed 1",
    "one:babble failed 2",
    "one:stuck cancelled 1",
    "one:fine completed 1",
    "two:last completed 1",
  ]);
  expect(readdirSync(dir, { recursive: true })).toEqual(
    expect.arrayContaining([
      "manifest.json",
      "script.workflow.js",
      "events.jsonl",
      "final.md",
      "agents/two:last/prompt.md",
    ]),
  );
  codex.behave(() => ({ findings: [] }));
  expect(await w.json(["workflow", "resume", "r"])).toMatchObject({ status: "completed", cachedCount: 2 });
});

test("models and reasoning follow the contract's order, and a bad name is refused before any agent starts", async () => {
  const models = ["m1", "m2", "m3", "gpt-own"].map((slug) => ({ slug }));
  const agents = [agent("a"), agent("b", { reasoningEffort: "low", sandbox: "workspace-write" }), agent("c")];
  const w = world(
    {
      "f.js": file([
        phase("p", ...agents),
        phase("q", agent("d", { model: "gpt-own" }), agent("e", { model: "Codex" })),
      ]),
      "bad.js": file([phase("p", agent("a")), phase("q", agent("b", { model: "own" }))]),
    },
    { CODEX_WORKFLOWS_MODEL_CATALOG: JSON.stringify({ models }) },
  );
  const codex = standIn(w, finds, {});
  const bad = await w.json(["workflow", "run", "bad.js"]);
  expect([bad.error.message, codex.take()]).toEqual([expect.stringContaining('Did you mean "gpt-own"?'), []]);
  const run = await w.json([
    "workflow",
    "run",
    "f.js",
    "--reasoning",
    "high",
    "--model-map",
    '{"p:a": "m1", "a": "m3", "b": "m2", "p": "m3"}',
  ]);
  expect(run.agents.map(({ model, effort }) => `${model}/${effort}`)).toEqual([
    "m1/high",
    "m2/low",
    "m3/high",
    "gpt-own/high",
    "/high",
  ]);
  const writers = codex.launches().filter(({ argv }) => argv.join().includes("workspace-write"));
  expect(writers.map(({ prompt }) => /<(\w+)>/.exec(prompt)[1])).toEqual(["b"]);
});

test("simulate runs 2,000 agents, 64 at once, and a definition that reads the clock resumes", async () => {
  const w = world({
    "big.js": `const agents = Array.from({ length: 2000 }, (_, n) => ({ id: "a" + n, title: "t", prompt: n + " " + Date.now() + Math.random(), durationMs: 0, expectedTools: 0 }));
      module.exports = workflow({ name: "big", description: "d", maxConcurrency: 64, maxAgents: 2000, phases: [{ id: "p", title: "p", agents }] });`,
  });
  const run = await w.json(["workflow", "run", "big.js", "--adapter", "simulate"]);
  expect(run.result.findings).toHaveLength(2000);
  expect(run.result.findings[0]).toMatchObject({ verdict: "needs-human-review", severity: "medium", confidence: 0.35 });
  expect(run.agents[0].usage.inputTokens).toBe(92_000 + 2100 * "p:a0".length);
  let [running, most] = [0, 0];
  for (const { type } of run.events) {
    running += Number(type === "agent_start") - Number(type === "agent_end");
    most = Math.max(most, running);
  }
  expect(most).toBe(64);
  expect((await w.json(["workflow", "resume", run.runId])).cachedCount).toBe(2000);
});

test("definitions are read in all three spellings, and mistakes are named", async () => {
  const good = {
    "bare.js": `workflow({});\nworkflow(${definition(ONE, { unknown: 1 })});`,
    "absent.js": `if ([require, process, Buffer, module, exports, global, __dirname].some(Boolean) || typeof args + typeof console !== "undefinedundefined") throw 1;\n${file(ONE)}`,
    "saved.js": `\ufeffconst n = 1\r\nexport default\r\n(workflow(${definition(ONE)}))\r\n`,
  };
  const bad = {
    "uncalled.js": ["const f = () => workflow({});", "must call workflow("],
    "throws.js": [`\n\nmissing.name;\n${file(ONE)}`, "throws.js:3:"],
    "import.js": [`import "x";\n${file(ONE)}`, "can import nothing"],
    "wide.js": [file(ONE, { maxConcurrency: 65 }), "maxConcurrency: "],
    "empty.js": [file([phase("p", agent("a", { prompt: "" }))]), "phases[0].agents[0].prompt: "],
    "many.js": [file([phase("p", agent("a"), agent("b"))], { maxAgents: 1 }), "declares 2 agents"],
    "twice.js": [file([phase("p", agent("a"), agent("a"))]), 'two agents have the id "p:a"'],
    "later.js": [file([phase("p", agent("a", { contextFrom: { phaseIds: ["p"] } }))]), "not an earlier phase"],
  };
  const texts = [...Object.entries(good), ...Object.entries(bad).map(([name, [text]]) => [name, text])];
  const w = world(Object.fromEntries(texts.map(([name, text]) => [`workflows/${name}`, text])));
  const { workflows } = await w.json(["workflow", "list"]);
  const listed = (name) => workflows.find((one) => one.file.endsWith(`/${name}`));
  for (const name of Object.keys(good)) expect(listed(name), name).toMatchObject({ name: "hunt", dialect: "cwf" });
  for (const [name, [, message]] of Object.entries(bad)) expect(listed(name).problem, name).toContain(message);
  expect(await w.json(["workflow", "validate", "workflows/bare.js"])).toMatchObject({
    ok: true,
    hash: createHash("sha256").update(good["bare.js"]).digest("hex"),
    definition: { version: "1", maxConcurrency: 16, maxAgents: 1000, phases: [{ agents: [{ sandbox: "read-only" }] }] },
  });
});

test("save keeps the script that ran, with a skill, and it then runs by name", async () => {
  const script = file([phase("p", agent("a", { durationMs: 0 }))]);
  const w = world({ "sub/f.js": script });
  await w.ok(["workflow", "run", "f.js", "--cwd", "sub", "--mock", "--run-id", "r"]);
  w.write({ "sub/f.js": "edited" });
  const saved = await w.json(["workflow", "save", "r", "--name", " My ../Hunt! "]);
  expect(saved.workflowPath).toBe(join(w.dir, ".codex-workflows/workflows/my-hunt.workflow.js"));
  expect(readFileSync(saved.workflowPath, "utf8")).toBe(script);
  expect(readFileSync(join(w.dir, ".agents/skills/my-hunt/SKILL.md"), "utf8")).toMatch(
    /^---\nname: my-hunt\ndescription: "Hunts"\n---.*workflow run /s,
  );
  expect((await w.json(["workflow", "run", "my-hunt", "--mock"])).status).toBe("completed");
});

programTest("codex")("the real codex takes the findings' schema, and its nulls for absent fields pass", async () => {
  const finding = { verdict: "confirmed", severity: "low", summary: "s", confidence: 1 };
  const w = await programWorld(() => ({
    json: { findings: [{ ...finding, evidence: null, repro: null, details: null }] },
  }));
  w.write({ "f.js": file(ONE) });
  expect(JSON.parse((await w.cli(["workflow", "run", "f.js", "--json"])).stdout).result.findings).toMatchObject([
    finding,
  ]);
  expect(w.model.requests.map(({ body }) => body.text.format.strict)).toEqual([true]);
});
