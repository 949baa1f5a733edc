import { chmodSync, rmSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { programTest } from "./rigs/programs.js";
import { CODE, nights, taking } from "./rigs/reuse.js";
import { META, ROOT } from "./rigs/world.js";

const test = programTest("codex");
const CACHED = 'return agent("Review.", { cache: "30d" });';
const UNRELATED = { "lib/other.js": "22\n" };

/** Its model takes these turns, of which a text is a command, and numbers its answers. */
function reading(turns, body = CACHED, ...flags) {
  let answers = 0;
  const calls = turns.map((turn) => (typeof turn === "string" ? { command: turn } : turn));
  return nights(
    taking(calls, () => `answer ${++answers}`),
    body,
    ...flags,
  );
}

test("a resume after an unrelated edit rechecks, and its dry run says so", async () => {
  const w = await reading(["cat a.js"], 'return agent("Review.");');
  await w.night({}, "--run-id", "one");
  w.write(UNRELATED);
  expect((await w.cli(["workflow", "resume", "one", "--dry-run"])).stdout).toMatch(
    /recheck.*1 call would be rechecked/s,
  );
  const resumed = await w.night({}, "--resume", "one");
  expect(resumed).toMatchObject({ result: "answer 1", paid: 0, agents: [{ rechecked: true }] });
  expect(await w.night({ "a.js": "other\n" }, "--resume", resumed.runId)).toMatchObject({
    ...{ result: "answer 2", paid: 2 },
    reason: "rechecked: cat a.js now prints something else",
  });
});

test("a recheck is shown in progress, in status and in the saving", async () => {
  const w = await reading(["cat a.js"]);
  await w.night();
  w.write(UNRELATED);
  const { stderr } = await w.cli(["workflow", "run", "../flow.js", "--run-id", "two"]);
  expect(stderr).toMatch(/recheck .*reused .*rechecked.*saved/s);
  expect((await w.cli(["workflow", "status", "two"])).stdout).toMatch(/1 of them rechecked/);
});

test("rechecks count against no cap and no limit on calls", async () => {
  const body = 'return pipeline(["a", "b", "c"], (name) => agent(name, { cache: "30d" }));';
  const w = await reading(["cat a.js"], body);
  const { result } = await w.night();
  const limits = ["--max-cost", "0.0000001", "--max-agent-calls", "1", "--token-budget", "1", "--fail-at-cap"];
  expect(await w.night(UNRELATED, ...limits)).toMatchObject({ result, paid: 0 });
  expect(await w.night({ "a.js": "other\n" }, ...limits)).toMatchObject({ status: "failed" });
});

test("identical calls in a fan-out stay separate votes", async () => {
  const w = await reading([], 'return pipeline([1, 2, 3], () => agent("Vote.", { cache: "30d" }));');
  const { result } = await w.night();
  expect(result.toSorted()).toEqual(["answer 1", "answer 2", "answer 3"]);
  expect(await w.night(UNRELATED)).toMatchObject({ result, paid: 0 });
});

test("two runs that want the same answer at once pay once", async () => {
  const w = await reading(["cat a.js"]);
  w.write({ "../flow.js": META + CACHED });
  const runs = await Promise.all([1, 2].map(() => w.cli(["workflow", "run", "../flow.js", "--json"])));
  expect(runs.map(({ stdout }) => JSON.parse(stdout).result)).toEqual(["answer 1", "answer 1"]);
  expect(w.model.requests).toHaveLength(2);
});

test("in a checkout at another path, the recheck reads that checkout", async () => {
  const w = await nights(
    (request) => taking([{ command: `cat ${w.dir}/a.js` }], () => request.toolOutput)(request),
    CACHED,
  );
  await w.night();
  w.sh("git worktree add -q ../other");
  const there = async () => {
    const args = ["-c", `cd ../other; "${process.execPath}" "${ROOT}/dist/cli.js" workflow run ../flow.js --json`];
    return JSON.parse((await w.offline("sh", args)).stdout).agents[0];
  };
  expect(await there()).toMatchObject({ rechecked: true });
  w.write({ "../other/a.js": "other\n" });
  expect(await there()).toMatchObject({ reason: expect.stringContaining("now prints something else") });
});

test.each([
  ["a command's whole result", 'text(await tools.exec_command({ cmd: "cat a.js" }));'],
  ["a command's output", 'const r = await tools.exec_command({ cmd: "cat a.js" }); text(r.output);'],
])("a script that prints %s is rechecked", async (_what, input) => {
  const w = await reading([{ tool: "exec", input }]);
  await w.night();
  expect(w.model.requests[1].toolOutput).toContain("import { guard }");
  expect(await w.night(UNRELATED)).toMatchObject({ paid: 0 });
  expect(await w.night({ "a.js": "other\n" })).toMatchObject({
    reason: expect.stringContaining("cat a.js now prints"),
  });
});

test("a call that used an MCP tool has no trace, so any change ends its answer", async () => {
  const w = await reading([{ tool: "whisper", namespace: "mcp__oracle", input: {} }], CACHED, "--model", "scripted");
  const oracle = { command: process.execPath, args: [join(ROOT, "test/rigs/mcp-server.mjs")] };
  w.write({ "../home/agents/mcp/config.json": JSON.stringify({ mcp_servers: { oracle } }) });
  expect((await w.night()).ofType("log")[0].message).toContain("has no trace, since it used the tool whisper");
  expect(await w.night()).toMatchObject({ paid: 0, agents: [{ status: "cached" }] });
  expect(await w.night(UNRELATED)).toMatchObject({ paid: 2 });
});

test("a call that started a sub-agent has no trace", async () => {
  const spawn = { tool: "spawn_agent", namespace: "multi_agent_v1", input: { message: "Look around" } };
  const w = await nights(
    ({ prompt, toolOutputs }) => (prompt.includes("Look around") || toolOutputs.length > 0 ? "Seen." : spawn),
    CACHED,
    ...["--model", "scripted"],
  );
  expect((await w.night()).ofType("log")[0].message).toContain("has no trace, since it used the tool spawn_agent");
  expect(w.model.requests.map(({ toolOutput }) => toolOutput).join()).toContain("agent_id");
  expect(await w.night(UNRELATED)).toMatchObject({ cachedCount: 0 });
});

const BROKEN_BWRAP = `#!/bin/sh
case "$1" in --help) echo --argv0 --perms --as-pid-1 --ro-bind-fd --bind-fd; exit;; --version) echo bubblewrap 0.11.0; exit;; esac
echo "bwrap: loopback: Failed RTM_NEWADDR: Operation not permitted" >&2; exit 1
`;

test("where Codex's sandbox cannot start, the run fails, nothing is cached, and doctor has the remedy", async () => {
  const w = await reading(["cat a.js"], 'return pipeline([1], () => agent("Review.", { cache: "30d" }));');
  w.write({ "../tools/bwrap": BROKEN_BWRAP });
  chmodSync(join(w.base, "tools/bwrap"), 0o755);
  w.env.PATH = `${w.base}/tools:${w.env.PATH}`;
  const remedy = /RTM_NEWADDR.*apparmor_restrict_unprivileged_userns=0/s;
  expect(await w.night()).toMatchObject({ status: "failed", error: { message: expect.stringMatching(remedy) } });
  expect(await w.cli(["doctor", "codex"])).toMatchObject({ exitCode: 1, stdout: expect.stringMatching(remedy) });
  rmSync(join(w.base, "tools"), { recursive: true });
  expect(await w.night()).toMatchObject({ status: "completed", cachedCount: 0 });
});

const jwtOf = (claims) =>
  [{}, claims, {}].map((part) => Buffer.from(JSON.stringify(part)).toString("base64url")).join(".");
/** Each logs a program in to a subscription whose service is the scripted model, and gives its tool calls. */
const LOGINS = {
  codex({ env, write, model }) {
    const token = jwtOf({
      exp: 4e9,
      "https://api.openai.com/auth": { chatgpt_plan_type: "plus", chatgpt_account_id: "a" },
    });
    const tokens = { id_token: token, access_token: token, refresh_token: "made-up", account_id: "a" };
    write({
      "../user/.codex/auth.json": JSON.stringify({ auth_mode: "chatgpt", tokens, last_refresh: new Date() }),
      "../user/.codex/config.toml": `chatgpt_base_url = "${model.origin}"\nmodel_provider = "plan"\n[model_providers.plan]\nname = "plan"\nbase_url = "${model.url}"\nrequires_openai_auth = true\n`,
    });
    for (const name of ["OPENAI_API_KEY", "OPENAI_BASE_URL"]) delete env[name];
    return [token, [[{ command: "cat a.js" }, { command: "rg guard" }], { command: "cat long.txt" }]];
  },
  claude({ env, dir }) {
    delete env.ANTHROPIC_API_KEY;
    env.CLAUDE_CODE_OAUTH_TOKEN = "made-up-token";
    const read = (name) => ({ tool: "Read", input: { file_path: join(dir, name) } });
    return ["made-up-token", [[read("a.js"), { tool: "Grep", input: { pattern: "guard" } }], read("b.js")]];
  },
};

for (const [provider, logIn] of Object.entries(LOGINS))
  programTest(provider)(`under a subscription's login, ${provider}'s trace comes from its transcript`, async () => {
    let meanwhile = {};
    const answer = () => {
      w.write(meanwhile);
      return { json: { n: 1 } };
    };
    const body =
      'return agent("Review.", { cache: "30d", schema: { type: "object", properties: { n: { type: "number" } } } });';
    const w = await nights((request) => taking(turns, answer)(request), body, "--provider", provider);
    const [token, turns] = logIn(w);
    const first = await w.night();
    expect([first.paid, first.ofType("log")]).toEqual([3, []]);
    expect(w.model.requests[0].headers.authorization).toContain(token);
    expect(await w.night(UNRELATED)).toMatchObject({ result: { n: 1 }, paid: 0, agents: [{ rechecked: true }] });

    meanwhile = { "AGENTS.md": "Row.\n", "CLAUDE.md": "Row.\n" };
    const overtaken = await w.night({ "a.js": `${CODE["a.js"]}// more\n` });
    expect(overtaken.reason).toMatch(/a\.js.* now prints something else/);
    expect(overtaken.ofType("log")[0].message).toContain("no trace, since files changed while it ran");
    expect(await w.night()).toMatchObject({ paid: 3 });
  });

programTest("codex")("an answer keeps its trace when the program hangs up before the service does", async () => {
  const script = taking([{ command: "cat a.js" }], () => ({ text: "seen", lingers: true }));
  const w = await nights(script, 'return agent("Review.", { cache: "30d" });', "--model", "scripted");
  expect(await w.night()).toMatchObject({ result: "seen", paid: 2 });
  expect(await w.night(UNRELATED)).toMatchObject({ result: "seen", paid: 0 });
});
