import { statSync } from "node:fs";
import { expect, test } from "vitest";
import { META, processesMentioning, ROOT, world } from "./rigs/world.js";

const scripted = (script, policy = "sticky") =>
  `name: p\nagents:\n  a:\n    driver: {local: {}}\n    scheduler:\n      sandbox_policy: ${policy}\n      script: ${JSON.stringify(script)}\n`;
const invoke = (w, ...flags) => w.json(["scheduler", "invoke", "a", ...flags]);

test("the first command that needs the daemon starts it, and daemon stop ends it", async () => {
  const w = world({ "agent-compose.yml": scripted("function main() {}") });
  expect((await w.cli(["status"])).exitCode).toBe(3);
  expect((await w.ok(["up"])).stderr).toContain("isolates nothing");
  expect(statSync(w.home).mode & 0o777).toBe(0o700);
  expect((await w.json(["status"])).version).toBe((await w.ok(["version"])).stdout);
  expect((await w.cli(["daemon"])).stderr).toContain("already running");
  await w.ok(["daemon", "stop"]);
  expect((await w.cli(["status"])).exitCode).toBe(3);
});

test("with no engine, up says so and names the local driver", async () => {
  const { exitCode, stderr } = await world({ "agent-compose.yml": "agents: {a: {}}" }).cli(["up"]);
  expect(exitCode).toBe(1);
  expect(stderr).toMatch(/no Docker engine answers.*--driver local/);
});

test.each([
  ["sticky", "x\nx\n"],
  ["new", "x\n"],
])("a %s sandbox has its workspace as it should, and down leaves no process", async (policy, second) => {
  const script = 'function main() { return scheduler.shell("echo x >> f; cat f; sleep 600 >/dev/null 2>&1 &").stdout }';
  const w = world({ "agent-compose.yml": scripted(script, policy) });
  await w.ok(["up"]);
  await invoke(w);
  expect(JSON.parse((await invoke(w)).result_json)).toBe(second);
  expect((await w.json(["ps"])).sandboxes).toHaveLength(policy === "sticky" ? 1 : 0);
  expect(processesMentioning(`${w.home}/sandboxes`).length > 0).toBe(policy === "sticky");
  await w.ok(["down"]);
  expect(processesMentioning(`${w.home}/sandboxes`)).toEqual([]);
});

test("a script that throws fails its job at its own line, and its log is kept", async () => {
  const script = 'function main(payload) {\n  scheduler.log("got " + payload.n);\n  throw new Error("no");\n}';
  const w = world({ "agent-compose.yml": scripted(script) });
  await w.ok(["up"]);
  expect(await invoke(w, "--payload", '{"n": 7}')).toMatchObject({
    status: "failed",
    error: expect.stringMatching(/:3:\d+: no/),
  });
  expect((await w.ok(["scheduler", "logs"])).stdout).toMatch(/scheduler.log .* got 7\n.* ERROR scheduler.run.failed/);
  expect((await w.json(["scheduler", "runs", "--status", "failed"])).runs).toHaveLength(1);
  expect((await w.cli(["scheduler", "invoke", "a", "--payload", "{"])).stderr).toContain("--payload is not valid JSON");
});

test("--mock overrides the script, and a real run never reuses a mock's result", async () => {
  const w = world({
    "flow.js": `${META}return agent("hi", { provider: "codex" });`,
    "agent-compose.yml": "name: p\nagents: {a: {env: {CODEX_BIN: /absent}, scheduler: {workflow: flow.js}}}",
  });
  await w.ok(["up", "--driver", "local"]);
  const mocked = await invoke(w, "--mock");
  expect(mocked).toMatchObject({ status: "succeeded", mock: true, result_json: expect.stringContaining("[mock]") });
  const real = await invoke(w, "--payload", JSON.stringify({ resumeRunId: mocked.runs[0].run_id }));
  expect(real).toMatchObject({
    status: "failed",
    error: expect.stringContaining("was not found"),
    runs: [{ cached_count: 0 }],
  });
});

test("npm start runs and resumes the investigation on mock", async () => {
  const { exitCode, stdout } = await world().exec(process.execPath, [`${ROOT}/scripts/start.mjs`, "--built"]);
  expect(stdout).toMatch(/mock provider.*--driver local.*The resume reused all \d+ calls/s);
  expect(exitCode).toBe(0);
});
