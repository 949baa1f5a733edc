import { chmodSync, mkdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { ADAPTERS } from "../guest/providers/registry.js";
import { ROOT, world } from "./rigs/world.js";

/** A machine with no engine, and no programs but these shell scripts. */
function machine(programs = {}, files = {}, env = {}) {
  const w = world(files, env);
  for (const [name, script] of Object.entries(programs)) {
    w.write({ [`bin/${name}`]: `#!/bin/sh\n${script}\n` });
    chmodSync(join(w.dir, "bin", name), 0o755);
  }
  w.env.PATH = join(w.dir, "bin");
  const doctor = async (...args) => {
    const { exitCode, stdout } = await w.cli(["doctor", "--json", ...args]);
    const { findings } = JSON.parse(stdout);
    for (const { status, fix, check } of findings) expect(Boolean(fix), check).toBe(status !== "ok");
    return {
      exitCode,
      ...Object.fromEntries(findings.map((one) => [one.check, `${one.status}: ${one.detail} -> ${one.fix}`])),
    };
  };
  return { ...w, doctor };
}
const like = (pattern) => expect.stringMatching(pattern);

test("what is missing but not needed is no problem, until it is asked for", async () => {
  const w = machine();
  expect(await w.doctor()).toMatchObject({
    exitCode: 0,
    node: like(/^ok/),
    sqlite: like(/^ok/),
    docker: like(/^absent/),
    "pi program": like(/^absent/),
  });
  expect(await w.doctor("claude")).toMatchObject({
    exitCode: 1,
    "claude program": like(/^problem.*npm install -g @anthropic-ai\/claude-code/),
    "claude key": like(/^problem.*set ANTHROPIC_API_KEY/),
  });
});

test("it reads versions, and names a key without showing it", async () => {
  const programs = {
    codex: "echo codex-cli 0.99.0",
    claude: "echo '10.0.0 (Claude Code)'",
    gemini: "echo no node >&2; exit 1",
  };
  const w = machine(programs, {}, { OPENAI_API_KEY: "sk-made-up", GOOGLE_GEMINI_BASE_URL: "model.invalid" });
  expect(await w.doctor("codex", "claude", "gemini")).toMatchObject({
    "codex program": like(/^warning: 0.99.0 is older.*@openai\/codex@\d/),
    "codex key": like(/^ok: OPENAI_API_KEY is set/),
    "claude program": like(/^ok: 10.0.0/),
    "gemini program": like(/^problem.*no node/),
    "gemini key": like(/^problem.*start GOOGLE_GEMINI_BASE_URL with https/),
  });
  const { stdout } = await w.cli(["doctor"]);
  expect(stdout).toMatch(/^warning +codex program +0.99.0.*\n +fix: npm install/m);
  expect(stdout).not.toContain("sk-made-up");
});

test("a project needs an engine, and a login that can reach its sandbox", async () => {
  const w = machine(
    {},
    { "agent-compose.yml": "agents: { a: { provider: codex } }", "../user/.codex/auth.json": "{}" },
  );
  expect(await w.doctor()).toMatchObject({
    exitCode: 1,
    docker: like(/^problem.*no-docker.sock/),
    "codex program": like(/^absent/),
    "codex key": like(/^problem.*credentials: passthrough/),
  });
  w.write({ ".env": "OPENAI_API_KEY=made-up\n" });
  expect((await w.doctor())["codex key"]).toMatch(/^ok/);
  w.write({ "agent-compose.yml": "agents: [" });
  expect((await w.doctor())["compose file"]).toMatch(/^problem/);
});

test("a home that others can enter, or that cannot be made, is found", async () => {
  const w = machine({}, { file: "" });
  mkdirSync(w.home);
  chmodSync(w.home, 0o755);
  expect((await w.doctor("mock")).home).toMatch(/^warning.*chmod 700/);
  w.env.AGENT_COMPOSE_HOME = join(w.dir, "file/home");
  expect((await w.doctor("mock")).home).toMatch(/^problem.*is not a folder/);
});

test("doctor, the guest image and the docs name the versions that the tests install", () => {
  const read = (name) => readFileSync(join(ROOT, name), "utf8");
  const { dependencies, devDependencies } = JSON.parse(read("test/programs/package.json"));
  const tested = Object.entries(ADAPTERS).filter(([, { testedVersion }]) => testedVersion);
  expect(tested).toHaveLength(6);
  for (const [name, { install, testedVersion }] of tested) {
    const pkg = install.split(" ").at(-1);
    expect({ ...dependencies, ...devDependencies }[pkg]).toBe(testedVersion);
    expect(read("Dockerfile")).toContain(`${pkg}@${testedVersion}`);
    expect(read("docs/providers.md")).toMatch(new RegExp(`^\\| \`${name}\` .*\\| ${testedVersion} `, "m"));
  }
});
