import { cpSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, expect } from "vitest";
import { BASE_IMAGE, CODEX_IMAGE, dockerTest, dockerWorld } from "./rigs/docker.js";
import { startEngine } from "./rigs/docker-engine.mjs";
import { modelServer } from "./rigs/model-server.js";
import { composeFile, main, withDaemon } from "./rigs/scheduled.js";
import { standIn } from "./rigs/stand-in.js";
import { eventually, META, ROOT } from "./rigs/world.js";

const THREE_CALLS = `${META}return [await agent("1"), await agent("2"), await agent("3")];`;
const WORKFLOW = { scheduler: { workflow: "flow.js" } };
const holdsSecond = async ({ prompt, until }) => void (prompt === "2" && (await until("go")));

/** This engine is for faults that would hit the tests of other files too. */
let started = null;
const ownEngine = () => (started ??= startEngine());
afterAll(async () => (await started)?.remove());

/** One agent, `a`, in a container whose codex is the stand-in. `/shared` is a folder that the test has too. */
async function project(agent, behaviour = holdsSecond, env = {}) {
  const w = withDaemon(dockerWorld({ "flow.js": THREE_CALLS }, env));
  const agents = standIn(w, behaviour);
  cpSync(join(ROOT, "test/rigs/stand-in.mjs"), join(agents.dir, "codex.mjs"));
  const inside = { CODEX_BIN: "/shared/codex.mjs", STAND_IN_DIR: "/shared" };
  const a = { image: BASE_IMAGE, env: inside, volumes: [`${agents.dir}:/shared`], ...agent };
  w.write(composeFile({ a }));
  await w.ok(["up"]);
  const launched = (count) => eventually(() => expect(agents.launches()).toHaveLength(count));
  const container = async () => w.docker.getContainer((await w.containers())[0].Id);
  return { ...w, a, agents, launched, container };
}

dockerTest("a daemon that is killed during call 2 of 3 repeats nothing, and a waiting invoke reconnects", async () => {
  const w = await project(
    main(`for (const n of [1, 2, 3]) {
      scheduler.log("call " + n + " at " + (Date.now() + Math.random()));
      scheduler.shell('echo $N >> /shared/calls; echo before $N; until [ $N != 2 -o -e /shared/go ]; do sleep 0.1; done; echo after $N', { env: { N: n } });
    }`),
  );
  const invoked = w.cli(["scheduler", "invoke", "a"]);
  const transcript = async () => (await w.json(["logs"])).runs[0].content;
  await eventually(async () => expect(await transcript()).toContain("before 2"));
  await w.killDaemon();
  w.agents.release("go");
  const { stdout, stderr } = await invoked;
  expect(stdout).toContain("Status: succeeded");
  expect(stderr.match(/call \d/g)).toEqual(["call 1", "call 2", "call 3"]);
  expect(w.lines("stand-in/calls")).toEqual(["1", "2", "3"]);
  expect(await transcript()).toBe([1, 2, 3].map((n) => `before ${n}\nafter ${n}\n`).join(""));
  expect((await w.ok(["scheduler", "logs"])).stdout.match(/(before|after|call) \d/g)).toHaveLength(9);
});

dockerTest("a daemon that is killed while the real codex is mid-request fails no call", async () => {
  const model = await modelServer(({ prompt }) =>
    model.requests.length === 2 ? new Promise(() => {}) : `re: ${prompt}`,
  );
  const w = withDaemon(
    dockerWorld({
      ...composeFile({ a: { image: CODEX_IMAGE, ...WORKFLOW } }),
      "flow.js": `${META}return parallel([async () => [await agent("1"), await agent("2"), await agent("3")]]);`,
      ".env": `OPENAI_API_KEY=dummy\nOPENAI_BASE_URL=${model.url}\nLLM_MODEL=scripted\n`,
    }),
  );
  await w.ok(["up"]);
  const invoked = w.invoke("a");
  await eventually(() => expect(model.requests).toHaveLength(2));
  await w.killDaemon();
  const job = await invoked;
  expect(job).toMatchObject({ status: "succeeded", runs: [{ agent_count: 3, failed_count: 0 }] });
  expect(JSON.parse(job.result_json).result).toEqual([["re: 1", "re: 2", "re: 3"]]);
  expect(model.requests.map(({ prompt }) => prompt)).toEqual(["1", "2", "2", "3"]);
});

