import { expect } from "vitest";
import { startWorker, temporalServer } from "./rigs/cluster.js";
import { dockerTest, dockerWorld } from "./rigs/docker.js";
import { modelServer } from "./rigs/model-server.js";
import { hasServers } from "./rigs/servers.mjs";

const server = temporalServer();

dockerTest.skipIf(!hasServers)("a worker runs the real codex in its own container, with a key of its own", async () => {
  const model = await modelServer(() => "the answer");
  const key = `sk-made-up-${crypto.randomUUID()}`;
  const w = dockerWorld({ "worker/agent-compose.yml": "name: pool\nagents:\n  reviewer: {provider: codex}\n" });
  w.env.TEMPORAL_ADDRESS = server.address;
  const env = { OPENAI_API_KEY: key, OPENAI_BASE_URL: model.url, LLM_MODEL: "scripted" };
  const worker = await startWorker(w, [], { cwd: `${w.dir}/worker`, env });

  const run = await w.run('return agent("the question");', "--executor", "temporal", "--agent", "reviewer");
  expect(run).toMatchObject({ status: "completed", result: "the answer" });
  expect(model.requests.map(({ headers }) => headers.authorization)).toEqual([`Bearer ${key}`]);

  let recorded = "";
  for await (const { history } of server.client.workflow.list().intoHistories()) {
    for (const event of history.events) recorded += Buffer.from(event.constructor.encode(event).finish());
  }
  expect(recorded).toContain("the question");
  expect(recorded).not.toContain(key);

  const containers = () =>
    w.docker.listContainers({ all: true, filters: { label: [`agent-compose.home=${w.home}/workers/1`] } });
  expect(await containers()).toHaveLength(1);
  worker.done.kill("SIGTERM");
  expect((await worker.done).exitCode).toBe(0);
  expect(await containers()).toEqual([]);
});
