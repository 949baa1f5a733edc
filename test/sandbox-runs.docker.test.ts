import { expect } from "vitest";
import { BASE_IMAGE, dockerTest, dockerWorld } from "./rigs/docker.js";
import { eventually, META } from "./rigs/world.js";

dockerTest("a run in an agent's sandbox is found by its id, steered, resumed, and seen to be interrupted", async () => {
  const w = dockerWorld({
    "agent-compose.yml": `name: p\nagents: {box: {image: "${BASE_IMAGE}", provider: mock}}`,
    "flow.js": `${META}return [await workflow("./lib/where.js"), await tool({ definition: "uid", args: {} }), await approve(args)];`,
    "lib/where.js": `${META}await agent("hi"); return (await shell("pwd")).stdout;`,
    ".agent-compose/tools/uid.js":
      'export default defineTool({ id: "uid", description: "d", inputSchema: {}, run: () => process.getuid() });',
  });
  const until = (runId, expected) =>
    eventually(async () => expect(await w.json(["workflow", "status", runId])).toMatchObject(expected));
  await w.ok(["up"]);
  await w.ok(["workflow", "run", "flow.js", "--agent", "box", "--args", '"Ship?"', "--detach", "--run-id", "first"]);
  await until("first", { status: "parked", project: "p", agent: "box" });
  expect((await w.json(["workflow", "stop", "first"])).status).toBe("aborted");

  const plan = await w.json(["workflow", "resume", "first", "--dry-run"]);
  expect(plan.calls.map(({ reused }) => reused)).toEqual([true, true, true, false]);
  const resumed = w.json(["workflow", "resume", "first", "--run-id", "second"]);
  await until("second", { status: "parked" });
  await w.ok(["workflow", "approve", "second"]);
  expect(await resumed).toMatchObject({
    result: ["/workspace\n", 0, true],
    cachedCount: 1,
    steps: [{ status: "cached" }, { status: "cached" }, { status: "done" }],
  });

  await w.ok(["workflow", "resume", "second", "--rerun", "a4", "--run-id", "third", "--detach"]);
  await until("third", { status: "parked" });
  for (const { Id, State } of await w.containers()) if (State === "running") await w.docker.getContainer(Id).kill();
  await until("third", { status: "interrupted" });
});
