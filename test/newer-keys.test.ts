// Keys and calls that other runners of agent-compose.yml have added.

import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { isListed } from "../daemon/compose/allow-list.js";
import { composeFile, deployed, main, withDaemon } from "./rigs/scheduled.js";
import { standIn } from "./rigs/stand-in.js";
import { eventually, world } from "./rigs/world.js";

const config = (text) => world({ "agent-compose.yml": `name: p\n${text}` }).cli(["config"]);

test("a policy, by name or in place, becomes the agent's sandbox and network", async () => {
  const { stdout } = await config(`policies:
  tight:
    stopped_runtime_policy: Retain
    network:
      default: DENY-ALL
      deny: []
      allow:
        - {host: "*.example.com", ports: [80, 443]}
        - {host: "2001:db8::1", port: 22}
agents:
  a: {policy: tight}
  b: {sandbox: {network: {default: deny-all}}}
  c: {policy: {network: {allow: [{host: example.com, port: 1}]}}}`);
  const { agents } = (await import("yaml")).parse(stdout);
  const { allow } = agents.a.network;
  expect(agents).toMatchObject({ a: { sandbox: { stopped_runtime_policy: "retain" } }, b: { network: "none" } });
  expect(agents.c.network).toBeUndefined();
  const reaches = (host, port) => isListed(allow, { host, port });
  expect([reaches("a.example.com", 443), reaches("2001:db8::1", 22)]).toEqual([true, true]);
  expect([reaches("a.b.example.com", 443), reaches("example.com", 443), reaches("a.example.com", 22)]).not.toContain(
    true,
  );
});

test.each([
  [
    "agents: {a: {policy: {network: {deny: [{host: x.com, port: 1}]}}}}",
    "network.deny: is not supported by this release: use default: deny-all",
  ],
  ["agents: {a: {policy: {network: {allow: [{host: 10.0.0.0/8, port: 1}]}}}}", "list each name or address"],
  [
    "agents: {a: {policy: {network: {allow: [{host: x.com, port: 1, allowed_ips: [10.0.0.1]}]}}}}",
    "allowed_ips: is not supported",
  ],
  ["policies: {tight: {}}\nagents: {a: {policy: tihgt}}", 'no "tihgt". Did you mean'],
  ["agents: {a: {network: open, policy: {network: {default: deny-all}}}}", "cannot stand beside"],
  ["agents: {a: {driver: {k8s: {}}}}", "k8s: is not supported by this release: use docker"],
  ["volumes: {v: {driver: k8s}}", "k8s is not supported by this release: use local"],
  ["agents: {a: {provider: dsh}}", "dsh is not supported by this release: use opencode"],
  [
    "agents:\n  a:\n    scheduler:\n      triggers:\n        - cron: */5 * * * *",
    ":6:17: YAML gives * and @ a meaning of their own, so quote this",
  ],
  ["agents:\n  a:\n    scheduler:\n      triggers:\n        - cron: @daily", "so quote this"],
  ["agents:\n\ta:\n\t\tprovider: mock", "a tab indents"],
  ["agents:\n  a:\n    provider: mock\n\tmodel: m", "a tab indents"],
])("%j is refused in words", async (text, words) => {
  expect((await config(text)).stderr).toContain(words);
});

test("a workspace can be a folder of a zip, which is fetched with its token and keeps its modes", async () => {
  const packer = world({ "app/run.sh": "#!/bin/sh\necho from the zip", "other.txt": "x" });
  await packer.exec("sh", [
    "-c",
    "chmod +x app/run.sh; git init -q; git add .; git archive -o ../a.zip $(git write-tree)",
  ]);
  const server = createServer((request, response) =>
    request.headers.authorization === "Bearer t"
      ? response.end(readFileSync(join(packer.base, "a.zip")))
      : response.writeHead(401).end(),
  );
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close());
  const agent = (path) => ({
    workspace: {
      provider: "http",
      format: "zip",
      url: `http://127.0.0.1:${server.address().port}/a.zip`,
      token: "t",
      path,
    },
    ...main('return scheduler.shell("./run.sh; ls").stdout;'),
  });
  const w = await deployed({ a: agent("app"), b: agent("nowhere") });
  expect(JSON.parse((await w.invoke("a")).result_json)).toBe("from the zip\nrun.sh\n");
  expect((await w.invoke("b")).error).toContain("no folder nowhere");
});

async function withAgents(agents, behaviour) {
  const w = withDaemon(world());
  const stand = standIn(w, behaviour);
  w.write(composeFile(agents, { variables: { CODEX_BIN: w.env.CODEX_BIN, STAND_IN_DIR: w.env.STAND_IN_DIR } }));
  await w.ok(["up", "--driver", "local"]);
  return [w, stand];
}

test("include_event: false leaves the event out of the prompt", async () => {
  const triggers = [true, false].map((include_event) => ({
    event: "workflow.x",
    prompt: `with ${include_event}`,
    include_event,
  }));
  const [w, agents] = await withAgents({
    a: { scheduler: { triggers, concurrency_policy: "parallel" } },
    b: main('scheduler.event.publish("workflow.x", { word: "kite" });'),
  });
  await w.invoke("b");
  await w.jobsAre(Array(3).fill("succeeded"));
  expect(
    agents
      .take()
      .sort()
      .map((prompt) => prompt.includes("kite")),
  ).toEqual([false, true]);
});

test(".async calls run side by side within their limit, and neither a crash nor a retry pays for one twice", async () => {
  const script =
    'async function main() { return (await Promise.all(["a", "b", "c"].map((one) => scheduler.agent.async(one)))).map(({ text }) => text); }';
  const [w, agents] = await withAgents(
    { a: { env: { AGENT_MAX_CONCURRENCY: "2" }, scheduler: { script } } },
    async ({ prompt, until, fail }) => {
      await until(prompt);
      if (prompt === "b") return fail("unexpected status 401 Unauthorized");
    },
  );
  const prompts = () =>
    agents
      .launches()
      .map(({ prompt }) => prompt)
      .sort();
  await w.ok(["scheduler", "invoke", "a", "-d"]);
  await eventually(() => expect(prompts()).toEqual(["a", "b"]));
  await w.killDaemon();
  await w.jobs();
  expect(prompts()).toEqual(["a", "b"]);
  for (const name of ["a", "b", "c"]) agents.release(name);
  const [{ id }] = await w.jobsAre(["failed"]);
  agents.behave(() => {});
  await w.ok(["scheduler", "retry", id]);
  const [job] = await w.jobsAre(["succeeded"]);
  expect([JSON.parse(job.result_json), prompts()]).toEqual([
    ["re: a", "re: b", "re: c"],
    ["a", "b", "b", "c"],
  ]);
});

test("llm.async gives a promise, and one that is not awaited still runs", async () => {
  const script =
    'async function main() { const { model } = await scheduler.llm.async("x"); scheduler.llm.async("y"); return model; }';
  const w = await deployed({ a: { scheduler: { script } } });
  expect((await w.invoke("a", "--mock")).result_json).toBe('"mock"');
  expect((await w.ok(["scheduler", "logs"])).stdout.match(/llm\.completed/g)).toHaveLength(2);
});
