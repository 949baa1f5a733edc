import { expect, test } from "vitest";
import { standIn } from "./rigs/stand-in.js";
import { eventually, isAlive, META, world } from "./rigs/world.js";

const fanOut = (count) => `return pipeline([...Array(${count}).keys()], (n) => agent(String(n)));`;

test("a used-up quota parks the run, which starts nothing, wakes by itself and gives the script no null", async () => {
  const w = world();
  const agents = standIn(w, ({ number, fs, dir, fail }) =>
    number >= 3 && !fs.existsSync(`${dir}/reset`) ? fail("You've hit your usage limit. Try again in 4s.") : undefined,
  );
  const running = w.run(fanOut(50), "--concurrency", "4", "--run-id", "r");
  await eventually(async () => expect((await w.json(["workflow", "status", "r"])).status).toBe("parked"));
  agents.release("reset");
  const { result, failedCount } = await running;
  expect(result).toEqual(Array.from({ length: 50 }, (_, n) => `re: ${n}`));
  expect(failedCount).toBe(0);
  const types = (await w.json(["workflow", "logs", "r"])).events.map(({ type }) => type);
  expect(
    types.slice(0, types.indexOf("run_woke")).filter((type) => type === "call_started").length,
  ).toBeLessThanOrEqual(6);
});

test("calls back off together under a rate limit, and all end well in a bounded number of attempts", async () => {
  const w = world();
  const agents = standIn(w, async ({ fs, dir, fail, sleep, number }) => {
    const running = () => fs.readdirSync(dir).filter((name) => name.startsWith("busy"));
    if (running().length >= 2) await fail("unexpected status 429 Too Many Requests");
    fs.writeFileSync(`${dir}/busy${number}`, "");
    await sleep(400);
    fs.rmSync(`${dir}/busy${number}`);
  });
  const { result } = await w.run(fanOut(8), "--concurrency", "8", "--backoff-ms", "100");
  expect(result.filter(Boolean)).toHaveLength(8);
  expect(agents.take().length).toBeLessThanOrEqual(24);
});

test.each([
  ["unexpected status 401 Unauthorized", "auth"],
  ["The model `nope` does not exist", "unknown-model"],
])("%s fails the whole run at once", async (message, code) => {
  const w = world();
  const agents = standIn(w, ({ fail, data }) => fail(data), message);
  expect(await w.run(fanOut(20), "--concurrency", "1")).toMatchObject({ status: "failed", error: { code } });
  expect(agents.take()).toHaveLength(1);
});

test("a reply that breaks the schema gets three attempts and an error that names the place; fenced JSON is taken", async () => {
  const w = world();
  const agents = standIn(w, ({ prompt }) => (prompt.startsWith("bad") ? "{}" : 'Here:\n```json\n{"a": 1}\n```'));
  const { result } = await w.run(`
    const schema = { type: "object", properties: { a: { type: "number" } }, required: ["a"] };
    return [await agent("bad", { schema }).catch((error) => error.message), await agent("fenced", { schema })];`);
  expect(result).toEqual([expect.stringContaining("/a is required"), { a: 1 }]);
  expect(agents.take().map((prompt) => prompt.includes("/a is required"))).toEqual([false, true, true, false]);
});

test("a 10 MB reply, and Chinese text split across reads, arrive byte for byte", async () => {
  const w = world();
  standIn(w, async ({ prompt, sleep, say }) => {
    if (prompt === "big") return "字x\n".repeat(2 * 1024 * 1024);
    const line = Buffer.from(
      `${JSON.stringify({ type: "item.completed", item: { type: "agent_message", text: "你好🙂" } })}\n`,
    );
    for (const byte of line) await sleep(2, process.stdout.write(Uint8Array.of(byte)));
    await say({ type: "turn.completed" });
    process.exit(0);
  });
  const { result } = await w.run("return [await agent('big'), await agent('split')];");
  expect(result[0] === "字x\n".repeat(2 * 1024 * 1024)).toBe(true);
  expect(result[1]).toBe("你好🙂");
});

test("the idle limit ends a silent agent, and not one that keeps printing for longer", async () => {
  const w = world();
  // A shell, since on a busy machine Node alone can be silent for a second as it starts.
  w.write({
    codex: `#!/bin/sh
      [ "$(cat)" = silent ] && { echo $$ > silent.pid; exec sleep 600; }
      for n in $(seq 25); do echo '{"type":"turn.started"}'; sleep 0.2; done
      echo '{"type":"item.completed","item":{"type":"agent_message","text":"done"}}'; echo '{"type":"turn.completed"}'`,
  });
  await w.exec("chmod", ["+x", "codex"]);
  w.env.CODEX_BIN = `${w.dir}/codex`;
  const { result, agents } = await w.run(
    "return pipeline(['silent', 'busy'], (word) => agent(word, { idleTimeoutMs: 1000 }));",
    "--concurrency",
    "2",
  );
  expect(result).toEqual([null, "done"]);
  expect(agents[0].error.message).toContain("printed nothing for 1000 ms");
  expect(isAlive((await w.exec("cat", ["silent.pid"])).stdout)).toBe(false);
});

