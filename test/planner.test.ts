import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { modelServer, refusal } from "./rigs/model-server.js";
import { programTest, programWorld } from "./rigs/programs.js";
import { world } from "./rigs/world.js";

const specFor = (agent) =>
  JSON.stringify({
    name: "tickets",
    description: "Labels {them}",
    root: {
      type: "map",
      id: "each",
      items: { type: "workflow_input" },
      body: { type: "agent", id: "label", agent, prompt: 'Pick a "}".', input: { type: "current_item" } },
    },
  });
const PLAN = [
  "workflow",
  "plan",
  "Label tickets",
  "--agent-profile",
  "writer",
  "--agent-profile",
  "sorter",
  "--output",
  "out/p.json",
];

async function endpoint(script, key = "dummy-key") {
  const model = await modelServer(script);
  const dotenv = `DYNAMIC_WORKFLOWS_LLM_API_BASE=${model.url}/\nDYNAMIC_WORKFLOWS_LLM_API_KEY=${key}\nDYNAMIC_WORKFLOWS_LLM_MODEL=loses`;
  const w = world({ ".env": dotenv }, { DYNAMIC_WORKFLOWS_LLM_MODEL: "openai/small" });
  return { ...w, requests: model.requests, saved: join(w.dir, "out/p.json") };
}

test("a plan outside the allowlist is asked for again with the error, then drawn, approved, saved and runnable", async () => {
  const w = await endpoint(({ prompt }) =>
    prompt.includes('"admin" is not allowed')
      ? `Say {"a": 1} or {oops:\n\`\`\`json\n${specFor("sorter")}\n\`\`\``
      : specFor("admin"),
  );
  const { stdout, stderr } = await w.ok(PLAN, { input: "YES\r\n" });
  expect(w.requests).toHaveLength(2);
  expect(w.requests[1]).toMatchObject({
    model: "small",
    headers: { authorization: "Bearer dummy-key" },
    prompt: expect.stringContaining("profiles: sorter, writer."),
    body: { messages: [{}], response_format: { type: "json_schema" } },
  });
  expect(stderr).toMatch(
    /└─ each: map over the input, 8 at once\n {3}└─ label: agent sorter.*At most n\(each\) agent calls/s,
  );
  expect(readFileSync(w.saved, "utf8")).toBe(`${stdout}\n`);
  expect(JSON.parse(stdout)).toMatchObject({ version: 1, root: { items: { key: null } } });
  const run = await w.json(["workflow", "run", "out/p.json", "--agent-profile", "sorter=mock", "--args", "[1, 2]"]);
  expect(run.result).toHaveLength(2);
});

test("no answer is a no, and a server without structured output is asked without it", async () => {
  const w = await endpoint(({ body }) =>
    body.response_format ? refusal(400, "unknown parameter") : specFor("sorter"),
  );
  expect(await w.cli(PLAN)).toMatchObject({ exitCode: 1, stderr: expect.stringContaining("not approved") });
  expect(existsSync(w.saved)).toBe(false);
});

test("any error uses up one of two attempts", async () => {
  const w = await endpoint(({ prompt }) =>
    prompt.includes("answered 500") ? "I would rather not." : refusal(500, "down"),
  );
  expect(await w.cli([...PLAN, "--yes"])).toMatchObject({
    exitCode: 1,
    stderr: expect.stringContaining("no complete JSON object"),
  });
  expect([w.requests.length, existsSync(w.saved)]).toEqual([2, false]);
});

test("a placeholder key, a blank request and no profile are refused before any request; mock needs no key", async () => {
  const w = await endpoint(() => "", "replace-with-your-api-key");
  const env = { DYNAMIC_WORKFLOWS_LLM_API_KEY: "dummy-key" };
  const [mocked, ...refused] = await Promise.all([
    w.json([...PLAN, "--yes", "-p", "mock"]),
    w.cli(PLAN),
    w.cli(["workflow", "plan", " ", "--agent-profile", "a"], { env }),
    w.cli(["workflow", "plan", "Label tickets"], { env }),
  ]);
  expect([refused.map(({ exitCode }) => exitCode), w.requests]).toEqual([[2, 2, 2], []]);
  expect(mocked).toMatchObject({ approved: true, spec: { description: expect.stringContaining("[mock]") } });
});

programTest("codex")("a provider's program can plan", async () => {
  const w = await programWorld(() => specFor("writer"));
  const { stdout, stderr } = await w.cli([...PLAN, "--yes", "--provider", "codex"]);
  expect(stderr).toContain("Saved.");
  expect(JSON.parse(stdout).root.body.agent).toBe("writer");
});
