import { expect, test } from "vitest";
import { standIn } from "./rigs/stand-in.js";
import { eventually, META, processesMentioning, world } from "./rigs/world.js";

const WARM_UP = 'await pipeline(Array.from({ length: 30 }), (_, __, n) => shell("echo " + n));';

test("calls after many others keep their input, output, environment, limits and start errors", async () => {
  const w = world({}, { FROM_ENGINE: "inherited" });
  const body = `${WARM_UP}
    const text = "结x".repeat(100000);
    const failure = (call) => call.then(() => "none", (error) => error.message);
    const echoed = await shell(["cat"], { stdin: text });
    const mixed = await shell("echo $FROM_ENGINE $OWN >&2; exit 3", { env: { OWN: "own" } });
    return [echoed.stdout === text, mixed.stderr, mixed.exitCode,
      await failure(shell("sleep 600", { timeoutMs: 50 })), await failure(shell(["no-such-program"]))];`;
  const { result } = await w.run(body, "--allow-shell", "--concurrency", "8");
  expect(result).toEqual([
    true,
    "inherited own\n",
    3,
    expect.stringContaining("within 50 ms"),
    expect.stringContaining("no-such-program"),
  ]);
});

test.each(["SIGKILL", "SIGTERM"])("%s to the engine leaves nothing that it started", async (signal) => {
  const w = world({ "flow.js": `${META}${WARM_UP} return shell("sleep 601 & sleep 602");` });
  const running = w.cli(["workflow", "run", "flow.js", "--allow-shell", "--concurrency", "8"]);
  await eventually(() => expect(processesMentioning(w.home).join()).toMatch(/(^|,)sleep 602 /));
  running.kill(signal);
  await running;
  await eventually(() => expect(processesMentioning(w.home)).toEqual([]));
});

test("a call far back in the line can be stopped, and the rest start in order", async () => {
  const w = world({
    "flow.js": `${META}return pipeline(Array.from({ length: 24 }, (_, n) => "p" + n), (p) => agent(p));`,
  });
  const agents = standIn(w, ({ until }) => until("go"));
  const running = w.json(["workflow", "run", "flow.js", "--run-id", "r", "--concurrency", "1"]);
  await eventually(() => expect(agents.launches()).toHaveLength(1));
  await w.ok(["workflow", "stop-agent", "r", "23"]);
  agents.release("go");
  const prompts = Array.from({ length: 24 }, (_, n) => `p${n}`);
  expect((await running).result).toEqual(prompts.map((prompt) => (prompt === "p22" ? null : `re: ${prompt}`)));
  expect(agents.take()).toEqual(prompts.toSpliced(22, 1));
});

test("setting out many calls is not taken for an endless loop", async () => {
  const w = world({ "flow.js": `${META}for (let n = 0; n < 5000; n++) agent("p" + n); return "set out";` });
  expect((await w.ok(["workflow", "run", "flow.js", "--mock", "--script-slice-ms", "300"])).stdout).toBe("set out");
});
