import { existsSync } from "node:fs";
import { expect, test } from "vitest";
import { standIn } from "./rigs/stand-in.js";
import { CLI, eventually, isAlive, META, world } from "./rigs/world.js";

function detached(body, behaviour) {
  const w = world({ "flow.js": META + body });
  const agents = standIn(w, behaviour);
  const start = (...flags) => w.ok(["workflow", "run", "flow.js", "--detach", "--run-id", "r", ...flags]);
  const until = (expected, runId = "r") =>
    eventually(async () => {
      const status = await w.json(["workflow", "status", runId]);
      expect(status).toMatchObject(expected);
      return status;
    });
  return { ...w, agents, start, until };
}

test("a detached run can be paused, read while it goes on, and resumed under the same id", async () => {
  const w = detached("return [await agent('a'), await agent('b')];", ({ until }) => until("go"));
  expect((await w.start()).stdout).toBe("r");
  await w.until({ counts: { running: 1 } });
  await w.ok(["workflow", "pause", "r"]);
  w.agents.release("go");
  await w.until({ status: "paused", counts: { done: 1, queued: 1 } });
  expect((await w.ok(["workflow", "report", "r", "a1"])).stdout).toBe("re: a");
  expect((await w.run("return 1", "--resume", "r")).error.message).toContain("still paused");
  expect((await w.cli(["workflow", "prune", "r"])).stderr).toContain("stop it first");
  expect(w.agents.take()).toEqual(["a"]);

  await w.ok(["workflow", "resume", "r"]);
  expect((await w.ok(["workflow", "logs", "r", "--follow"])).stdout).toMatch(/Paused.*Going on.*Status: completed$/s);
  expect((await w.ok(["workflow", "report", "r"])).stdout).toMatch(/^# test\n.*## Result.*### 2\. agent 2: done/s);
  expect((await w.json(["workflow", "prune"])).runIds).toEqual([]);
  expect((await w.json(["workflow", "prune", "--older-than", "1ms"])).runIds).toEqual(["r"]);
  expect(existsSync(w.runDir("r"))).toBe(false);
});

test("one call can be restarted or stopped, and stop ends the run and its agents", async () => {
  const w = detached("return pipeline(['a', 'b'], (word) => agent(word, { label: word }));", ({ until }) =>
    until("never"),
  );
  await w.start("--concurrency", "2");
  await eventually(() => expect(w.agents.launches()).toHaveLength(2));
  await w.ok(["workflow", "restart-agent", "r", "a"]);
  await eventually(() => expect(w.agents.launches()).toHaveLength(3));
  await w.ok(["workflow", "stop-agent", "r", "b"]);
  await w.until({ calls: [{ status: "running", attempts: 2 }, { status: "error" }], failedCount: 1 });
  expect((await w.json(["workflow", "stop", "r"])).status).toBe("aborted");
  expect(w.agents.launches().filter(({ pid }) => isAlive(pid))).toEqual([]);
  expect((await w.cli(["workflow", "pause", "r"])).stderr).toContain("is not live: it is aborted");
});

test("restarting a finished call redoes what came after it, and nothing beside it", async () => {
  const w = detached(
    "await pipeline(['a', 'b'], (word) => agent(word, { label: word }), (_, word) => agent(word + 2)); return agent('end');",
  );
  await w.start();
  await w.until({ status: "completed" });
  w.agents.take();
  await w.until({ status: "completed" }, (await w.json(["workflow", "restart-agent", "r", "a"])).runId);
  expect(w.agents.take()).toEqual(["a", "a2", "end"]);
});

test("--detach reports a script that cannot be loaded", async () => {
  const { exitCode, stderr } = await detached("const = 1").cli(["workflow", "run", "flow.js", "--detach"]);
  expect([exitCode, stderr]).toEqual([1, expect.stringContaining("flow.js:2:7")]);
});

test("approve parks the run until it is answered, or its time is up, and a resume does not ask again", async () => {
  const w = detached(`return [await approve("Ship?"), await approve("Where?", { choices: ["Staging", "Live"] }),
    await approve("Sure?", { default: false, timeoutMs: 10 }), await approve("Really?", { timeoutMs: 10 }).catch(({ code }) => code)];`);
  await w.start();
  await w.until({ status: "parked", calls: [{ question: { text: "Ship?" } }] });
  await w.ok(["workflow", "approve", "r"]);
  await w.until({ counts: { done: 1, waiting: 1 } });
  expect((await w.cli(["workflow", "approve", "r", "--answer", "stagin"])).stderr).toContain('Did you mean "Staging"');
  await w.ok(["workflow", "approve", "r", "a2", "--answer", "live"]);
  const { result } = await w.until({ status: "completed" });
  expect(result).toEqual([true, "Live", false, "timeout"]);
  expect((await w.json(["workflow", "resume", "r"])).result).toEqual(result);
});

test("in a terminal, approve is asked there", async () => {
  const w = detached('return "answer: " + await approve("Ship?");');
  const terminal = w.exec("script", ["-qec", `'${process.execPath}' '${CLI}' workflow run flow.js`, "/dev/null"], {
    stdio: "pipe",
  });
  let shown = "";
  terminal.stdout.on("data", (text) => {
    shown += text;
  });
  await eventually(() => expect(shown).toContain("yes / no? "));
  terminal.stdin.write("no\n");
  expect((await terminal).stdout).toContain("answer: false");
});

test("an engine whose folders were deleted under it still ends when it is told to", async () => {
  const w = world({ "flow.js": `${META}return approve("Go on?");` });
  const running = w.cli(["workflow", "run", "flow.js", "--run-id", "r"]);
  await eventually(async () => expect((await w.json(["workflow", "questions", "r"])).questions).toHaveLength(1));
  await w.exec("rm", ["-r", w.home]);
  running.kill("SIGTERM");
  expect((await running).exitCode).toBeGreaterThan(0);
});
