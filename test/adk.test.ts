import { createHash } from "node:crypto";
import { join } from "node:path";
import { InMemoryRunner, LogLevel, START, setLogLevel, Workflow } from "@google/adk";
import { expect, test, vi } from "vitest";
import { buildAdkWorkflow, workflowNode } from "../dist/adk.mjs";
import { stubAgent } from "./rigs/adk-model.mjs";
import { startWorker, temporalServer, temporalTest } from "./rigs/cluster.js";
import { standIn } from "./rigs/stand-in.js";
import { META, ROOT, world } from "./rigs/world.js";

setLogLevel(LogLevel.ERROR);
const server = temporalServer();

const step = (id, agent, prompt, input) => ({ type: "agent", id, agent, prompt, input });
const SPEC = {
  name: "city-guide",
  description: "Looks each city up, and then sums up",
  root: {
    type: "sequence",
    id: "all",
    steps: [
      {
        type: "map",
        id: "each",
        items: { type: "workflow_input", key: "cities" },
        body: step("look", "researcher", "Look up", { type: "current_item" }),
      },
      step("sum", "writer", "Sum up", { type: "step_output", step_id: "each" }),
    ],
  },
};
const INPUT = JSON.stringify({ cities: ["Oslo", "北京"] });
const RESULT = 'Sum up\n\nInput:\n["on \\"Oslo\\"", "on \\"北京\\""]';
const research = (text) => `on ${text.split("\n").at(-1)}`;

async function eventsOf(agent, text) {
  const events = [];
  const newMessage = { role: "user", parts: [{ text }] };
  for await (const event of new InMemoryRunner({ agent }).runEphemeral({ userId: "u", newMessage })) events.push(event);
  return events;
}

test("a spec runs as an ADK workflow, with run ids from its execution ids", async () => {
  const profiles = { researcher: stubAgent("researcher", research), writer: stubAgent("writer", (text) => text) };
  const workflow = buildAdkWorkflow(SPEC, profiles);
  expect(workflow.name).toBe("city_guide");
  const events = await eventsOf(workflow, INPUT);
  expect(events.at(-1).output).toBe(RESULT);
  const id = createHash("sha256").update("city-guide/all/each/1/look").digest("hex").slice(0, 20);
  expect(events.find(({ output }) => output === 'on "北京"').nodeInfo.path).toBe(
    `city_guide.city_guide_orchestrator.researcher@generated-${id}`,
  );
});

test("a profile outside the allowlist is refused before anything runs, and a failure reaches the caller", async () => {
  const broken = stubAgent("researcher", () => Promise.reject(new Error("the model is down")));
  expect(() => buildAdkWorkflow(SPEC, { researcher: broken })).toThrow(/steps\[1\].agent: the profile "writer" is not/);
  const writes = vi.fn(() => "written");
  const workflow = buildAdkWorkflow(SPEC, { researcher: broken, writer: stubAgent("writer", writes) });
  await expect(eventsOf(workflow, INPUT)).rejects.toThrow(/researcher/);
  expect(writes).not.toHaveBeenCalled();
});

test("a null result is the last output, and not the step's before it", async () => {
  const asks = step("ask", "writer", "Hello");
  const never = { type: "condition", id: "if", value: { type: "literal", value: 1 }, equals: 2 };
  // biome-ignore lint/suspicious/noThenProperty: the format names it so
  const steps = [asks, { ...never, then: { ...asks, id: "again" } }];
  const spec = { ...SPEC, root: { ...SPEC.root, steps } };
  const events = await eventsOf(buildAdkWorkflow(spec, { writer: stubAgent("writer", () => "hi") }), "plain text");
  expect(events.at(-1).output).toBeNull();
});

test("a workflow file is an ADK node, and ADK's retry of it pays for no call twice", async () => {
  const w = world({ "flow.js": `${META}phase("Ask"); return [await agent(args.first), await agent("second")];` });
  const agents = standIn(w, ({ prompt, attempt, fail }) =>
    prompt === "second" && attempt === 1 ? fail("no") : undefined,
  );
  for (const [name, value] of Object.entries(w.env)) vi.stubEnv(name, value);
  const node = { retryConfig: { maxAttempts: 2, initialDelay: 0 } };
  const edges = [
    [START, workflowNode("flow.js", { workspace: w.dir, node }), stubAgent("next", (text) => `got ${text}`)],
  ];
  const events = await eventsOf(new Workflow({ name: "outer", edges }), '{"first": "first"}').finally(vi.unstubAllEnvs);
  expect(events.at(-1).output).toBe('got ["re: first","re: second"]');
  expect(events.map(({ content }) => content?.parts[0].text)).toContain("Phase: Ask\n");
  expect(agents.take()).toEqual(["first", "second", "second"]);
});

temporalTest("ADK agents serve as a worker's profiles, each run a child workflow", async () => {
  const w = world(
    {
      "agent-compose.yml": "agents: {}",
      "spec.json": JSON.stringify(SPEC),
      "profiles.mjs": `import { adkProfiles } from ${JSON.stringify(join(ROOT, "dist/adk.mjs"))};
        import { stubAgent } from ${JSON.stringify(join(ROOT, "test/rigs/adk-model.mjs"))};
        export default adkProfiles({
          researcher: stubAgent("researcher", ${research}),
          writer: stubAgent("writer", (text) => text),
          broken: stubAgent("broken", () => Promise.reject(new Error("the model is down"))),
        });`,
    },
    { TEMPORAL_ADDRESS: server.address },
  );
  await startWorker(w, ["--profiles", "profiles.mjs"]);
  const allowed = ["--agent-profile", "researcher", "--agent-profile", "writer"];
  const run = await w.json(["workflow", "run", "spec.json", "--args", INPUT, "--executor", "temporal", ...allowed]);
  expect(run).toMatchObject({ status: "completed", result: RESULT, usage: { inputTokens: 21, outputTokens: 9 } });
  await expect
    .poll(async () => (await server.client.workflow.count('WorkflowType = "agentComposeCall"')).count, {
      timeout: 60_000,
    })
    .toBe(3);
  const failed = await w.run('return agent("x");', "--executor", "temporal", "--agent", "broken");
  expect(failed.error.message).toContain("the model is down");
});
