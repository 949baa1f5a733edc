import { expect } from "vitest";
import { BASE_IMAGE, dockerTest, dockerWorld } from "./rigs/docker.js";
import { modelServer } from "./rigs/model-server.js";
import { composeFile, main, withDaemon } from "./rigs/scheduled.js";
import { eventually, META } from "./rigs/world.js";

/** This server counts its requests. It listens once the file /tmp/go is there. */
const SERVER = `let count = Number(process.env.FIRST);
  const timer = setInterval(() => {
    if (!require("fs").existsSync("/tmp/go")) return;
    clearInterval(timer);
    require("http").createServer((_, response) => response.end(String(count++))).listen(5432);
  }, 300);`;
const counter = (prelude = "touch /tmp/go") => ({
  image: BASE_IMAGE,
  environment: ["FIRST=1"],
  command: ["bash", "-c", `${prelude}; exec node -e "$$0"`, SERVER],
  healthcheck: { test: ["CMD", "bash", "-c", ": </dev/tcp/127.0.0.1/5432"] },
  tmpfs: "/tmp:size=1m",
});
const ask = (host) => `node -e 'fetch("http://${host}:5432").then((r) => r.text()).then(console.log)'`;
const shell = (more) => main("return scheduler.shell(payload).output", more);

function project(agent, files = {}, env = {}) {
  const a = { image: BASE_IMAGE, provider: "mock", network: "none", services: { db: counter() }, ...agent };
  const w = withDaemon(dockerWorld({ ...composeFile({ a }), ...files }, env));
  const sh = async (script) => {
    const job = await w.invoke("a", "--payload", JSON.stringify(script));
    expect(job.error).toBeFalsy();
    return JSON.parse(job.result_json).trim().split("\n");
  };
  const service = async () => {
    const { Id } = (await w.containers()).find(
      ({ Labels, State }) => Labels["agent-compose.service-of"] && State === "running",
    );
    return w.docker.getContainer(Id);
  };
  return { ...w, sh, service };
}

dockerTest("under every network, a sandbox has a healthy service of its own, on localhost and by name", async () => {
  const networks = { none: "none", open: undefined, allow: { allow: ["example.invalid"] } };
  const agents = Object.entries(networks).map(([name, network]) => [
    name,
    { image: BASE_IMAGE, provider: "mock", network, services: { db: counter() } },
  ]);
  const w = dockerWorld(composeFile(Object.fromEntries(agents)));
  await w.ok(["up"]);
  const command = `${ask("localhost")}; ${ask("db")}; echo "$no_proxy."`;
  const runs = await Promise.all(agents.map(([name]) => w.ok(["run", name, "--command", command])));
  expect(runs.map(({ stdout }) => stdout)).toEqual(["1\n2\n.", "1\n2\n.", "1\n2\nlocalhost,127.0.0.1,::1,db."]);
  expect(await w.containers()).toEqual([]);
});

dockerTest("a sticky sandbox keeps its service until that ends, and then gets a fresh one with a new id", async () => {
  const w = project(shell({ sandbox_policy: "sticky" }));
  await w.ok(["up"]);
  const look = () => w.sh(`${ask("db")}; echo $AGENT_COMPOSE_SERVICES_ID`);
  const [, id] = await look();
  expect(await look()).toEqual(["2", id]);
  await (await w.service()).remove({ force: true });
  expect(await look()).toEqual(["1", expect.not.stringContaining(id)]);
});

dockerTest("down removes a service whose sandbox is gone", async () => {
  const w = project({ services: { db: { image: BASE_IMAGE, command: "sleep 600", healthcheck: { test: "true" } } } });
  await w.ok(["up"]);
  await w.ok(["run", "a", "--keep-running", "--command", "true"]);
  const { Id } = (await w.containers()).find(({ Labels }) => Labels["agent-compose.sandbox"]);
  await w.docker.getContainer(Id).remove({ force: true });
  await w.ok(["down"]);
  expect(await w.containers()).toEqual([]);
});

dockerTest.for([
  ["exits", { command: "bash -c 'echo no password; exit 3'" }, /service db exited with code 3[\s\S]*no password/],
  [
    "stays unhealthy",
    { command: "bash -c 'echo starting; sleep 600'", healthcheck: { test: "echo not yet; false", interval: "100ms" } },
    /service db did not become healthy.*not yet[\s\S]*starting/,
  ],
])("a service that %s fails the job with its log, before any call", async ([, db, error]) => {
  const model = await modelServer(() => "Paid.");
  const w = project(
    {
      provider: "codex",
      services: { db: { image: BASE_IMAGE, ...db }, slow: counter("true") },
      scheduler: { workflow: "w.js" },
    },
    { "w.js": `${META}return agent("Work")` },
    model.env("sk-made-up"),
  );
  await w.ok(["up"]);
  expect((await w.invoke("a")).error).toMatch(error);
  expect([model.requests, await w.containers()]).toEqual([[], []]);
});

dockerTest("a job whose daemon was killed while its service started waits for a fresh one", async () => {
  const w = project({
    services: { db: counter("true") },
    ...main(`return scheduler.shell(${JSON.stringify(ask("db"))}).output`),
  });
  await w.ok(["up"]);
  void w.cli(["scheduler", "invoke", "a"]);
  const first = await eventually(w.service);
  await w.killDaemon();
  await w.ok(["up"]);
  await eventually(async () => {
    const second = await w.service();
    expect(second.id).not.toBe(first.id);
    await (await second.exec({ Cmd: ["touch", "/tmp/go"] })).start({ Detach: true });
  });
  expect(await w.jobsAre(["succeeded"])).toMatchObject([{ result_json: JSON.stringify("1\n") }]);
  await eventually(async () => expect(await w.containers()).toEqual([]));
});

dockerTest("the local driver refuses services", async () => {
  const { stderr } = await project({ network: "open" }).cli(["up", "--driver", "local"]);
  expect(stderr).toContain("a has services, which the local driver cannot run");
});