async function resumesAfter(w, fault) {
  const invoked = w.invoke("a");
  await w.launched(2);
  await fault();
  await w.launched(3);
  w.agents.release("go");
  expect(await invoked).toMatchObject({ status: "succeeded", runs: [{}, { status: "completed", cached_count: 1 }] });
  expect(w.agents.take()).toEqual(["1", "2", "2", "3"]);
  expect(await w.containers()).toEqual([]);
}

dockerTest("a new container resumes the run of one that was killed, and only the call in flight repeats", async () => {
  const w = await project(WORKFLOW);
  await resumesAfter(w, async () => (await w.container()).kill());
});

dockerTest("so it does when the engine restarts, and meanwhile commands say what is wrong", async () => {
  const engine = await ownEngine();
  const w = await project(WORKFLOW, holdsSecond, { DOCKER_HOST: engine.host });
  await resumesAfter(w, async () => {
    await engine.stop();
    for (const command of [["ps"], ["run", "a", "--command", "true"]])
      expect(await w.cli(command)).toMatchObject({
        exitCode: 1,
        stderr: expect.stringContaining("no Docker engine answers"),
      });
    await engine.start();
  });
});

dockerTest(
  "a retained container starts after its network was pruned, and is still kept from link-local addresses",
  async () => {
    const a = { image: BASE_IMAGE, provider: "mock", sandbox: { stopped_runtime_policy: "retain" } };
    const w = dockerWorld(composeFile({ a }), { DOCKER_HOST: (await ownEngine()).host });
    await w.ok(["up"]);
    const { sandbox_id: id } = await w.json(["run", "a", "--command", "echo kept > /usr/local/note"]);
    expect((await w.docker.pruneNetworks()).NetworksDeleted).toEqual(["agent-compose-link-local"]);
    const look = "cat /usr/local/note; grep -c 0000FEA9 /proc/net/route";
    expect((await w.ok(["run", "a", "--sandbox", id, "--command", look])).stdout).toBe("kept\n1");
  },
);

dockerTest("a run that is parked on quota wakes by itself, though its container and the daemon restart", async () => {
  // The resumed run asks once more, and so learns how much of the wait is left.
  const w = await project(WORKFLOW, ({ prompt, attempt, fail }) =>
    prompt === "2" && attempt < 3
      ? fail(`You've hit your usage limit. Try again in ${attempt === 1 ? "1h" : "1s"}.`)
      : undefined,
  );
  const invoked = w.invoke("a");
  await eventually(async () => expect((await w.json(["workflow", "runs"])).runs).toMatchObject([{ status: "parked" }]));
  const container = await w.container();
  await w.killDaemon();
  await container.kill();
  const job = await invoked;
  expect(job).toMatchObject({ status: "succeeded", runs: [{}, { cached_count: 1, failed_count: 0 }] });
  expect(w.agents.take()).toEqual(["1", "2", "2", "2", "3"]);
  expect((await w.json(["workflow", "logs", job.runs[1].run_id])).events.map(({ type }) => type)).toContain("run_woke");
});

dockerTest("a sandbox that runs out of memory fails its job, which names the limit", async () => {
  const w = await project({ resources: { memory: "128m" }, ...main('scheduler.shell("tail /dev/zero")') });
  expect(await w.invoke("a")).toMatchObject({
    status: "failed",
    error: expect.stringMatching(/ran out of memory.*128m/),
  });
});

