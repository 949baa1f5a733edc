import { chmodSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { standIn } from "./rigs/stand-in.js";
import { META, world } from "./rigs/world.js";

/** Puts a program on the PATH that notes what it was given, and prints what it is told to. */
function recital(name, { lines = [], stderr = "", exitCode = 0 }) {
  const w = world({
    [`bin/${name}`]: `#!/bin/sh\necho "$@" >> argv\ncat > stdin\ncat stdout\ncat stderr >&2\nexit ${exitCode}\n`,
    stdout: lines.map((line) => `${JSON.stringify(line)}\n`).join(""),
    stderr,
  });
  chmodSync(join(w.dir, "bin", name), 0o755);
  w.env.PATH = `${w.dir}/bin:${w.env.PATH}`;
  const read = (file) => readFileSync(join(w.dir, file), "utf8");
  const events = async (runId, type) =>
    (await w.json(["workflow", "logs", runId])).events.filter((one) => one.type === type);
  return { ...w, read, events };
}
const AT_EACH_LEVEL = `const replies = [];
  for (const permissions of ["read-only", "workspace-write", "full"])
    replies.push(await agent("/help me", { permissions, model: "m", effort: "high", schema: { type: "object" } }));
  return replies;`;
const says = (text) => ({ type: "assistant", message: { role: "assistant", content: [{ type: "text", text }] } });

test("Cursor's documented output gives the last message, the tools and the session", async () => {
  const tool_call = { readToolCall: { args: { path: "README.md" } } };
  const lines = [
    { type: "system", subtype: "init" },
    says("I will look."),
    { type: "tool_call", subtype: "started", tool_call },
    { type: "tool_call", subtype: "completed", tool_call },
    says('{"a": 1}'),
    { type: "result", subtype: "success", is_error: false, result: 'I will look.{"a": 1}', duration_ms: 5 },
  ];
  const w = recital("agent", { lines: lines.map((line) => ({ ...line, session_id: "c6b6" })) });

  const { result, runId } = await w.run(AT_EACH_LEVEL, "--provider", "cursor-agent");

  expect(result).toEqual(Array(3).fill({ a: 1 }));
  const start = "-p --output-format stream-json --trust";
  expect(w.read("argv")).toBe(`${start} --mode ask --model m\n${start} --model m\n${start} --force --model m\n`);
  expect(w.read("stdin")).toMatch(/^<instructions>.*\/help me.*JSON Schema/s);
  const ended = await w.events(runId, "call_ended");
  expect(ended.map(({ result }) => [result.details.sessionId, result.effect.kind === "wrote"])).toEqual([
    ["c6b6", false],
    ["c6b6", true],
    ["c6b6", true],
  ]);
  expect(await w.events(runId, "log")).toMatchObject([
    { message: "cursor has no setting for effort, so it is ignored" },
  ]);
});

test("Antigravity's documented output gives the answer, and the levels that it cannot keep are refused", async () => {
  const lines = [
    { event: "init" },
    { event: "step_update" },
    { event: "result", result: { status: "SUCCESS", response: '{"a": 1}' } },
  ];
  const w = recital("agy", { lines });

  const { result, runId } = await w.run(
    AT_EACH_LEVEL.replace("} }));", "} }).catch(({ message }) => message));"),
    "--provider",
    "antigravity",
  );
  expect(result).toEqual([
    expect.stringMatching(/cannot be held to read-only.*--permissions full/),
    expect.stringMatching(/cannot be held to workspace-write.*--permissions full/),
    { a: 1 },
  ]);
  expect(w.read("argv").match(/--sandbox|--dangerously\S+/g)).toEqual(["--dangerously-skip-permissions"]);
  expect(await w.events(runId, "log")).toMatchObject([{ message: expect.stringContaining("no setting for effort") }]);
});

const failure = (error) => ({ lines: [{ event: "result", result: { status: "ERROR", error } }] });
test.each([
  ["cursor", "auth", { stderr: "Error: Authentication required. Please run 'agent login' first.", exitCode: 1 }],
  ["cursor", "crash", { stderr: "Segmentation fault", exitCode: 139 }],
  ["cursor", "cut-off", { lines: [says("Half of")] }],
  ["antigravity", "unknown-model", failure("unknown model m")],
  ["antigravity", "cut-off", {}],
  ["antigravity", "crash", { lines: [{ event: "result", result: { status: "SUCCESS", response: "" } }] }],
])("%s's failure is told to be %s", async (provider, code, output) => {
  const w = recital({ cursor: "agent", antigravity: "agy" }[provider], output);
  const { status, error } = await w.run(
    'return agent("hello")',
    "--provider",
    provider,
    "--backoff-ms",
    "1",
    "--permissions",
    "full",
  );
  expect([status, error.code]).toEqual(["failed", code]);
});

test("a program that ends with no result has its standard error shown", async () => {
  const w = recital("agent", { stderr: "the licence has run out" });
  const { error } = await w.run('return agent("hello")', "--provider", "cursor", "--backoff-ms", "1");
  expect(error.message).toContain("the licence has run out");
});

test("the compose file adjusts a provider, names aliases and adds programs, which one workflow mixes", async () => {
  const w = world({
    "flow.js": `${META}const ask = (provider, more) => agent("-n hello", { provider, ...more }).catch(({ message }) => message);
      return [await ask("codex"), await ask("quick"), await ask("quicker", { model: "own" }), await ask("loud"),
        await ask("echo", { model: "m" }), await ask("broken")];`,
    "tide/SKILL.md": "---\nname: tide\ndescription: Reads tide tables\n---\n",
  });
  standIn(w, ({ argv }) => argv.filter((arg) => /^(--profile|--model|model_reasoning|exec)/.test(arg)).join(" "));
  const providers = {
    codex: { command: w.env.CODEX_BIN, args: ["--profile=work"], defaultModel: "usual" },
    quick: { provider: "codex", model: "small", effort: "low" },
    quicker: { provider: "quick", effort: "medium" },
    loud: { command: "tr", args: ["a-z", "A-Z"] },
    echo: { command: "echo", modelFlag: "--with", promptMode: "arg" },
    broken: { command: "sh", args: ["-c", "echo half; echo no luck: rate limit, invalid API key >&2; exit 3"] },
  };
  const agent = {
    driver: { local: {} },
    env: { STAND_IN_DIR: w.env.STAND_IN_DIR },
    skills: [{ name: "tide", provider: "file", path: "./tide" }],
    scheduler: { workflow: "flow.js" },
  };
  delete w.env.CODEX_BIN;
  w.write({ "agent-compose.yml": JSON.stringify({ providers, agents: { a: agent } }) });
  await w.ok(["up"]);

  const { result, runId } = JSON.parse((await w.json(["scheduler", "invoke", "a"])).result_json);

  expect(result).toEqual([
    "--profile=work exec --model=usual",
    '--profile=work exec model_reasoning_effort="low" --model=small',
    '--profile=work exec model_reasoning_effort="medium" --model=own',
    expect.stringMatching(/\n-N HELLO$/),
    expect.stringMatching(/^--with m <instructions>.*-n hello$/s),
    expect.stringContaining("broken exited with code 3: no luck"),
  ]);
  const { stdout } = await w.ok(["workflow", "logs", runId]);
  expect(stdout).toContain("loud has no read-only mode, so it counts as having written");
  expect(stdout).toMatch(/loud is not told of the skills.*without tide/);
});

test("config names each provider, network and login that leads nowhere", async () => {
  const w = world({
    "agent-compose.yml": `providers:
  ping: { provider: pong }
  pong: { provider: ping }
  empty: { args: [x] }
agents:
  a:
    provider: gemnii
    network: { allow: ["https://example.com/"] }
    credentials: { passthrough: [mock] }`,
  });
  const { exitCode, stderr } = await w.cli(["config"]);
  expect(exitCode).toBe(2);
  for (const said of [
    /:2:.*ping -> pong -> ping/,
    /:4:.*needs a command/,
    /:7:.*Did you mean "gemini"/,
    /:8:.*must be a host/,
    /:9:.*must be one of/,
  ])
    expect(stderr).toMatch(said);
});

test("a program that the script names and that is not there is warned of by up, and refused before any call", async () => {
  const providers = { absent: { command: "no-such-agent" } };
  const agents = { a: { driver: { local: {} }, scheduler: { workflow: "flow.js" } } };
  const w = world({ "agent-compose.yml": JSON.stringify({ providers, agents }) });
  const codex = standIn(w);
  const body = 'await agent("first"); return agent("second", { provider: "absent" });';

  expect((await w.run(body)).error).toMatchObject({
    code: "missing-program",
    message: expect.stringContaining("no-such-agent"),
  });
  expect(codex.launches()).toEqual([]);
  expect((await w.run(body, "--mock")).status).toBe("completed");
  expect((await w.ok(["up"])).stderr).toContain('a workflow uses absent, but this machine has no "no-such-agent"');
});

test("a login that is renewed in a sandbox reaches the user's file, and a token takes the file's place", async () => {
  const agents = { a: { driver: { local: {} }, provider: "claude", credentials: "passthrough" } };
  const w = world({ "agent-compose.yml": JSON.stringify({ agents }), "../user/.claude/.credentials.json": '"old"' });
  const inSandbox = (command) => w.cli(["run", "a", "--command", `cd ~/.claude; ${command}`]);
  expect((await w.ok(["up"])).stderr).toContain("claude setup-token");

  await inSandbox(
    `echo '"new"' > next; mv next .credentials.json; until test -L .credentials.json; do sleep 0.05; done`,
  );
  expect(readFileSync(join(w.env.HOME, ".claude/.credentials.json"), "utf8")).toBe('"new"\n');

  w.write({ ".env": "CLAUDE_CODE_OAUTH_TOKEN=made-up-token" });
  expect((await w.ok(["up"])).stderr).not.toContain(".credentials.json");
  expect((await inSandbox("ls -A")).stdout).not.toContain(".credentials.json");
});
