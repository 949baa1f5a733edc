import { existsSync } from "node:fs";
import { join } from "node:path";
import { test as anyTest, expect } from "vitest";
import { held, MANY, statusIs } from "./rigs/held-run.js";
import { deployed } from "./rigs/scheduled.js";
import { standIn } from "./rigs/stand-in.js";
import { hasTmux, terminal } from "./rigs/terminal.js";
import { META, world } from "./rigs/world.js";

const test = anyTest.skipIf(!hasTmux);
const RUN = ["workflow", "run", "flow.js", "--run-id", "r", "--concurrency", "3"];
const cellsIn = (line) => [...line].length + (line.match(/[\p{Script=Han}\p{Emoji_Presentation}]/gu)?.length ?? 0);

test("the keys steer a run, the destructive ones ask first, and q leaves it going", async () => {
  const w = world({
    "flow.js": `${META}phase("Look"); await pipeline(["a", "b"], (word) => agent(word, { label: word, effort: "low" }));
      phase("Ship"); return approve("Where to?", { choices: ["Staging", "Live"] });`,
  });
  const agents = standIn(w, held);
  // With CI set, ink by itself would draw nothing until it exits.
  const t = terminal(w, [...RUN, "--watch"], { env: { CI: "true" } });
  await t.shows(/›● a +codex:low +pending +1 /, / ● b .*pending +1 /, "0/2 calls", /ago +tool +look at a/, "Idle for");

  t.press("x");
  await t.shows("Stop a1 a?");
  t.press("n");
  await t.shows("Nothing was changed");
  t.press("r", "y");
  await t.shows("attempt 2");
  t.press("Down", "x", "y");
  await t.shows("›✗ b", "Error: stopped by the user");
  t.press("p");
  await t.shows("paused with 1 failure", "p resume");
  agents.release("a");
  await t.shows(/✓ a +codex:low +100 /, "›✗ b");
  t.press("p");
  await t.shows("Waiting for you (a): Where to?", "p pause");
  t.press("s", "y");
  await t.shows("Saved ");
  expect(existsSync(join(w.dir, ".codex-workflows/workflows/test.workflow.js"))).toBe(true);
  t.press("q");
  await t.shows(/^before\nr goes on.*\nexit 0/);

  const again = terminal(w, ["workflow", "watch"]);
  await again.shows("›? Ship approve 1");
  again.press("a", "Right");
  await again.shows("‹ Live ›");
  again.press("Enter");
  await again.shows("completed with 1 failure", "Result: Live", "Report: agent-compose workflow report r");

  agents.take();
  again.press("p");
  await again.shows("Resume as a new run?", "1 call would be reused. 1 call would run first");
  again.press("y");
  await again.shows("›● b", "↺ a", "Not reused: it failed in the earlier run");
  again.press("X", "y");
  await again.shows("aborted");
  expect(agents.take()).not.toContain("a");
});

test("columns line up with Chinese and emoji at any size, escapes are dropped, and NO_COLOR is kept", async () => {
  const labels = ["plain", "审查代码".repeat(12), "🚀 launch 🎉", "\u001b[31mred\u001b]0;title\u0007\nnext"];
  const w = world({
    "flow.js": `${META}phase("检查阶段"); return pipeline(${JSON.stringify(labels)}, (label) => agent(label + "\\n行".repeat(40), { label }));`,
  });
  await w.ok([...RUN, "--mock"]);
  const t = terminal(w, ["workflow", "watch", "r"], { env: { NO_COLOR: "1" } });
  for (const [columns, rows] of [
    [80, 24],
    [140, 40],
    [60, 16],
  ]) {
    t.tmux("resize-window", "-x", `${columns}`, "-y", `${rows}`);
    const screen = await t.shows(
      new RegExp(`^(?=.{${columns}}\n)(.*\n){${rows - 1}}q close`),
      "🚀 launch 🎉",
      "red next",
    );
    const calls = screen.split("\n").filter((line) => /✓ .* \d+s$/.test(line));
    expect(calls.map(cellsIn)).toEqual(labels.map(() => columns));
  }
  expect(t.screen("-e")).not.toContain("\u001b");
  t.press("jjj");
  await t.shows(/ 4-6 of \d+ ─/);
  t.tmux("resize-window", "-x", "30", "-y", "8");
  await t.shows("50x12");

  const coloured = terminal(w, ["workflow", "watch", "r"]);
  await coloured.shows("completed");
  expect(coloured.screen("-e")).toContain("\u001b[32m");
});

test("2,000 calls scroll in a window, and --watch ends with the run's result", async () => {
  const w = world({ "flow.js": MANY });
  await terminal(w, [...RUN, "--mock", "--watch"]).shows(/^before\n2000\nRun: r completed/, "exit 0");
  const t = terminal(w, ["workflow", "watch", "r"]);
  await t.shows("2000/2000 calls", "1992-2000 of 2000", "›✓ item 2000");
  t.press("Home", "NPage", "Enter");
  await t.shows("3-19 of 2000", "›✓ item 11 ");
});

test("scheduler invoke --watch steers a run in a sandbox", async () => {
  const files = { "flow.js": `${META}return approve("Ship?");` };
  const w = await deployed({ a: { scheduler: { workflow: { file: "flow.js" } } } }, files);
  const t = terminal(w, ["scheduler", "invoke", "a", "--watch"]);
  await t.shows("p/a", "Waiting for you (a): Ship?");
  t.press("a");
  await t.shows("‹ yes ›");
  t.press("Enter");
  await t.shows("Status: succeeded", "exit 0");

  const left = terminal(w, ["scheduler", "invoke", "a", "--watch"]);
  await left.shows("Waiting for you");
  left.press("q");
  await left.shows(/^before\n/, "goes on. To see it", "exit 0");
  await w.jobsAre(["succeeded", "running"]);
});

anyTest("with no terminal, --watch and watch say so and print lines", async () => {
  const w = world({ "flow.js": `${META}return agent("a");` });
  expect((await w.cli(["workflow", "watch"])).stderr).toContain("there is no run yet");
  expect((await w.ok([...RUN, "--mock", "--watch"])).stderr).toMatch(/needs a terminal.*completed/s);
  await statusIs(w, "r", { status: "completed" });
  expect((await w.ok(["workflow", "watch"])).stdout).toContain("Status: completed");
});
