import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import fc from "fast-check";
import { expect, test } from "vitest";
import { standIn } from "./rigs/stand-in.js";
import { eventually, isAlive, META, world } from "./rigs/world.js";

test("no agent outlives an engine that is killed, nor does what it started, and the run reads as interrupted", async () => {
  const w = world({ "flow.js": `${META}return parallel([() => agent('a'), () => agent('b')]);` });
  const agents = standIn(w, async ({ fs, dir, prompt, until }) => {
    process.on("SIGTERM", () => {});
    const { spawn } = process.getBuiltinModule("node:child_process");
    fs.writeFileSync(`${dir}/${prompt}.pid`, `${spawn("sleep", ["600"], { detached: true }).pid}\n`);
    await until("never");
  });
  const engine = w.cli(["workflow", "run", "flow.js", "--run-id", "r", "--concurrency", "2"]);
  const tools = await eventually(() =>
    ["a", "b"].map((name) => /\d+(?=\n)/.exec(readFileSync(join(agents.dir, `${name}.pid`), "utf8"))[0]),
  );
  const pids = [...tools, ...agents.launches().map(({ pid }) => pid)];
  expect(pids.filter(isAlive)).toHaveLength(4);
  engine.kill("SIGKILL");
  await eventually(() => expect(pids.filter(isAlive)).toEqual([]));
  expect(await w.json(["workflow", "status", "r"])).toMatchObject({
    status: "interrupted",
    counts: { interrupted: 2 },
  });
});

const { shape } = fc.letrec((tie) => {
  const parts = fc.array(tie("shape"), { minLength: 2, maxLength: 3 });
  const call = fc.record({ kind: fc.constant("call"), fails: fc.nat(5).map((n) => n === 0), delay: fc.nat(60) });
  const group = fc.record({ kind: fc.constantFrom("sequence", "parallel", "pipeline", "all"), parts });
  return {
    shape: fc.oneof(
      { maxDepth: 2, depthSize: "xlarge" },
      { arbitrary: call, weight: 1 },
      { arbitrary: group, weight: 5 },
    ),
  };
});

// Each prompt names its place in the shape and the length of what came before it, so none is used twice.
const INTERPRETER = `
  async function play({ kind, parts, fails, delay }, path, before) {
    if (kind === "call") return agent([path, delay, JSON.stringify(before).length, fails].join(" ")).catch(() => "failed");
    const steps = parts.map((part, n) => (input, item = "") => play(part, path + "/" + n + item, input));
    if (kind === "parallel") return parallel(steps.map((step) => () => step(before)));
    if (kind === "all") return Promise.all(steps.map((step) => step(before)));
    if (kind === "pipeline") return pipeline(["x", "y"], ...steps);
    const results = [];
    for (const step of steps) results.push(await step([before, results]));
    return results;
  }
  return play(args, "", 0);`;

function eventsOf(w, runId) {
  const file = join(w.runDir(runId), "journal.jsonl");
  return existsSync(file) ? readFileSync(file, "utf8").split("\n").slice(0, -1).map(JSON.parse) : [];
}

test("random workflows, killed at random moments, end as undisturbed ones do and repeat no finished call", async () => {
  const kills = fc.array(fc.double({ min: 0, max: 1, noNaN: true }), { minLength: 2, maxLength: 3 });
  let interruptions = 0;
  const property = fc.asyncProperty(shape, kills, async (args, moments) => {
    const w = world({ "flow.js": META + INTERPRETER });
    const agents = standIn(w, ({ prompt, sleep, fail }) =>
      prompt.endsWith("true") ? fail("boom") : sleep(Number(prompt.split(" ")[1])),
    );
    const start = ["workflow", "run", "flow.js", "--args", JSON.stringify(args), "--concurrency", "4"];
    const calm = await w.json(start);
    const length = eventsOf(w, calm.runId).length;
    agents.take();

    const finished = new Set();
    let command = start;
    for (const [number, moment] of moments.entries()) {
      const runId = `r${number}`;
      const engine = w.cli([...command, "--run-id", runId]);
      while (engine.exitCode === null && eventsOf(w, runId).length <= (moment * length) / 2 + finished.size)
        await sleep(2);
      engine.kill("SIGKILL");
      await engine;
      await eventually(() => expect(agents.launches().filter(({ pid }) => isAlive(pid))).toEqual([]));
      expect(agents.take().filter((prompt) => finished.has(prompt))).toEqual([]);
      const events = eventsOf(w, runId);
      if (events.at(-1).type !== "run_ended") interruptions++;
      for (const { type, result } of events)
        if (type === "call_ended" && result.value) finished.add(result.value.json.slice("re: ".length));
      command = ["workflow", "resume", runId];
    }
    expect((await w.json(command)).result).toEqual(calm.result);
    expect(agents.take().filter((prompt) => finished.has(prompt))).toEqual([]);
  });
  await fc.assert(property, { seed: 20_261_225, numRuns: Number(process.env.PROPERTY_RUNS ?? 5), endOnFailure: true });
  expect(interruptions).toBeGreaterThan(0);
});
