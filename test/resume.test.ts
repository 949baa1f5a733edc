import { appendFileSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { standIn } from "./rigs/stand-in.js";
import { CLI, eventually, META, world } from "./rigs/world.js";

const WIDE = ["--concurrency", "8"];
const resume = (w, earlier, body, ...flags) => w.run(body, "--resume", earlier.runId, ...WIDE, ...flags);

test("a two-stage pipeline with a shared counter, resumed with the delays reversed, launches nothing", async () => {
  const w = world();
  const agents = standIn(w, ({ prompt, sleep }) => sleep(prompt === "a" ? 500 : 0));
  const body =
    "let n = 0; return pipeline(['a', 'b', 'c'], (item) => agent(item), (said) => agent(said + ' #' + n++));";
  const first = await w.run(body, ...WIDE);
  expect(agents.take()).toHaveLength(6);
  agents.behave(({ prompt, sleep }) => sleep(prompt === "a" ? 0 : 500));
  expect((await resume(w, first, body)).result).toEqual(first.result);
  expect(agents.take()).toEqual([]);
});

test("editing a comment, a label or a phase launches nothing", async () => {
  const w = world();
  const agents = standIn(w);
  const first = await w.run("phase('One'); return agent('x', { label: 'old' });");
  const second = await resume(w, first, "// new\nphase('Two'); return agent('x', { label: 'new' });");
  expect(second.agents).toMatchObject([{ status: "cached", label: "new", phase: "Two" }]);
  expect(agents.take()).toEqual(["x"]);
});

test("of 40 items, only one that is edited or inserted is launched", async () => {
  const w = world();
  const agents = standIn(w);
  const items = Array.from({ length: 40 }, (_, n) => `item ${n}`);
  const body = (list) => `return pipeline(${JSON.stringify(list)}, (item) => agent(item));`;
  const first = await w.run(body(items), ...WIDE);
  expect(agents.take()).toHaveLength(40);
  for (const [list, launched, reasons] of [
    [items.with(7, "edited"), ["edited"], ["prompt changed"]],
    [items.toReversed(), [], []],
    [["inserted", ...items], ["inserted"], ["new"]],
  ]) {
    const next = await resume(w, first, body(list));
    expect(next.result).toEqual(list.map((item) => `re: ${item}`));
    expect(agents.take()).toEqual(launched);
    expect(next.agents.flatMap(({ reason }) => reason ?? [])).toEqual(reasons);
  }
});

test("2 failed calls of 100 are counted and shown, and the resume launches those 2", async () => {
  const w = world();
  const agents = standIn(w, ({ prompt, attempt, fail }) =>
    /^[17]3$/.test(prompt) && attempt === 1 ? fail("boom") : undefined,
  );
  const first = await w.run("return pipeline([...Array(100).keys()], (n) => agent(String(n)));", ...WIDE);
  expect(first).toMatchObject({ status: "completed", failedCount: 2 });
  expect((await w.ok(["workflow", "status", first.runId])).stdout).toContain("completed with 2 failures");
  expect((await w.ok(["workflow", "runs"])).stdout).toContain("completed with 2 failures");
  agents.take();
  const second = await w.json(["workflow", "resume", first.runId]);
  expect(agents.take().sort()).toEqual(["13", "73"]);
  expect(second).toMatchObject({ failedCount: 0, cachedCount: 98 });
  expect(second.agents[13].reason).toBe("failed before");
});

test("three identical calls in a vote are three launches and three results, and none on resume", async () => {
  const w = world();
  const agents = standIn(w, ({ number }) => `vote ${number}`);
  const body = "return parallel([1, 2, 3].map(() => () => agent('vote')));";
  const first = await w.run(body, ...WIDE);
  expect(new Set(first.result).size).toBe(3);
  expect((await resume(w, first, body)).result).toEqual(first.result);
  expect(agents.take()).toHaveLength(3);
});

test("what follows an edited call that wrote runs again, also after a kill between the two", async () => {
  const w = world();
  const agents = standIn(w, async ({ prompt, useTool }) => void (prompt.startsWith("fix") && (await useTool("write"))));
  const body = (fix) => `await agent('${fix}', { permissions: 'full' }); return agent('run the tests');`;
  const first = await w.run(body("fix"));
  agents.take();
  const second = await resume(w, first, body("fix better"));
  expect(agents.take()).toEqual(["fix better", "run the tests"]);
  expect(second.agents[1].reason).toBe("follows a call that wrote");
  await resume(w, first, body("fix anew"), "--reuse-all");
  expect(agents.take()).toEqual(["fix anew"]);
  w.write({ "flow.js": META + body("fix at last") });

  agents.behave(({ prompt, useTool, until }) =>
    prompt.startsWith("fix") ? useTool("write").then(() => "fixed") : until("go"),
  );
  const killed = w.cli(["workflow", "run", "flow.js", "--resume", first.runId, "--run-id", "killed"]);
  await eventually(() => expect(agents.launches().at(-1).prompt).toBe("run the tests"));
  killed.kill("SIGKILL");
  await killed;
  agents.take();
  agents.release("go");
  await w.ok(["workflow", "resume", "killed"]);
  expect(agents.take()).toEqual(["run the tests"]);
});

test("a sibling of a call that wrote is not after it, but what is past their join is", async () => {
  const w = world();
  const agents = standIn(w, ({ useTool }) => useTool("write").then(() => "ok"));
  const body = (fix) =>
    `await parallel([() => agent('${fix}'), async () => [await agent('a'), await agent('b')]]); return agent('after');`;
  const first = await w.run(body("fix"), "--permissions", "full");
  agents.take();
  await resume(w, first, body("fix again"), "--permissions", "full");
  expect(agents.take()).toEqual(["fix again", "after"]);
});

test("a failure that the script overcame replays with no launch", async () => {
  const w = world();
  const agents = standIn(w, ({ attempt, fail }) => (attempt === 1 ? fail("boom") : "fine"));
  const body = "for (let n = 1; ; n++) try { return [n, await agent('flaky')]; } catch {}";
  const first = await w.run(body);
  expect(agents.take()).toHaveLength(2);
  expect((await resume(w, await resume(w, first, body), body)).result).toEqual([2, "fine"]);
  expect(agents.take()).toEqual([]);
});

test("calls inserted before a loop of identical calls leave it its old answers, in their old order", async () => {
  const w = world();
  const agents = standIn(w, ({ number }) => `answer ${number}`);
  const loop = "const got = []; for (let n = 0; n < 3; n++) got.push(await agent('next')); return got;";
  const first = await w.run(loop);
  agents.take();
  expect((await resume(w, first, `await agent('x'); await agent('y'); ${loop}`)).result).toEqual([
    "answer 1",
    "answer 2",
    "answer 3",
  ]);
  expect(agents.take()).toEqual(["x", "y"]);
});

test("resume needs only the id: it keeps the args and options, and the stored script if the file is gone", async () => {
  const w = world();
  const agents = standIn(w);
  const first = await w.run("return [await agent(args), await agent('b')];", "--args", '"a"', "--permissions", "full");
  agents.take();
  w.write({ "flow.js": `${META}return [await agent(args), await agent('c'), await agent('d')];` });
  const plan = await w.json(["workflow", "resume", first.runId, "--dry-run"]);
  expect(plan.calls).toMatchObject([
    { reused: true },
    { key: "root/agent:1", reused: false, reason: "prompt changed" },
  ]);
  expect(agents.take()).toEqual([]);
  expect((await w.json(["workflow", "runs"])).runs).toHaveLength(1);

  await w.exec("rm", ["flow.js"]);
  const again = await w.json(["workflow", "resume", first.runId.slice(4, 12), "--rerun", "root/agent:1"], {
    cwd: w.base,
  });
  expect(again).toMatchObject({ result: ["re: a", "re: b"], agents: [{ status: "cached" }, { reason: "forced" }] });
  expect(agents.launches().at(-1).cwd).toBe(w.dir);
  expect(agents.take()).toEqual(["b"]);
});

test("a torn last line resumes cleanly; a damaged one and an unknown run are errors that launch nothing", async () => {
  const w = world();
  const agents = standIn(w);
  const body = "return agent('x');";
  const first = await w.run(body);
  const journal = join(w.runDir(first.runId), "journal.jsonl");
  const lines = readFileSync(journal, "utf8").split("\n").slice(0, -2);
  writeFileSync(journal, `${lines.join("\n")}\n`);
  appendFileSync(journal, '{"n":9,"type":"run_en');
  const second = await resume(w, first, body);
  expect(second).toMatchObject({ status: "completed", cachedCount: 1 });
  await w.ok(["workflow", "prune", second.runId]);

  for (const damaged of [lines.with(2, "{oops"), lines.toSpliced(2, 1)]) {
    writeFileSync(journal, `${damaged.join("\n")}\n`);
    expect((await resume(w, first, body)).error.message).toContain("journal.jsonl is damaged at line 3");
  }
  expect((await resume(w, { runId: "absent" }, body)).error.message).toContain("there is no run absent");
  expect(agents.take()).toEqual(["x"]);
});

test.skipIf(process.getuid() !== 0)("a full disk fails the run by name, and what was recorded is reused", async () => {
  const w = world({ "flow.js": `${META}for (let n = 0; n < 30; n++) await agent('call ' + n); return 'done';` });
  standIn(w, ({ prompt }) => prompt.padEnd(20_000, "."));
  const script = `mkdir -p "$AGENT_COMPOSE_HOME" && mount -t tmpfs -o size=512k none "$AGENT_COMPOSE_HOME"
    "$@" run flow.js --run-id full --json; mount -o remount,size=64m "$AGENT_COMPOSE_HOME"; echo ---; "$@" resume full --json`;
  const { stdout } = await w.exec("unshare", ["--mount", "sh", "-c", script, "sh", process.execPath, CLI, "workflow"]);
  const [full, resumed] = stdout.split("---").map((text) => JSON.parse(text));
  expect(full).toMatchObject({
    status: "failed",
    error: { message: expect.stringContaining("disk that holds the run is full") },
  });
  expect(resumed).toMatchObject({ result: "done", failedCount: 0 });
  expect(resumed.cachedCount).toBeGreaterThan(0);
});
