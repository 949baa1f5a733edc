import fc from "fast-check";
import { expect, test } from "vitest";
import { Secrets } from "../guest/support/secrets.js";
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
const filesWithSecrets = async (w, ...places) =>
  (await w.exec("grep", ["-rlE", "-D", "skip", "hunter[0-9]", ...places])).stdout;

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
