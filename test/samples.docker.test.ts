import { cpSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { shellOf } from "./rigs/code.js";
import { dockerTest, dockerWorld } from "./rigs/docker.js";
import { modelServer } from "./rigs/model-server.js";
import { withDaemon } from "./rigs/scheduled.js";
import { ROOT } from "./rigs/world.js";

// Each sample as it is, in Docker, with the real codex and a scripted model.

async function sample(name, script, env = {}) {
  const model = await modelServer(script);
  const w = dockerWorld({ ".env": `OPENAI_API_KEY=dummy\nOPENAI_BASE_URL=${model.url}\nLLM_MODEL=scripted\n` }, env);
  cpSync(join(ROOT, "samples", name), w.dir, { recursive: true });
  return { ...withDaemon(w), prompts: () => model.requests.map(({ prompt }) => prompt) };
}

dockerTest("the nightly review pays nothing on a night when nothing changed, and a dismissal holds", async () => {
  const findings = [{ file: "a.js", line: 1, severity: "high", summary: "off by one", evidence: "<=" }];
  const w = await sample("nightly-review", ({ prompt }) => {
    if (prompt.includes("Your part")) return { json: { findings: prompt.includes('["a.js"]') ? findings : [] } };
    return {
      json: prompt.includes("Another reviewer")
        ? { verdict: "confirmed", severity: "high", confidence: 1, reason: "seen" }
        : { summary: "one" },
    };
  });
  shellOf(w)("echo code > a.js; git init -q; git add a.js; git commit -qm first");
  await w.ok(["up"]);
  expect((await w.json(["scheduler", "ls"])).triggers[0].next_fire_at).toMatch(/T03:00:00.000Z$/);
  const night = async () => JSON.parse((await w.json(["scheduler", "trigger", "reviewer", "nightly"])).result_json);
  const first = await night();
  expect(first.result.findings).toMatchObject([{ status: "new", verdict: "confirmed" }]);
  await w.ok(["workflow", "dismiss", first.runId, first.result.findings[0].id]);
  expect((await night()).result).toMatchObject({ findings: [], dismissed: [{ summary: "off by one" }] });
  expect(w.prompts()).toHaveLength(3);
});

dockerTest("the event chain goes from a webhook through both agents", async () => {
  const answer = ({ prompt }) =>
    prompt.startsWith("Is this") ? { json: { urgent: true, reason: "no sales" } } : "We are on it.";
  const w = await sample("event-chain", answer, { HOOK_TOKEN: "hook-token", HTTP_LISTEN: "127.0.0.1:0" });
  await w.ok(["up"]);
  const { status } = await fetch(`${(await w.json(["status"])).listening}/api/webhooks/webhook.issues`, {
    method: "POST",
    headers: { authorization: "Bearer hook-token", "content-type": "application/json" },
    body: '{"title": "Checkout fails"}',
  });
  expect(status).toBe(202);
  await w.jobsAre(["succeeded", "succeeded"]);
  expect(w.prompts()[1]).toMatch(/^Draft a short.*Checkout fails.*no sales/s);
  expect((await w.ok(["logs", "responder"])).stdout).toMatch(/^responder-run-\w{12} \| We are on it\.$/m);
});

dockerTest("the schema agent refuses a bad payload, and has a bad reply repaired", async () => {
  const priorities = [9, 2];
  const w = await sample("schema-agent", () => ({ json: { team: "billing", priority: priorities.shift() } }));
  await w.ok(["up"]);
  const classify = (payload) => [
    "scheduler",
    "trigger",
    "classifier",
    "classify",
    "--payload",
    JSON.stringify(payload),
  ];
  expect(await w.cli(classify({ text: "" }))).toMatchObject({
    exitCode: 2,
    stderr: expect.stringContaining("input_schema"),
  });
  const job = await w.json(classify({ text: "charged twice" }));
  expect(JSON.parse(job.result_json).json).toEqual({ team: "billing", priority: 2 });
  expect(w.prompts()).toEqual([expect.stringContaining("charged twice"), expect.stringContaining("priority")]);
});

dockerTest("the chat agent remembers its conversation, at a terminal and over HTTP", async () => {
  const replies = ["Hello, Ada.", "You are Ada.", "Still Ada."];
  const w = await sample("chat-agent", () => replies.shift(), {
    HTTP_LISTEN: "127.0.0.1:0",
    AGENT_COMPOSE_AUTH_TOKEN: "t",
  });
  const { project } = await w.json(["up"]);
  const chat = await w.ok(["run", "-it", "chat", "--prompt", "I am Ada"], { input: "Who am I?\n/exit\n" });
  expect(chat.stdout).toBe("Hello, Ada.\nYou are Ada.");
  const [, sandboxId] = /chat@(\w{12}):> /.exec(chat.stderr);
  const answer = await fetch(`${(await w.json(["status"])).listening}/agentcompose.v2.RunService/RunAgent`, {
    method: "POST",
    headers: { authorization: "Bearer t" },
    body: JSON.stringify({ projectId: project.id, agentName: "chat", prompt: "And now?", sandboxId }),
  });
  expect((await answer.json()).run).toMatchObject({
    summary: { status: "RUN_STATUS_SUCCEEDED" },
    output: "Still Ada.\n",
  });
  expect(w.prompts()[2]).toMatch(/I am Ada.*Hello, Ada.*Who am I.*And now/s);
});
