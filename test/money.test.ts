import { once } from "node:events";
import { readFileSync } from "node:fs";
import { get } from "node:http";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { expect, test } from "vitest";
import { askOnce, prices } from "./rigs/asking-agent.js";
import { modelServer, refusal } from "./rigs/model-server.js";
import { programTest, programWorld } from "./rigs/programs.js";
import { standIn } from "./rigs/stand-in.js";
import { eventually, META, world } from "./rigs/world.js";

const fanOut = (count) =>
  `return pipeline([...Array(${count}).keys()], (n) => agent("item " + n + ".", { model: "m" }));`;

async function metered(script, files = {}) {
  const model = await modelServer(script);
  const w = world({ "agent-compose.yml": JSON.stringify({ prices }), ...files }, model.env());
  standIn(w, askOnce);
  const until = (runId, status) =>
    eventually(async () => {
      const run = await w.json(["workflow", "status", runId]);
      expect(run.status).toBe(status);
      return run;
    });
  return { ...w, model, until };
}

test("--max-cost parks a wide run within one request, a higher cap lets it go on, and every view has the cost", async () => {
  const w = await metered(() => "ok");
  const running = w.run(fanOut(6), "--run-id", "r", "--concurrency", "6", "--max-cost", "$2.50");
  const { parked, usage } = await w.until("r", "parked");
  expect(parked).toEqual([{ provider: "budget", reason: expect.stringContaining("$3.00 of $2.50") }]);
  expect([w.model.requests.length, usage.costUsd]).toEqual([3, 3]);
  expect((await w.ok(["workflow", "resume", "r"])).stdout).toContain("stays parked");

  await w.ok(["workflow", "resume", "r", "--max-cost", "10"]);

  expect(await running).toMatchObject({ result: Array(6).fill("ok"), usage: { costUsd: 6 } });
  expect(w.model.requests).toHaveLength(6);
  for (const view of ["status", "report"])
    expect((await w.ok(["workflow", view, "r"])).stdout).toContain("Cost: $6.00");
  const again = await w.ok(["workflow", "resume", "r", "--run-id", "again"]);
  expect(again.stderr).toMatch(/saved \$1\.00.*Cost: \$0\.00; reuse saved \$6\.00/s);
  expect((await w.ok(["usage", "--by", "Workflow, model"])).stdout).toMatch(/test +m +600 +240 +120 +\$6\.00/);
  expect((await w.ok(["workflow", "validate", "flow.js"])).stdout).toContain("about $6.00");
  const plan = await w.json(["workflow", "resume", "again", "--dry-run", "--rerun", "a1", "--rerun", "a2"]);
  expect(plan.estimate).toMatchObject({ firstUsd: 2, wholeUsd: 6 });
});

programTest("codex")(
  "a run that is stopped at its cap goes on in the provider's session, and pays for nothing twice",
  async () => {
    const w = await programWorld(({ toolOutputs }) =>
      toolOutputs.length < 2 ? { command: "echo step >> steps.txt" } : "Done.",
    );
    w.write({ "agent-compose.yml": JSON.stringify({ prices }) });
    const running = w.run(
      'return agent("work", { model: "m", permissions: "full" })',
      "--run-id",
      "r",
      "--max-cost",
      "2",
    );
    await eventually(async () => expect((await w.json(["workflow", "status", "r"])).status).toBe("parked"));
    await w.ok(["workflow", "stop", "r"]);
    await running;

    const { stdout } = await w.cli(["workflow", "resume", "r", "--max-cost", "5", "--json"]);

    expect(JSON.parse(stdout)).toMatchObject({ result: "Done.", usage: { costUsd: 1 } });
    expect(readFileSync(join(w.dir, "steps.txt"), "utf8")).toBe("step\nstep\n");
  },
);

programTest("codex")("a session that saw other files is not gone on with", async () => {
  const w = await programWorld(({ toolOutputs }) => toolOutputs.at(-1) ?? { command: "cat note.txt" });
  w.write({ "agent-compose.yml": JSON.stringify({ prices }), "note.txt": "low tide" });
  const running = w.run('return agent("read", { model: "m" })', "--run-id", "r", "--max-cost", "1");
  await eventually(async () => expect((await w.json(["workflow", "status", "r"])).status).toBe("parked"));
  await w.ok(["workflow", "stop", "r"]);
  await running;
  w.write({ "note.txt": "high tide" });
  expect((await w.cli(["workflow", "resume", "r", "--max-cost", "5"])).stdout).toContain("high tide");
});

