import fc from "fast-check";
import { expect, test } from "vitest";
import { Secrets } from "../guest/support/secrets.js";
import { modelServer } from "./rigs/model-server.js";
import { standIn } from "./rigs/stand-in.js";
import { META, world } from "./rigs/world.js";

test("however output is cut into chunks, it is masked as the whole would be", () => {
  // Few letters, so that secrets overlap and start one another.
  const word = (minLength) => fc.string({ unit: fc.constantFrom("a", "b", "密"), minLength, maxLength: 7 });
  const cases = fc
    .array(word(4), { minLength: 1, maxLength: 3 })
    .chain((values) =>
      fc.tuple(
        fc.constant(values),
        fc.array(fc.oneof(word(0), fc.constantFrom(...values))),
        fc.infiniteStream(fc.integer({ min: 1, max: 9 })),
      ),
    );
  const property = fc.property(cases, ([values, parts, sizes]) => {
    const secrets = new Secrets(values);
    const stream = secrets.stream();
    let [rest, shown] = [Buffer.from(parts.join("")), ""];
    for (const size of sizes) {
      if (rest.length === 0) break;
      shown += stream.push(rest.subarray(0, size));
      rest = rest.subarray(size);
    }
    shown += stream.end();
    expect(shown).toBe(secrets.mask(parts.join("")));
    for (const value of values) expect(shown).not.toContain(value);
  });
  fc.assert(property, { seed: 1, numRuns: 2000 });
});

// Each has a core that no kind of quoting changes.
const [TOKEN, PEM] = ['hunter2"\\tail', "first-line-hunter3\nsecond-line-hunter4"];
const LEAK = /hunter\d/;
const tell = async ({ prompt, useTool, fail, sleep }) => {
  const { MY_TOKEN, PEM } = process.env;
  for (const character of MY_TOKEN) await sleep(2, process.stderr.write(character));
  await useTool(`${"x".repeat(190)} ${MY_TOKEN}`);
  if (prompt.startsWith("fail")) await fail(`no luck with ${MY_TOKEN}`);
  return `${MY_TOKEN} ${PEM}`;
};
const FLOW = `const { stdout } = await shell("printenv MY_TOKEN PEM");
  phase(args.word);
  log({ word: args.word });
  await parallel([() => agent("fail " + args.word, { label: args.word })]);
  return [stdout, await agent("tell"), args.word];`;
const MASKED = ["[REDACTED]\n[REDACTED]\n", "[REDACTED] [REDACTED]", "[REDACTED]"];
// Git compresses what it stores, so each pack is also read through git.
const PACKS_WITH_SECRETS = `find "$@" -name '*.pack' | while read -r pack; do
  scratch=$(mktemp -d) && git init -q --bare "$scratch" && git -C "$scratch" unpack-objects -q < "$pack" || echo "unread: $pack"
  git -C "$scratch" cat-file --batch-all-objects --batch | grep -aE 'hunter[0-9]'; rm -rf "$scratch"
done`;
async function filesWithSecrets(w, ...places) {
  const files = await w.exec("grep", ["-rlE", "-D", "skip", "hunter[0-9]", ...places]);
  const packs = await w.exec("sh", ["-c", PACKS_WITH_SECRETS, "sh", ...places.filter((one) => !one.startsWith("-"))]);
  return files.stdout + packs.stdout;
}
const makeRepository = (w, more = "") =>
  w.exec("sh", [
    "-ec",
    `git init -q; git add -A; git -c user.name=t -c user.email=t@example.com commit -qm one; ${more}`,
  ]);

