import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { askOnce, prices } from "./rigs/asking-agent.js";
import { cluster, supervisorsOf, temporalServer, temporalTest } from "./rigs/cluster.js";
import { modelServer } from "./rigs/model-server.js";
import { eventually, isAlive, META, ROOT } from "./rigs/world.js";

const server = temporalServer();
const REMOTE = ["--agent", "helper"];

async function investigator({ prompt, until, fs, dir }) {
  if (prompt.startsWith("List the distinct causes"))
    return { hypotheses: ["cache", "database", "network"].map((cause) => ({ cause, howToCheck: "look" })) };
  if (prompt.startsWith("Weigh these")) return { assessment: "the cache", followUps: [{ question: "when?" }] };
  if (prompt.startsWith("Write the incident report")) return `# Report of ${prompt.length} characters`;
  // None of the three ends before all have begun, so no one worker can take them all.
  fs.writeFileSync(`${dir}/${/"cause":"(\w+)"/.exec(prompt)[1]}`, "");
  await Promise.all(["cache", "database", "network"].map(until));
  return { verdict: "supported", evidence: "seen" };
}

temporalTest("three workers give the incident workflow's local result, as a tree, and drain on SIGTERM", async () => {
  const w = cluster(server, investigator);
  const workers = await w.workers(3, "--concurrency", "1");
  const command = ["workflow", "run", join(ROOT, "samples/dynamic-workflow/workflows/incident-investigation.js")];
  command.push("--args", '{"incident": "checkout is down"}', "--concurrency", "3");
  const remote = await w.json([...command, "--executor", "temporal"]);
  expect(remote).toMatchObject({ status: "completed", agentCount: 7, failedCount: 0 });
  expect(w.agents.launches()[0].argv.join(" ")).toContain("Be brief.");
  const local = await w.json(command, { env: { CODEX_BIN: join(ROOT, "test/rigs/stand-in.mjs") } });
  expect(remote.result).toEqual(local.result);
  const journal = readFileSync(join(w.runDir(remote.runId), "journal.jsonl"), "utf8");
  expect(new Set(journal.match(/ran on the worker \d+/g)).size).toBe(3);

  const [parent] = await eventually(async () => {
    const found = await w.workflows("agentComposeRun");
    expect(found.map(({ status }) => status.name)).toEqual(["COMPLETED"]);
    return found;
  });
  const calls = await w.workflows("agentComposeCall");
  expect(calls.map(({ parentExecution }) => parentExecution.workflowId)).toEqual(Array(7).fill(parent.workflowId));

  // A second run of the same workflow shares nothing with the first.
  w.agents.take();
  w.agents.behave(({ until }) => until("go"));
  w.write({ "flow.js": `${META}phase("Wait"); return pipeline(["a", "b", "c"], (word) => agent(word));` });
  const held = w.json(["workflow", "run", "flow.js", ...REMOTE]);
  await eventually(() => expect(w.agents.launches()).toHaveLength(17));
  await eventually(async () => {
    const [live] = (await w.workflows("agentComposeRun")).filter(({ status }) => status.name === "RUNNING");
    const progress = await server.client.workflow.getHandle(live.workflowId).query("progress");
    expect(progress).toMatchObject({ status: "running", phase: "Wait", counts: { running: 3 } });
  });
  for (const { done } of workers.slice(1)) done.kill("SIGTERM");
  await eventually(() => expect(workers.filter(({ log }) => log().includes("draining"))).toHaveLength(2));
  w.agents.release("go");
  expect((await held).result).toEqual(["re: a", "re: b", "re: c"]);
  expect((await w.json(["workflow", "run", "flow.js", ...REMOTE])).cachedCount).toBe(0);
  expect(w.agents.take().sort()).toEqual(["a", "a", "b", "b", "c", "c"]);
  workers[0].done.kill("SIGTERM");
  for (const { done } of workers) expect((await done).exitCode).toBe(0);
  expect(supervisorsOf(w)).toEqual([]);
});