test("the daemon holds a job to per_run and a project to per_day, and the ledger outlives the project", async () => {
  const w = await metered(() => "ok", { "flow.js": META + fanOut(4) });
  const deploy = (budget) => {
    const env = { STAND_IN_DIR: w.env.STAND_IN_DIR };
    const agents = { a: { driver: { local: {} }, env, scheduler: { workflow: "flow.js" } } };
    w.write({
      "agent-compose.yml": JSON.stringify({
        name: "p",
        prices,
        budget,
        providers: { codex: { command: w.env.CODEX_BIN } },
        agents,
      }),
    });
    return w.ok(["up"]);
  };
  const parkedFor = (words) =>
    eventually(async () => {
      const [run] = (await w.json(["workflow", "runs"])).runs;
      expect(run.parked[0].reason).toContain(words);
      return run;
    });
  expect((await deploy({ per_run: 1 })).stdout).toContain("$100.00 a day");
  const job = w.json(["scheduler", "invoke", "a"]);
  const { runId } = await parkedFor("$1.00 of $1.00");
  await deploy({ per_run: 2, per_day: 3 });
  await parkedFor("$2.00 of $2.00");
  await w.ok(["workflow", "resume", runId, "--max-cost", "20"]);
  const { parked } = await parkedFor("for today is used up: $3.00 of $3.00");
  expect(Date.parse(parked[0].until)).toBeGreaterThan(Date.now());

  const body = JSON.stringify({ model: "m", messages: [{ role: "user", content: "hi" }] });
  const ask = `fetch(process.env.OPENAI_BASE_URL + "/chat/completions", { method: "POST", body: ${JSON.stringify(body)}, headers: { authorization: "Bearer " + process.env.OPENAI_API_KEY } }).then(({ status }) => console.log(status))`;
  expect((await w.ok(["run", "a", "--command", `node -e '${ask}'`])).stdout).toContain("402");
  await deploy("none");

  expect(await job).toMatchObject({ status: "succeeded", usage: { costUsd: 4 } });
  expect(w.model.requests).toHaveLength(4);
  const [metrics] = await once(get({ socketPath: join(w.home, "daemon.sock"), path: "/metrics" }), "response");
  expect(await text(metrics)).toContain('agent_compose_cost_usd_total{project="p",agent="a",model="m"} 4');
  await w.ok(["down"]);
  const { rows } = await w.json(["usage", "--by", "project,agent,workflow,model"]);
  expect(rows).toMatchObject([{ project: "p", agent: "a", workflow: "test", model: "m", usage: { costUsd: 4 } }]);
});

test.each([
  ["server-error", refusal(500, "The server had an error")],
  ["refused", refusal(403, "Your input was flagged.")],
  ["too-large", refusal(429, "Request too large for m: Limit 30000, Requested 45000.")],
])("a %s that follows one call fails that call alone", async (code, bad) => {
  const w = await metered(({ prompt }) => (prompt.includes("item 0.") ? bad : "ok"));
  const { result, agents } = await w.run(fanOut(3), "--concurrency", "1", "--backoff-ms", "1");
  expect([result, agents[0].error.code]).toEqual([[null, "ok", "ok"], code]);
  expect(w.model.requests.length).toBeLessThanOrEqual(10);
});

test("a key that is refused for every call ends the run", async () => {
  const w = await metered(() => refusal(403, "Forbidden"));
  expect(await w.run(fanOut(9), "--concurrency", "1")).toMatchObject({ status: "failed", error: { code: "auth" } });
  expect(w.model.requests).toHaveLength(3);
});

test("a run waits out the rate limit that another run met with the same key", async () => {
  let allowedAt = 0;
  const w = await metered(() => {
    if (allowedAt) return Date.now() >= allowedAt ? "ok" : refusal(400, "Too early");
    allowedAt = Date.now() + 2900;
    return refusal(429, "Slow down", { "retry-after": "3" });
  });
  const first = w.run(fanOut(1));
  await eventually(() => expect(w.model.requests.length).toBeGreaterThan(0));
  const second = w.json(["workflow", "run", "flow.js"]);
  expect([(await first).result, (await second).result]).toEqual([["ok"], ["ok"]]);
});

programTest("codex", "claude")(
  "where the gateway is bypassed, the program's own count stands, also for an attempt that fails",
  async () => {
    const w = await programWorld(({ toolOutputs }) =>
      toolOutputs.length > 0 ? refusal(400, "No.") : { command: "echo hi" },
    );
    const own = { ANTHROPIC_BASE_URL: w.model.origin };
    w.write({
      "../user/.codex/config.toml": `model = "gpt-5.4-mine"\nmodel_provider = "own"\n[model_providers.own]\nname = "own"\nbase_url = "${w.model.url}"\nenv_key = "OPENAI_API_KEY"\n`,
      "../user/.claude/settings.json": JSON.stringify({ env: own }),
    });
    delete w.env.OPENAI_BASE_URL;
    const { agents } = await w.run(
      'return pipeline(["codex", "claude"], (provider) => agent("hi", { provider, permissions: "full" }))',
    );
    expect(agents).toMatchObject([
      { model: "gpt-5.4-mine", usage: { inputTokens: 100, outputTokens: 20, selfReported: true } },
      { model: expect.stringContaining("claude"), usage: { inputTokens: 100, outputTokens: 20, selfReported: true } },
    ]);
  },
);