test("--redact-env keeps values out of the run's folder and off every screen", async () => {
  const w = world({ "flow.js": META + FLOW }, { MY_TOKEN: TOKEN, PEM });
  standIn(w, tell);
  const flags = [
    "--redact-env",
    "*_token,PEM",
    "--allow-shell",
    "--allow-failures",
    "1",
    "--args",
    JSON.stringify({ word: TOKEN }),
  ];

  const run = await w.ok(["workflow", "run", "flow.js", "--run-id", "r", ...flags]);

  expect(JSON.parse(run.stdout)).toEqual(MASKED);
  expect(run.stderr).toContain("no luck with [REDACTED]");
  expect(run.stderr).not.toMatch(LEAK);
  for (const view of ["status", "logs", "report"])
    expect((await w.ok(["workflow", view, "r"])).stdout).not.toMatch(LEAK);
  expect(await filesWithSecrets(w, w.home)).toBe("");
});

test("a compose file's secrets stay out of config, jobs' logs and runs", async () => {
  const w = world({ "flow.js": META + FLOW }, { ONE: TOKEN, TWO: PEM });
  const script = `function main() {
    const { output } = scheduler.shell('printf %s "$MY_TOKEN" | head -c 4; sleep 0.1; printf %s "$MY_TOKEN" | tail -c +5');
    scheduler.log(output); return [output, output.length];
  }`;
  standIn(w, tell);
  const env = {
    MY_TOKEN: "$" + "{ONE}",
    PEM: { value: "$" + "{TWO}", secret: true },
    STAND_IN_DIR: w.env.STAND_IN_DIR,
  };
  const agent = (scheduler) => ({ driver: { local: {} }, env, scheduler });
  const agents = { flow: agent({ workflow: { file: "flow.js" } }), script: agent({ script }) };
  const providers = { codex: { command: w.env.CODEX_BIN } };
  w.write({ "agent-compose.yml": JSON.stringify({ redact_env: ["*_TOKEN"], providers, agents }) });
  await w.ok(["up"]);

  const flow = await w.json(["scheduler", "invoke", "flow", "--payload", JSON.stringify({ word: TOKEN })]);
  const shell = await w.json(["scheduler", "invoke", "script"]);

  const { result, runId } = JSON.parse(flow.result_json);
  expect([result, shell.result_json]).toEqual([MASKED, `["[REDACTED]",${TOKEN.length}]`]);
  expect(JSON.stringify([flow, shell])).not.toMatch(LEAK);
  for (const view of [
    ["config"],
    ["config", "--json"],
    ["scheduler", "logs"],
    ["scheduler", "runs", "--json"],
    ["workflow", "logs", runId],
  ])
    expect((await w.ok(view)).stdout, view.join(" ")).not.toMatch(LEAK);
  // The database holds the deployed project.
  expect(await filesWithSecrets(w, "--exclude=state.db*", w.home)).toBe("");
});

test("--pass-env holds back other variables, and a sandbox's list of their values", async () => {
  const w = world({}, { WANTED: "yes", OTHER: "hunter2", AGENT_COMPOSE_SECRETS: '["hunter2"]', OPENAI_API_KEY: "key" });
  standIn(w, () =>
    Object.keys(process.env)
      .filter((name) => /WANTED|OTHER|SECRETS|OPENAI/.test(name))
      .sort()
      .join(),
  );
  const { result } = await w.run('return agent("hello")', "--pass-env", "WANT*,STAND_IN_DIR");
  expect(result).toBe("OPENAI_API_KEY,OPENAI_BASE_URL,WANTED");
});

test("a script decides by true values, and so does its resume after the secret has changed", async () => {
  const w = world({}, { DB_PASSWORD: "hunter2" });
  const agents = standIn(w, () => ({ hunter2: "hunter2" }));
  const body = `const [[key, value]] = Object.entries(await agent("which?", { schema: { type: "object" } }));
    const said = await shell("echo $DB_PASSWORD; exit 1", { rejectOnFailure: true }).catch(({ message }) => message.slice(-7));
    return { lengths: [key, value, args].map(({ length }) => length), isTrue: said === value, value };`;
  const first = await w.run(body, "--redact-env", "*_PASSWORD", "--allow-shell", "--args", '"hunter2"');
  expect(first.result).toEqual({ lengths: [7, 7, 7], isTrue: true, value: "[REDACTED]" });
  expect(await filesWithSecrets(w, w.home)).toBe("");
  const resumed = await w.json(["workflow", "resume", first.runId], { env: { DB_PASSWORD: "another" } });
  expect([resumed.result.lengths, agents.take().length]).toEqual([[7, 7, 7], 1]);
  expect([resumed.result.value, await filesWithSecrets(w, w.home)]).toEqual(["[REDACTED]", ""]);
});

