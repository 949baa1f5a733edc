import { expect } from "vitest";
import { startWorker, temporalServer } from "./rigs/cluster.js";
import { COMMIT, shellOf } from "./rigs/code.js";
import { BASE_IMAGE, dockerTest, dockerWorld } from "./rigs/docker.js";
import { modelServer } from "./rigs/model-server.js";
import { composeFile } from "./rigs/scheduled.js";
import { hasServers } from "./rigs/servers.mjs";
import { META } from "./rigs/world.js";

const server = temporalServer();

dockerTest.skipIf(!hasServers)(
  "a worker gives each call a container, with the set-up of its code and a service",
  async () => {
    const db = {
      image: BASE_IMAGE,
      command: "node -e 'let n = 0; http.createServer((q, r) => r.end(String(++n))).listen(80)'",
      healthcheck: { test: ["CMD", "bash", "-c", ": </dev/tcp/127.0.0.1/80"] },
    };
    const workspace = { provider: "git", url: ".", setup: "mkdir deps; ln -s $PWD/a.txt deps; cp go.sum ~/made" };
    const a = { image: BASE_IMAGE, provider: "mock", network: "none", workspace, services: { db } };
    const w = dockerWorld({ ...composeFile({ a }), "a.txt": "one\n", "go.sum": "old\n" });
    w.env.TEMPORAL_ADDRESS = server.address;
    w.env.TEMPORAL_TASK_QUEUE = crypto.randomUUID();
    shellOf(w)(COMMIT);
    const worker = await startWorker(w);
    const look = JSON.stringify(
      `cat deps/a.txt ~/made; node -e 'fetch("http://db").then((r) => r.text()).then(console.log)'`,
    );
    const run = await w.run(
      `const tree = await worktree();
    await tree.shell("echo two > a.txt; echo new > go.sum; " + ${look});
    const changed = await worktree({ base: await tree.change() });
    return [(await tree.shell(${look})).output, (await changed.shell(${look})).output];`,
      ...["--executor", "temporal"],
    );
    expect(run).toMatchObject({ status: "completed", result: ["two\nold\n2\n", "two\nnew\n1\n"] });
    worker.done.kill("SIGTERM");
    await worker.done;
    const filters = { label: [`agent-compose.home=${w.home}/workers/1`] };
    expect(await w.docker.listContainers({ all: true, filters })).toEqual([]);
  },
);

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

dockerTest("a job on an event's commit stays in the daemon's own sandbox, with no network", async () => {
  const flow = `${META}return (await (await worktree()).shell("ls /sys/class/net")).output;`;
  const scheduler = { workflow: "w.js", triggers: [{ name: "pushed", event: "code.pushed", checkout: "ref" }] };
  const a = { image: BASE_IMAGE, provider: "mock", workspace: { provider: "git", url: "." }, scheduler };
  const executor = { temporal: { address: "127.0.0.1:1" } };
  const w = dockerWorld({ ...composeFile({ a }, { executor }), "w.js": flow });
  shellOf(w)(COMMIT);
  await w.ok(["up"]);
  const job = await w.json(["scheduler", "trigger", "a", "pushed", "--payload", '{"ref": "main"}']);
  expect(job.error || JSON.parse(job.result_json).result).toBe("lo\n");
});
