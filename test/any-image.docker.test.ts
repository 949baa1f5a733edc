import { expect } from "vitest";
import { BASE_IMAGE, dockerTest, dockerWorld } from "./rigs/docker.js";
import { modelServer } from "./rigs/model-server.js";
import { composeFile } from "./rigs/scheduled.js";
import { META } from "./rigs/world.js";

function project(dockerfile, agent = {}, files = {}, env = {}) {
  const built = { image: `agent-compose-test/${crypto.randomUUID()}`, build: ".", network: "none", ...agent };
  return dockerWorld(
    { Dockerfile: `FROM ${BASE_IMAGE}\n${dockerfile}\n`, ...composeFile({ a: built }), ...files },
    env,
  );
}
const resultOf = async (w) => {
  const job = await w.json(["scheduler", "invoke", "a"]);
  expect(job.error).toBeFalsy();
  return JSON.parse(job.result_json).result;
};

dockerTest("in an image with no Node, C++ library or Codex, an agent's shell is like that of shell()", async () => {
  const look = 'echo "$(mine) $MY_TOKEN $(touch $(command -v codex) 2>/dev/null || echo read-only)"';
  const model = await modelServer(({ toolOutputs }) => (toolOutputs.length ? "Done." : { command: `${look} > seen` }));
  const w = project(
    `RUN rm /usr/local/bin/node /usr/lib/*/libstdc++* && mkdir /tools && echo 'echo found' > /tools/mine && chmod +x /tools/mine
     ENV PATH=/tools:$PATH`,
    { model: "scripted", env: { MY_TOKEN: "given" }, scheduler: { workflow: "flow.js" } },
    { "flow.js": `${META}await agent("Look"); return (await shell(${JSON.stringify(`cat seen; ${look}`)})).output;` },
    model.env("sk-made-up"),
  );
  await w.ok(["up"]);
  expect(await resultOf(w)).toBe("found given read-only\n".repeat(2));
});

dockerTest("an image's old Node and its own provider program stay first, and the engine still runs", async () => {
  const w = project(
    `RUN cd /usr/local/bin && rm node && printf '#!/bin/sh\\necho v16.0.0' | tee node > codex && chmod +x node codex`,
    { scheduler: { workflow: "flow.js" } },
    { "flow.js": `${META}return (await shell("node --version; codex")).output;` },
  );
  await w.ok(["up"]);
  expect(await resultOf(w)).toBe("v16.0.0\nv16.0.0\n");
});

const NO_GUEST = { AGENT_COMPOSE_BASE_IMAGE: "127.0.0.1:1/absent:1" };

dockerTest("an image with Node is deployed although no guest image can be built", async () => {
  const w = dockerWorld(composeFile({ a: { image: BASE_IMAGE } }), NO_GUEST);
  expect((await w.ok(["up"])).stderr).toContain(`${BASE_IMAGE} has no codex`);
  expect((await w.ok(["run", "a", "--command", "echo works"])).stdout).toBe("works");
});

dockerTest.for([
  ["RUN rm /usr/bin/bash", "it has no bash"],
  ["RUN rm /usr/bin/git /usr/local/bin/node", "it has no git"],
  ["RUN rm /usr/local/bin/node", "it has no Node 20 or newer, and agent-compose-guest:latest cannot bring one"],
])("up refuses an image made by %s", async ([dockerfile, reason]) => {
  const { exitCode, stderr } = await project(dockerfile, {}, {}, NO_GUEST).cli(["up"]);
  expect([exitCode, stderr]).toEqual([1, expect.stringContaining(`cannot be used: ${reason}`)]);
});