test("an Open Dynamic Workflow run stores its args masked", async () => {
  const w = world({ "flow.js": `${META}export default args.word.length;` }, { MY_TOKEN: "hunter2" });
  expect((await w.json(["workflow", "run", "flow.js", "--arg", "word=hunter2"])).result).toBe(7);
  expect(await filesWithSecrets(w, w.home, w.dir)).toBe("");
});

test("no text of a run holds a secret or a remote's password, in its journal or in its packs", async () => {
  const w = world({ "a.txt": "a" }, { MY_TOKEN: "hunter2" });
  await makeRepository(w, "git remote add origin https://me:hunter3-password@forge.invalid/app.git");
  const agents = standIn(w, () => "done");
  const body = `const word = args, tree = await worktree();
    await tree.shell("echo b > a.txt", { label: word });
    await tree.change();
    await pipeline([word], () => agent("hi", { key: word, inputs: [word + "/**"], model: word }));
    const choice = await approve("Which?", { choices: [word, "no"], default: word, timeoutMs: 1 });
    return [choice === word, (await shell("git remote get-url origin")).stdout];`;
  const flags = ["--redact-env", "MY_TOKEN", "--allow-shell", "--args", '"hunter2"', "--model-alias", "hunter2=m"];
  const first = await w.run(body, ...flags, "--prompt-suffix", "Use hunter2.");
  expect(first.result).toEqual([true, "https://me:[REDACTED]@forge.invalid/app.git\n"]);
  // The resume finds its calls and its options by their true names, although the secret has changed.
  const resumed = await w.json(["workflow", "resume", first.runId], { env: { MY_TOKEN: "another" } });
  expect([resumed.result, agents.take().length]).toEqual([first.result, 1]);
  expect(JSON.stringify([first, resumed])).not.toMatch(LEAK);
  for (const view of ["status", "logs", "report"])
    expect((await w.ok(["workflow", view, first.runId, "--json"])).stdout, view).not.toMatch(LEAK);
  expect(await filesWithSecrets(w, w.home)).toBe("");
});

test("a file keeps a secret that was written into it, and its diff is masked, in a shell without the secret too", async () => {
  const w = world({ "a.txt": "a\n" });
  await makeRepository(w);
  w.write({ "../flow.js": `${META}await shell("printf 'caf\\\\351 %s\\\\n' $MY_TOKEN > $MY_TOKEN.log"); return 1;` });
  const flags = ["--run-id", "r", "--redact-env", "MY_TOKEN", "--allow-shell"];
  const run = await w.ok(["workflow", "run", "../flow.js", ...flags], { env: { MY_TOKEN: "hunter2" } });
  for (const text of [run.stderr, (await w.ok(["workflow", "status", "r"])).stdout])
    expect(text).toContain("Edited: [REDACTED].log");
  const diff = await w.ok(["workflow", "diff", "r"], { encoding: "latin1" });
  expect(diff.stdout).toMatch(/b\/\[REDACTED\].log.*\+café \[REDACTED\]/s);
  expect(diff.stdout + (await w.ok(["workflow", "diff", "r", "--json"])).stdout).not.toMatch(LEAK);
  expect((await w.exec("grep", ["-rlE", "hunter2", "--exclude-dir=code", w.home])).stdout).toBe("");
  // This also shows that the search looks into packs.
  expect(await filesWithSecrets(w, w.home)).toContain("hunter2");
});

