import { expect, onTestFinished } from "vitest";
import { startWorker, temporalServer } from "./rigs/cluster.js";
import { COMMIT, shellOf } from "./rigs/code.js";
import { CODEX_IMAGE, dockerTest, dockerWorld } from "./rigs/docker.js";
import { modelServer } from "./rigs/model-server.js";
import { taking } from "./rigs/reuse.js";
import { composeFile } from "./rigs/scheduled.js";
import { hasServers } from "./rigs/servers.mjs";
import { META } from "./rigs/world.js";

const server = temporalServer();
const BODY = 'return agent("Review.", { cache: "30d" });';

/** A project whose agent is the real Codex, with a model that runs `command`. `night` commits files and runs a job. */
async function project(command, agent, files = {}) {
  const model = await modelServer(taking([{ command }], ({ toolOutput }) => toolOutput.split("Output:\n")[1]));
  const a = {
    provider: "codex",
    model: "scripted",
    network: "none",
    workspace: { provider: "git", url: "." },
    ...agent,
  };
  const all = {
    ...composeFile({ a: { scheduler: { workflow: "flow.js", concurrency_policy: "parallel" }, ...a } }),
    ...files,
  };
  const w = dockerWorld({ ...all, "flow.js": META + BODY, "a.js": "one\n", "other.js": "1\n" }, model.env());
  const sh = shellOf(w);
  sh(COMMIT);
  const job = async () => JSON.parse((await w.json(["scheduler", "invoke", "a"])).result_json).result;
  const night = async (changes = {}, run = job) => {
    w.write(changes);
    sh("git add -A; git commit -qm next --allow-empty");
    const before = model.requests.length;
    return [await run(), model.requests.length - before];
  };
  return { ...w, job, night };
}

dockerTest("two jobs at once pay once, and a later one rechecks in its own sandbox and image", async () => {
  const image = `agent-compose-test/${crypto.randomUUID()}`;
  const dockerfile = (version) => ({ Dockerfile: `FROM ${CODEX_IMAGE}\nRUN echo ${version} > /version # ${image}\n` });
  const w = await project("cat a.js /version", { image, build: "." }, dockerfile("v1"));
  onTestFinished(() => w.docker.getImage(image).remove({ force: true }));
  const deploy = async () => {
    await w.ok(["build"]);
    await w.ok(["up"]);
  };
  await deploy();
  expect(await w.night({}, () => Promise.all([w.job(), w.job()]))).toEqual([["one\nv1\n", "one\nv1\n"], 2]);
  expect(await w.night({ "other.js": "2\n" })).toEqual(["one\nv1\n", 0]);
  expect(await w.night({ "a.js": "two\n" })).toEqual(["two\nv1\n", 2]);
  w.write(dockerfile("v2"));
  await deploy();
  expect(await w.night()).toEqual(["two\nv2\n", 2]);
});

dockerTest("a command that could reach the network from its sandbox is never run again for a recheck", async () => {
  const w = await project("node -p 6*7", { network: { allow: ["127.0.0.1:1"] } });
  await w.ok(["up"]);
  expect(await w.night()).toEqual(["42\n", 2]);
  expect(await w.night({ "other.js": "2\n" })).toEqual(["42\n", 2]);
});

dockerTest.skipIf(!hasServers)("a worker rechecks an answer", async () => {
  const w = await project("cat a.js", {});
  Object.assign(w.env, { TEMPORAL_ADDRESS: server.address, TEMPORAL_TASK_QUEUE: crypto.randomUUID() });
  const worker = await startWorker(w);
  const run = async () => (await w.json(["workflow", "run", "flow.js", "--executor", "temporal"])).result;
  expect(await w.night({}, run)).toEqual(["one\n", 2]);
  expect(await w.night({ "other.js": "2\n" }, run)).toEqual(["one\n", 0]);
  expect(await w.night({ "a.js": "two\n" }, run)).toEqual(["two\n", 2]);
  worker.done.kill("SIGTERM");
  await worker.done;
});
