import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { modelServer } from "./rigs/model-server.js";
import { deployed, main } from "./rigs/scheduled.js";
import { standIn } from "./rigs/stand-in.js";
import { META } from "./rigs/world.js";

const TRY = "const attempt = (call) => { try { return call() } catch (error) { return error.message } };\n";
function resultOf({ status, error, result_json }) {
  expect(status, error).toBe("succeeded");
  return JSON.parse(result_json);
}

test("shell, exec, state and z behave as existing scripts expect", async () => {
  const w = await deployed({
    a: main(`${TRY}
      const { z, state } = scheduler;
      state.set("count", (state.get("count") ?? 0) + 1);
      if (payload) return state.get("count");
      state.set("gone", 1); state.set("gone", undefined);
      return {
        gone: state.get("gone") === undefined,
        failed: scheduler.shell("echo $A; echo e >&2; mkdir d; exit 3", { env: { A: "a b" } }),
        literal: scheduler.exec({ command: "printf", args: ["%s", "$HOME;世界"], cwd: "d", max_output_bytes: 10 }),
        late: attempt(() => scheduler.shell("sleep 600", { timeoutMs: 50 })),
        secret: scheduler.shell("echo $MY_TOKEN; ls", { sandboxEnv: { MY_TOKEN: "hunter2hunter2" } }).stdout,
        refused: [
          attempt(() => scheduler.shell("true", { guestImage: "x" })),
          attempt(() => scheduler.sandbox.listSandboxes({})),
          attempt(() => scheduler.agent("hi", { timeout: 5 })),
          attempt(() => scheduler.event.publish("a b", {})),
          attempt(() => scheduler.log(" ")),
          attempt(() => z.object({ n: z.array(z.number()) }).parse({ n: [1, "2"] })),
        ],
      };`),
  });
  const result = resultOf(await w.invoke("a"));
  expect(result).toMatchObject({
    gone: true,
    failed: { stdout: "a b\n", stderr: "e\n", exitCode: 3, success: false },
    literal: { stdout: "$HOME;世", stdoutTruncated: true, sandboxId: result.failed.sandboxId },
    late: expect.stringContaining("within 50 ms"),
    secret: expect.not.stringMatching(/hunter2|\nd\n/),
    refused: [
      /guestImage is not supported/,
      /listSandboxes\(\) is not supported/,
      /timeout must be a duration/,
      /topic/,
      /blank/,
      /\/n\/1 must be a number/,
    ].map((one) => expect.stringMatching(one)),
  });
  expect(readFileSync(result.failed.artifacts.stdout, "utf8")).toBe("a b\n");
  await w.killDaemon();
  expect(resultOf(await w.invoke("a", "--payload", "1"))).toBe(2);
});

test("agent, llm and workflow are answered, and --mock answers them all without a provider", async () => {
  const model = await modelServer(() => "unused");
  const w = await deployed({}, { "flows/double.js": `${META}await agent("in a workflow"); return args * 2;` });
  const agents = standIn(w, ({ prompt }) => (prompt.includes("count") ? { n: 3 } : "blue"));
  const { CODEX_BIN, STAND_IN_DIR } = w.env;
  Object.assign(w.env, { OPENAI_API_KEY: "dummy", OPENAI_BASE_URL: model.url, LLM_MODEL: "scripted" });
  await w.up({
    a: {
      env: { CODEX_BIN, STAND_IN_DIR },
      ...main(
        `const outputSchema = scheduler.z.object({ n: scheduler.z.number() });
        return [scheduler.agent("a colour"), scheduler.agent("count", { outputSchema }), scheduler.workflow("./flows/double.js", { args: 21 }), scheduler.llm("hi")];`,
        { sandbox_policy: "sticky" },
      ),
    },
  });
  const mocked = resultOf(await w.invoke("a", "--mock"));
  expect(mocked).toMatchObject([
    { agent: "mock" },
    { json: { n: expect.any(Number) } },
    { result: 42 },
    { model: "mock" },
  ]);
  expect([agents.take(), model.requests]).toEqual([[], []]);

  expect(resultOf(await w.invoke("a"))).toMatchObject([
    { text: "blue", json: null, success: true, agent: "codex" },
    { json: { n: 3 } },
    { status: "completed", result: 42, agentCount: 1 },
    { text: "unused" },
  ]);
  expect(agents.take()).toEqual(["a colour", expect.stringMatching(/a colour.*blue.*count/s), "in a workflow"]);
  expect(model.requests[0].headers.authorization).toBe("Bearer dummy");
});

test("a payload comes from a file or from standard input, and both schemas are enforced", async () => {
  const schema = (name) => ({ type: "object", required: [name] });
  const w = await deployed(
    {
      a: {
        input_schema: { provider: "file", path: "in.json" },
        output_schema: schema("out"),
        ...main("return payload.in"),
      },
    },
    {
      "in.json": JSON.stringify(schema("in")),
      "payload.json": '\ufeff{"in":\r\n{"out": "é"}}\r\n',
      "broken.json": "{",
    },
  );
  expect(resultOf(await w.invoke("a", "--payload", "@payload.json"))).toEqual({ out: "é" });
  const piped = (input) => w.cli(["scheduler", "invoke", "a", "--payload", "-"], { input });
  expect((await piped('\ufeff{"in": {"out": 1}}')).stdout).toContain('Result: {"out":1}');
  expect(await piped('{"in": {}}')).toMatchObject({ exitCode: 1, stderr: expect.stringMatching(/output_schema.*out/) });
  expect(await piped("{}")).toMatchObject({ exitCode: 2, stderr: expect.stringMatching(/input_schema.*in/) });
  expect(await piped(Buffer.from('"é"', "latin1"))).toMatchObject({
    exitCode: 2,
    stderr: expect.stringContaining("not UTF-8"),
  });
  for (const file of ["broken.json", "absent.json"])
    expect(await w.cli(["scheduler", "invoke", "a", "--payload", `@${file}`])).toMatchObject({
      exitCode: 2,
      stderr: expect.stringContaining(file),
    });
  expect(await w.jobs()).toHaveLength(3);
});

test("a script registers triggers with its arguments in any of the known orders", async () => {
  const script = `
    const f = (event) => event?.payload;
    scheduler.schedule("@daily", f, "c1"); scheduler.cron("c2", "@daily", f, { timezone: "UTC" });
    scheduler.interval("i1", f, 1e7); scheduler.interval("i2", 1e7, f); setInterval(f, 1e7, "i3"); setTimeout(1e7, f, "t1");
    scheduler.on("topic", "e1", f); scheduler.addEventListener("topic", f);
    clearTimeout(setTimeout(f, 5));`;
  const w = await deployed({ a: { scheduler: { script } } });
  const { triggers } = await w.json(["scheduler", "ls"]);
  expect(triggers.map(({ trigger_id, kind }) => `${trigger_id} ${kind}`).join()).toMatch(
    /^c1 cron,c2 cron,i1 interval,i2 interval,i3 interval,t1 timeout,e1 event,auto-[0-9a-f]{12} event$/,
  );
  const detached = await w.json(["scheduler", "trigger", "a", "e1", "-d", "--payload", '{"n": 1}']);
  await w.jobsAre(["succeeded"]);
  const { run } = await w.json(detached.inspect_command.split(" ").slice(1));
  expect(resultOf(run)).toMatchObject({ n: 1, body: { n: 1 } });
  expect((await w.invoke("a")).error).toContain("several triggers and no main()");
});
