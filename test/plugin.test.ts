import { cpSync, mkdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { statusIs } from "./rigs/held-run.js";
import { connect } from "./rigs/mcp-client.js";
import { programTest, programWorld } from "./rigs/programs.js";
import { standIn } from "./rigs/stand-in.js";
import { CLI, META, ROOT, world } from "./rigs/world.js";

const PLUGIN = "plugins/agent-compose";
const SKILL = readFileSync(join(ROOT, PLUGIN, "skills/agent-compose/SKILL.md"), "utf8");

/** What a clone has of the plugin, with nothing built or installed. */
function clone({ base }) {
  const dir = join(base, "clone");
  for (const path of [".agents", ".claude-plugin", "plugins", "package.json"])
    cpSync(join(ROOT, path), join(dir, path), { recursive: true });
  return dir;
}

function putOnPath({ base, env }) {
  mkdirSync(join(base, "bin"));
  symlinkSync(CLI, join(base, "bin/agent-compose"));
  env.PATH = `${base}/bin:${env.PATH}`;
}

/** Makes the clone a repository whose build takes no package, and only points at the built command line. */
async function asRepository(w, dir, prepare = "") {
  const own = { name: "agent-compose", version: "1.0.0" };
  const scripts = { prepare: `${prepare}mkdir dist && ln -s ${CLI} dist/cli.js` };
  writeFileSync(join(dir, "package.json"), JSON.stringify({ ...own, scripts }));
  writeFileSync(join(dir, "package-lock.json"), JSON.stringify({ ...own, lockfileVersion: 3, packages: { "": own } }));
  const commit = "git init -qb main && git add -A && git -c user.name=t -c user.email=t@example.invalid commit -qm x";
  await w.exec("sh", ["-c", commit], { cwd: dir });
  // Hosts take only an address of a server.
  const address = "https://git.test/agent-compose.git";
  w.write({
    "../user/.gitconfig": `[url "${dir}"]\ninsteadOf = ${address}\n`,
    "../user/.npmrc": "offline=true\nupdate-notifier=false\n",
  });
  return address;
}

/** The scripted model makes this tool call once, to rehearse flow.js. */
async function hostWorld(toolCall) {
  const w = await programWorld(
    ({ toolOutputs }) =>
      toolOutputs.length > 0
        ? "Done."
        : { ...toolCall, input: { cwd: w.dir, workflowPath: "flow.js", adapter: "simulate", openTui: false } },
    { CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: "1" },
  );
  w.write({ "flow.js": `${META}return agent("a");` });
  // Whatever the program tried to fetch from elsewhere would show here.
  const outward = [];
  Object.assign(w.env, { HTTPS_PROXY: w.model.origin, NO_PROXY: "127.0.0.1" });
  w.model.server.on("connect", ({ url }, socket) => outward.push(url) && socket.destroy());
  const must = async (program, ...args) => {
    const { exitCode, stdout, stderr } = await w.offline(program, args);
    expect(exitCode, stdout + stderr).toBe(0);
  };
  const expectRun = async () => {
    const { toolOutput, body } = w.model.requests.at(-1);
    expect(toolOutput).toMatch(/run_[\w-]{36}/);
    await statusIs(w, /run_[\w-]{36}/.exec(toolOutput)[0], { status: "completed", mock: true });
    expect(JSON.stringify(body)).toContain("agent-compose:agent-compose"); // The skill.
    expect(outward).toEqual([]);
  };
  return { ...w, must, expectRun };
}

programTest("codex")("codex installs the plugin from a git address, and calls a tool of it", async () => {
  const w = await hostWorld({ tool: "workflow_run", namespace: "mcp__agent_compose" });
  w.write({
    "../user/.codex/config.toml": `
      model = "scripted"
      model_provider = "local"
      model_providers.local = { name = "local", base_url = "${w.model.url}", env_key = "OPENAI_API_KEY", wire_api = "responses" }
      chatgpt_base_url = "${w.model.origin}"
      mcp_optional_startup_grace_ms = 60000
      check_for_update_on_startup = false
      analytics.enabled = false
      features = { apps = false, remote_plugin = false, plugin_sharing = false, tool_suggest = false }`,
  });
  // Codex's switch for fetching its catalogue turns plugins off too. It does not fetch without this lock file.
  mkdirSync(join(w.env.HOME, ".codex/.tmp/plugins.sync.lock"), { recursive: true });
  await w.must("codex", "plugin", "marketplace", "add", await asRepository(w, clone(w)));
  await w.must("codex", "plugin", "add", "agent-compose@agent-compose");
  await w.must(
    "codex",
    "exec",
    "--skip-git-repo-check",
    "--dangerously-bypass-approvals-and-sandbox",
    "Rehearse flow.js.",
  );
  await w.expectRun();
});

programTest("claude")("Claude Code installs the plugin from a git address, and calls a tool of it", async () => {
  const tool = "mcp__plugin_agent-compose_agent-compose__workflow_run";
  const w = await hostWorld({ tool });
  const dir = clone(w);
  for (const path of [dir, join(dir, PLUGIN)]) await w.must("claude", "plugin", "validate", path);
  await w.must("claude", "plugin", "marketplace", "add", await asRepository(w, dir));
  await w.must("claude", "plugin", "install", "agent-compose@agent-compose");
  await w.must("claude", "--print", "Rehearse flow.js.", "--allowedTools", tool);
  await w.expectRun();
});

test("the launcher says how to install agent-compose, and never takes its own folder for the project", async () => {
  const w = world();
  const launch = { args: ["launch.mjs"], cwd: join(clone(w), PLUGIN) };
  const { client } = await connect(w, { ...launch, env: { PATH: w.dir } });
  const [{ name }] = (await client.listTools()).tools;
  expect((await client.callTool({ name })).content[0].text).toContain("npm install && npm link");
  putOnPath(w);
  await expect((await connect(w, launch)).run()).rejects.toThrow("pass cwd");
});

test("the launcher stands in during a long install, and then hands over", async () => {
  const w = world();
  const dir = clone(w);
  await asRepository(w, dir, `until [ -f ${w.base}/go ]; do sleep 0.1; done; `);
  const { client } = await connect(w, { args: ["launch.mjs"], cwd: join(dir, PLUGIN) });
  const [{ name }] = (await client.listTools()).tools;
  w.write({ "../go": "" });
  expect((await client.callTool({ name })).content[0].text).toContain("It is installed");
  expect((await client.callTool({ name: "workflow_list", arguments: { cwd: w.dir } })).isError).toBeFalsy();
});

test("every example in the skill runs, and every tool that it names exists", async () => {
  const w = world();
  putOnPath(w);
  const agents = standIn(w, ({ prompt }) => (prompt.startsWith("List the files") ? ["a.js", "b.js"] : undefined));
  const blocks = [...SKILL.matchAll(/^```(\w*)\n(.*?)^```/gms)];
  expect(new Set(blocks.map(([, language]) => language))).toEqual(new Set(["js", "sh"]));
  for (const [, language, code] of blocks) {
    const file = /^\/\/ (\S+)/.exec(code)?.[1];
    if (language === "js") w.write({ [file]: code });
    const command = language === "js" ? `agent-compose workflow run ${file} --mock --fail-fast` : code;
    const { exitCode, stderr } = await w.exec("sh", ["-ec", command]);
    expect(exitCode, command + stderr).toBe(0);
    expect(stderr).not.toContain("warn");
  }
  expect(agents.launches()).toHaveLength(5); // The resume paid for none.
  const { tools } = await (await connect(w)).client.listTools();
  expect(tools.map(({ name }) => name)).toEqual(expect.arrayContaining(SKILL.match(/\bworkflow_\w+/g)));
});

test("validate:plugin passes, and finds a stale version, a missing file and a local path", async () => {
  const w = world();
  const validate = (...args) => w.exec(process.execPath, [join(ROOT, "scripts/validate-plugin.mjs"), ...args]);
  expect(await validate()).toMatchObject({ exitCode: 0, stderr: "" });
  const dir = clone(w);
  const spoil = (file, from, to) =>
    writeFileSync(join(dir, PLUGIN, file), readFileSync(join(dir, PLUGIN, file), "utf8").replace(from, to));
  spoil(".codex-plugin/plugin.json", /"version": "/, "$&9");
  spoil(".mcp.json", "launch.mjs", "/home/someone/launch.mjs");
  const { exitCode, stderr } = await validate(dir);
  expect([exitCode, ...stderr.split("\n")]).toEqual([
    1,
    expect.stringContaining("plugin.json: version"),
    expect.stringContaining(".mcp.json: mcpServers.agent-compose.args.0"),
    expect.stringMatching(/\.mcp\.json:\d+: a local path/),
  ]);
});