dockerTest("an up that fails changes nothing, and a stop ends a stubborn command but not its neighbour", async () => {
  const stubborn = "trap '' TERM; sleep 7001 & setsid sleep 7002 & (setsid sleep 7003 &); echo >> /shared/began; wait";
  const neighbour =
    "(setsid sleep 600 &); echo >> /shared/began; until [ -e /shared/go ]; do sleep 0.1; done; pgrep -a sleep";
  const w = await project(
    main("return scheduler.shell(payload).stdout", { sandbox_policy: "sticky", concurrency_policy: "parallel" }),
  );
  const [first, second] = [stubborn, neighbour].map((script) => w.invoke("a", "--payload", JSON.stringify(script)));
  await eventually(() => expect(w.lines("stand-in/began")).toHaveLength(2));

  const before = await w.json(["inspect", "project"]);
  w.write({ "agent-compose.yml": "name: p\nagents: {a: {imag: x}}" });
  expect((await w.cli(["up"])).exitCode).toBe(2);
  w.write({ ...composeFile({ b: { image: "failing:1", build: "." } }), Dockerfile: `FROM ${BASE_IMAGE}\nRUN false\n` });
  expect((await w.cli(["up"])).exitCode).toBe(1);
  expect(await w.json(["inspect", "project"])).toEqual(before);

  await w.ok(["scheduler", "stop", (await w.jobs()).find(({ payload_json }) => payload_json.includes("trap")).id]);
  expect((await first).status).toBe("canceled");
  w.agents.release("go");
  const { status, result_json } = await second;
  expect([status, result_json.match(/sleep \d{3,}/g)]).toEqual(["succeeded", ["sleep 600"]]);
});

dockerTest(
  "links, FIFOs and huge lines in a run's folder make the host neither hang nor leave the folder",
  async () => {
    const w = await project({ provider: "mock", scheduler: { workflow: "flow.js", sandbox_policy: "sticky" } });
    const {
      runs: [{ run_id }],
    } = await w.invoke("a");
    const outside = join(w.base, "outside");
    const journal = readFileSync(join(w.home, "projects/p/a/runs", run_id, "journal.jsonl"), "utf8");
    mkdirSync(join(outside, "calls/1"), { recursive: true });
    for (const name of ["journal.jsonl", "calls/1/prompt.txt"])
      writeFileSync(join(outside, name), journal.replaceAll("A test", "OUTSIDE"));
    const snapshot = () => readdirSync(outside, { recursive: true }).sort();
    const before = snapshot();

    const plantings = {
      link: `ln -sf ${outside}/journal.jsonl link/journal.jsonl`,
      folder: `rm -r folder; ln -s ${outside} folder`,
      fifo: "rm fifo/journal.jsonl; mkfifo fifo/journal.jsonl",
      huge: "head -c 64M /dev/zero | tr '\\0' x >> huge/journal.jsonl",
      calls: `rm -rf calls/calls; ln -s ${outside}/calls calls/calls`,
    };
    // The notice has the daemon take each for a run of this job, and read it while the job goes on.
    const script = Object.entries(plantings).map(
      ([name, plant]) => `cp -r ${run_id} ${name}; ${plant}; touch $AGENT_COMPOSE_NOTICES_DIR/${name}`,
    );
    w.write(composeFile({ a: { ...w.a, ...main(`scheduler.shell(payload, { cwd: "/data/state/workflows/runs" })`) } }));
    await w.ok(["up"]);
    const job = await w.invoke("a", "--payload", JSON.stringify(script.join("\n")));
    expect(job.warnings).toEqual(Array(4).fill(expect.stringContaining("is damaged")));

    for (const name of ["link", "folder", "fifo", "huge"])
      expect(await w.cli(["workflow", "status", name])).toMatchObject({
        exitCode: 1,
        stdout: "",
        stderr: expect.stringContaining("is damaged"),
      });
    for (const command of [["runs"], ["logs", "calls"], ["status", "calls"]]) {
      const { stdout, stderr } = await w.ok(["workflow", ...command, "--json"]);
      expect(stdout + stderr).not.toContain("OUTSIDE");
    }
    await w.ok(["scheduler", "prune", "--force"]);
    expect([readdirSync(join(w.home, "projects/p/a/runs")), snapshot()]).toEqual([[], before]);
  },
);
