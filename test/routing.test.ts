import { chmodSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { PROGRAMS_BIN, programTest, programWorld } from "./rigs/programs.js";
import { standIn } from "./rigs/stand-in.js";
import { world } from "./rigs/world.js";

/** Each reply is the model and the effort that the program was given. */
function routed(env = {}) {
  const w = world({}, env);
  const agents = standIn(
    w,
    ({ argv }) =>
      argv
        .join(" ")
        .match(/(?<=--model=|model_reasoning_effort=")[^" ]+/g)
        ?.reverse()
        .join(" ") ?? "none",
  );
  return { ...w, agents };
}
const catalogue = (...slugs) => ({
  CODEX_WORKFLOWS_MODEL_CATALOG: JSON.stringify({ models: slugs.map((slug) => ({ slug })) }),
});

test("phase:agent beats agent, which beats phase, --model and the workflow's own, in that order", async () => {
  const w = routed();
  const body = `const ask = (label, phase) => agent(label + phase, { label, phase, model: "own", effort: "low" });
    return Promise.all([ask("a", "One"), ask("a", "Two"), ask("b", "One"), ask("b", "Two"), ask("a", "Three")]);`;
  expect((await w.run(body)).result).toEqual(Array(5).fill("own low"));

  const map = ["--model-map", '{"One": "phase", "Three": "phase", "a": "agent"}', "--model-map", "One:a=both"];
  const { result, runId } = await w.run(body, ...map, "--model-map", "Twoo=x", "--model", "all", "--reasoning", "HIGH");

  expect(result).toEqual(["both high", "agent high", "phase high", "all high", "agent high"]);
  expect((await w.ok(["workflow", "logs", runId])).stdout).toMatch(/"Twoo" matched no phase.*"Two"/);
});

test("--model-alias runs a script written for Claude on Codex, and --prompt-suffix ends every prompt", async () => {
  const w = routed(catalogue("gpt-5.4"));
  const body = 'return agent("Review it.", { model: "opus" })';
  expect((await w.run(body)).error).toMatchObject({ code: "unknown-model" });

  const { result } = await w.run(body, "--model-alias", "opus=gpt-5.4", "--prompt-suffix", "Be brief.");

  expect(result).toBe("gpt-5.4");
  expect(w.agents.take()).toEqual(["Review it.\n\nBe brief."]);
});

test("a wrong name stops the run before its first call, but not on an endpoint of one's own", async () => {
  const w = routed(catalogue("gpt-5.4", "gpt-5.4-mini"));
  expect((await w.run('return agent("a")', "--model", "5.4-mini")).error.message).toContain('mean "gpt-5.4-mini"?');
  const given = ['await agent("first"); return agent("last", { label: "last" })', "--model-map", "last=qwen3"];
  expect((await w.run(...given)).error.message).toContain('no model "qwen3"');
  expect(w.agents.take()).toEqual([]);

  w.env.OPENAI_BASE_URL = "http://model.invalid/v1";
  expect((await w.run(...given)).result).toBe("qwen3");
});

test.each([
  ["--model-map", "nothing", "NAME=MODEL"],
  ["--model-map", "{oops", "the map of models"],
  ["--reasoning", "huge", "xhigh"],
  ["--provider", "cluade", 'Did you mean "claude"'],
])("%s %s is refused", async (flag, value, said) => {
  const w = world({ "flow.js": 'export const meta = { name: "a", description: "b" };' });
  const { exitCode, stderr } = await w.cli(["workflow", "run", "flow.js", flag, value]);
  expect([exitCode, stderr]).toEqual([2, expect.stringContaining(said)]);
});

programTest("codex")("Codex's own list refuses 6-luna and suggests gpt-6-luna", async () => {
  const w = await programWorld(() => "Paid for.");
  // No endpoint may show, or no name is checked. So the wrapper sets it, and asks for the list that is built in.
  const flags = `-c 'openai_base_url="${w.model.url}"' -c analytics.enabled=false -c check_for_update_on_startup=false --disable plugins`;
  w.write({ codex: `#!/bin/sh\nexec ${PROGRAMS_BIN}/codex ${flags} "$@" --bundled\n` });
  chmodSync(join(w.dir, "codex"), 0o755);
  Object.assign(w.env, { CODEX_BIN: join(w.dir, "codex"), OPENAI_BASE_URL: "" });

  const { error } = await w.run('return agent("hello")', "--model", "6-luna");

  expect(error).toMatchObject({
    code: "unknown-model",
    message: expect.stringContaining('Did you mean "gpt-6-luna"?'),
  });
  expect(w.model.requests).toEqual([]);
});

programTest("codex")("a system prompt too long for an argument reaches Codex's model", async () => {
  const w = await programWorld(({ body }) => String(JSON.stringify(body).split("潮").length - 1));
  w.write({ "../home/agents/system-prompts/system-prompt.txt": "潮".repeat(50_000) });

  const run = await w.run('return agent("hello")', "--model", "scripted");

  expect(run.result).toBe("50000");
  expect(w.model.requests[0].prompt).toBe("hello");
});