test("retries and timeoutMs bound a call, and a misspelt option gets a suggestion", async () => {
  const w = world();
  standIn(w, ({ prompt, attempt, fail, until }) =>
    prompt === "slow" ? until("never") : attempt < 3 ? fail("boom") : "third",
  );
  const { result, logs } = await w.run(
    "return [await agent('flaky', { retries: 2, efort: 'low' }), await agent('slow', { timeoutMs: 200 }).catch(({ code }) => code)];",
  );
  expect(result).toEqual(["third", "timeout"]);
  expect(logs).toEqual([expect.stringMatching(/"efort".*Did you mean "effort"/)]);
});

test("--fail-fast ends the run at the first failed call", async () => {
  const w = world();
  const agents = standIn(w, ({ prompt, fail }) => (prompt === "1" ? fail("boom") : undefined));
  const { status, error } = await w.run(fanOut(10), "--concurrency", "1", "--fail-fast");
  expect([status, error.message]).toEqual(["failed", expect.stringContaining("boom")]);
  expect(agents.take()).toEqual(["0", "1"]);
});

test("the budget counts real tokens across resumes, and overshoots by no more than the calls under way", async () => {
  const w = world();
  const agents = standIn(w);
  const body =
    "await pipeline([...Array(10).keys()], (n) => agent(String(n))); return [budget.total, budget.spent(), budget.remaining()];";
  const first = await w.run(body, "--token-budget", "250", "--concurrency", "2");
  expect(first).toMatchObject({ status: "failed", error: { code: "budget" }, failedCount: 0 });
  expect([3, 4]).toContain(agents.launches().length);
  expect((await w.json(["workflow", "resume", first.runId])).error.code).toBe("budget");
  expect((await w.json(["workflow", "resume", first.runId, "--token-budget", "1500"])).result).toEqual([
    1500, 1000, 500,
  ]);
  expect(agents.launches()).toHaveLength(10);
});

test("the call cap counts live calls only, so a resume goes on", async () => {
  const w = world();
  const first = await w.run(fanOut(5), "--mock", "--max-agent-calls", "3");
  expect(first.error.code).toBe("call-cap");
  expect(await w.json(["workflow", "resume", first.runId])).toMatchObject({ status: "completed", cachedCount: 3 });
});

test("a prompt or a reply past the size limit fails its call by name", async () => {
  const w = world();
  standIn(w, () => "x".repeat(2 ** 20 + 1));
  const { agents } = await w.run(
    "return pipeline(['x'.repeat(2 ** 20 + 1), 'small'], (text) => agent(text));",
    "--max-value-mb",
    "1",
  );
  expect(agents.map(({ error }) => error.message)).toEqual([
    expect.stringContaining("prompt is larger than 1 MB"),
    expect.stringContaining("reply of more than 1 MB"),
  ]);
});

test.each([
  ["an endless loop before an await", "for (;;) {}", /is a loop endless/],
  [
    "an endless loop after an await",
    "await agent('x'); await parallel([async () => { for (;;) {} }]);",
    /is a loop endless/,
  ],
  ["endless microtasks", "for (;;) await null;", /is a loop endless/],
  ["endless allocation", "const all = []; for (;;) try { all.push(new Uint8Array(1e7)); } catch {}", /32 MB of memory/],
  ["endless recursion", "const f = () => f() + 1; return parallel([f]);", /call stack/],
  ["a promise that never settles", "await new Promise(() => {});", /can never settle/],
  [
    "a duplicate key",
    "await parallel([async () => [await agent('a', { key: 'k' }), await agent('b', { key: 'k' })]]);",
    /duplicate key "k".*flow.js:2:/,
  ],
  ["a misspelt name in a branch", "return parallel([() => agnet('x')]);", /agnet is not defined.*flow.js:2:/],
  ["the clock", "if (false) Date.now();", /flow.js:2:12: Date.now\(\) would differ/],
  ["randomness by another name", "const { random } = Math; return random();", /Math.random/],
])("%s ends the run with its cause", async (_name, body, message) => {
  const w = world({ "flow.js": META + body });
  const { exitCode, stderr } = await w.cli([
    "workflow",
    "run",
    "flow.js",
    "--mock",
    "--script-slice-ms",
    "500",
    "--script-memory-mb",
    "32",
  ]);
  expect(exitCode).toBe(1);
  expect(stderr.split("\n").at(-1)).toMatch(message);
});
