import { join } from "node:path";
import { expect } from "vitest";
import { ODW_COMPANIONS, TWO_CALLS } from "./rigs/dialect-files.js";
import { BASE_IMAGE, dockerTest, dockerWorld } from "./rigs/docker.js";

dockerTest("the project that init writes runs in a container", async () => {
  const w = dockerWorld();
  const cwd = join(w.dir, "demo");
  await w.ok(["init", "demo"]);
  await w.ok(["up"], { cwd });
  expect((await w.ok(["scheduler", "invoke", "assistant", "--mock"], { cwd })).stdout).toContain("[mock] reply");
});

dockerTest("every dialect, and a built-in, runs in a container from scheduler.workflow and from --agent", async () => {
  const files = [...Object.keys(TWO_CALLS), "bug-sweep"];
  const agent = { image: BASE_IMAGE, provider: "mock" };
  const triggers = files.map((workflow, index) => ({ name: `t${index}`, event: "never", workflow }));
  const agents = {
    box: { ...agent, workspace: { provider: "file", path: "." }, scheduler: { sandbox_policy: "sticky", triggers } },
    helper: { ...agent, output_schema: { const: 7 } },
  };
  const w = dockerWorld({
    ...TWO_CALLS,
    ...ODW_COMPANIONS,
    "agent-compose.yml": JSON.stringify({ name: "p", agents }),
  });
  await w.ok(["up"]);
  const results = [];
  for (const { name } of triggers) {
    await w.ok(["scheduler", "trigger", "box", name]);
    const [{ runId }] = (await w.json(["workflow", "runs"])).runs;
    results.push((await w.ok(["workflow", "report", runId])).stdout);
  }
  expect(results).toEqual(
    [
      /## Result\n\n```\nconfigured/,
      /two:two was only simulated/,
      /## Result\n\n```json\n7/,
      /^# bug-sweep.*## Agents/s,
    ].map((text) => expect.stringMatching(text)),
  );

  const { stdout } = await w.ok(["workflow", "run", "test", "--agent", "box", "--report", "json"]);
  expect(JSON.parse(stdout)).toMatchObject({
    result: "configured",
    artifactsDir: expect.stringMatching(/^\/workspace\//),
  });
  expect((await w.json(["workflow", "run", "security-auth-review", "--agent", "box"])).status).toBe("completed");
});