const KEYS = {
  GH_TOKEN: "made-up",
  GITLAB_TOKEN: "made-up",
  DEEPSEEK_API_KEY: "made-up",
  ANTHROPIC_API_KEY: "made-up",
};
const NAMES = `Object.keys(process.env).filter((name) => process.env[name] === "made-up").sort().join()`;

test.each([
  [[], ""],
  [["--allow-env", "gh_*,DEEPSEEK_API_KEY"], "DEEPSEEK_API_KEY,GH_TOKEN"],
])("on the host, with the flags %j, agents, commands and tools get the keys %j", async (flags, names) => {
  const w = world(
    {
      ".agent-compose/tools/t.js": `export default defineTool({ id: "t", description: "d", inputSchema: {}, run: () => ${NAMES} });`,
      "names.cjs": `process.stdout.write("(" + ${NAMES} + ")")`,
      "agent-compose.yml": JSON.stringify({ providers: { own: { command: process.execPath, args: ["names.cjs"] } } }),
    },
    KEYS,
  );
  await makeRepository(w);
  standIn(
    w,
    () =>
      `(${Object.keys(process.env)
        .filter((name) => process.env[name] === "made-up")
        .sort()})`,
  );
  const { result, logs } = await w.run(
    `const command = "node names.cjs # $GITLAB_TOKEN";
    const printed = [await shell(command), await (await worktree()).shell(command)].map(({ stdout }) => stdout);
    return [await agent("a"), await agent("a", { provider: "own" }), ...printed, "(" + await tool({ definition: "t", args: {} }) + ")"];`,
    ...["--allow-shell", ...flags],
  );
  expect(result).toEqual(Array(5).fill(`(${names})`));
  expect(logs.join()).toContain("--allow-env GITLAB_TOKEN");
});

test("a program keeps the key that its own settings name", async () => {
  const w = world(
    { "../user/.codex/config.toml": 'model_provider = "d"\n[model_providers.d]\nenv_key = "DEEPSEEK_API_KEY"' },
    KEYS,
  );
  standIn(w, () =>
    Object.keys(process.env)
      .filter((name) => process.env[name] === "made-up")
      .join(),
  );
  expect((await w.run('return agent("a")')).result).toBe("DEEPSEEK_API_KEY");
});

test("a project's secret variables enter no sandbox, and its model keys reach the gateway", async () => {
  const model = await modelServer(() => "Hello.");
  const secret = (value) => ({ value, secret: true });
  const variables = {
    PLAIN: "plain",
    HIDDEN: secret("hunter2"),
    GROQ_API_KEY: "hunter3",
    OPENAI_API_KEY: secret("hunter4"),
    OPENAI_BASE_URL: model.url,
    DATABASE: "postgres://me:pass5@db.invalid/app",
  };
  // The sandbox counts for itself, since its output would be masked.
  const script = `function main() {
    return [scheduler.shell("echo $PLAIN; env | grep -c 'hunter[0-9]'; printf %s $HIDDEN | wc -c").output, scheduler.llm("hi", { model: "m" }).text];
  }`;
  const agent = (env) => ({ driver: { local: {} }, env, scheduler: { script } });
  const agents = { without: agent({}), with: agent({ HIDDEN: secret("own-one!") }) };
  const w = world({ "agent-compose.yml": JSON.stringify({ variables, agents }) });
  await w.ok(["up"]);
  const invoke = async (name) => JSON.parse((await w.json(["scheduler", "invoke", name])).result_json);
  expect([await invoke("without"), await invoke("with")]).toEqual([
    ["plain\n0\n0\n", "Hello."],
    ["plain\n0\n8\n", "Hello."],
  ]);
  expect(model.requests[0].headers.authorization).toBe("Bearer hunter4");
  expect((await w.ok(["config"])).stdout).not.toMatch(/hunter\d|pass5/);
});