temporalTest(
  "no finished call repeats when a worker, the server or the caller is killed, and cancel leaves no agent",
  async () => {
    const body = `const first = await pipeline(["a", "b"], (word) => agent(word));
    return [first, await pipeline(args, (word) => agent(word))];`;
    const w = cluster(server, ({ prompt, until }) => (prompt.length > 1 ? until(prompt.slice(0, -1)) : undefined), {
      files: { "flow.js": META + body },
    });
    const workers = await w.workers(3, "--concurrency", "2");
    const words = (name, count) => Array.from({ length: count }, (_, index) => name + index);
    const launched = (name) => w.agents.launches().filter(({ prompt }) => prompt.slice(0, -1) === name);
    const start = async (name, count) => {
      const done = w.cli([
        "workflow",
        "run",
        "flow.js",
        ...REMOTE,
        "--run-id",
        name,
        "--args",
        JSON.stringify(words(name, count)),
        "--json",
      ]);
      await eventually(() => expect(launched(name)).toHaveLength(count));
      return { done };
    };
    const result = (name, count) => [["re: a", "re: b"], words(name, count).map((word) => `re: ${word}`)];

    const caller = await start("caller", 3);
    caller.done.kill("SIGKILL");
    await w.until("caller", { status: "interrupted" });
    const resumed = w.json(["workflow", "resume", "caller", "--run-id", "again"]);
    await w.until("again", { counts: { running: 3 } });
    w.agents.release("caller");
    expect(await resumed).toMatchObject({ status: "completed", result: result("caller", 3) });
    expect(w.agents.take().sort()).toEqual(["a", "b", ...words("caller", 3)]);

    await start("stopped", 3);
    expect((await w.json(["workflow", "stop", "stopped"])).status).toBe("aborted");
    await eventually(() => expect(launched("stopped").filter(({ pid }) => isAlive(pid))).toEqual([]));

    const cancelled = await start("cancelled", 3);
    const live = await eventually(async () => {
      const found = (await w.workflows("agentComposeRun")).find(({ workflowId }) => workflowId.includes("/cancelled/"));
      return server.client.workflow.getHandle(found.workflowId);
    });
    await live.cancel();
    expect(JSON.parse((await cancelled.done).stdout).error.message).toContain("cancelled in Temporal");
    await eventually(() => expect(launched("cancelled").filter(({ pid }) => isAlive(pid))).toEqual([]));
    w.agents.take();

    // Five calls on three workers with two places each: every worker holds one.
    const faulty = await start("faults", 5);
    workers[0].done.kill("SIGKILL");
    await eventually(() => expect(launched("faults").filter(({ pid }) => !isAlive(pid))).not.toEqual([]));
    await server.restart();
    w.agents.release("faults");
    expect(JSON.parse((await faulty.done).stdout)).toMatchObject({
      status: "completed",
      failedCount: 0,
      result: result("faults", 5),
    });
    const prompts = w.agents.take();
    expect(prompts.filter((prompt) => prompt.length === 1).sort()).toEqual(["a", "b"]);
    expect(prompts.length - 7).toBeOneOf([1, 2]); // What the killed worker held.
  },
);

temporalTest("a worker meters its calls, holds them to the run's cap, and tells what a stopped one used", async () => {
  const model = await modelServer(() => "ok");
  const w = cluster(server, askOnce, { env: model.env() });
  const compose = JSON.parse(readFileSync(join(w.dir, "agent-compose.yml"), "utf8"));
  w.write({ "agent-compose.yml": JSON.stringify({ ...compose, prices }) });
  await w.workers(1, "--concurrency", "4");
  const body = 'await pipeline(["a", "b", "c", "d"], (word) => agent(word)); return agent("wait");';
  const running = w.run(body, ...REMOTE, "--run-id", "r", "--max-cost", "2");
  await w.until("r", { status: "parked", usage: { costUsd: 2 } });

  await w.ok(["workflow", "resume", "r", "--max-cost", "9"]);
  await eventually(() => expect(model.requests).toHaveLength(5));
  await w.ok(["workflow", "stop", "r"]);

  expect(await running).toMatchObject({ status: "aborted", usage: { inputTokens: 500, costUsd: 5 } });
  expect((await w.json(["usage"])).total.costUsd).toBe(5);
});
