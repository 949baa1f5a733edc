import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { Ajv } from "ajv";
import { expect, test } from "vitest";
import { parse } from "yaml";
import { ROOT, world } from "./rigs/world.js";

test("init writes a project that runs at once, with a schema for its compose file, and overwrites nothing", async () => {
  const w = world({ "My Demo/.gitignore": "mine\n" });
  const cwd = join(w.dir, "My Demo");
  expect((await w.ok(["init", "My Demo"])).stdout).toContain("cd 'My Demo'");
  await w.ok(["up", "--driver", "local"], { cwd });
  const { stdout } = await w.ok(["scheduler", "invoke", "assistant", "--payload", '{"topic": "kites"}'], { cwd });
  expect(stdout).toMatch(/kites.*\[mock\]/s);

  const read = (...path) => readFileSync(join(...path), "utf8");
  const fits = new Ajv({ strict: false }).compile(JSON.parse(read(cwd, ".agent-compose/compose.schema.json")));
  for (const dir of [cwd, ROOT, join(ROOT, "samples/dynamic-workflow")])
    expect(fits(parse(read(dir, "agent-compose.yml"))), JSON.stringify(fits.errors)).toBe(true);
  const short = "x-a: 1\nagents: {a: {enabled: '${ON}', env: {A: 1}, skills: [./s], scheduler: {workflow: w.js}}}";
  expect(fits(parse(short))).toBe(true);
  expect(fits(parse("agents: {a: {scheduler: {triggers: [{corn: x}]}}}"))).toBe(false);

  expect(read(cwd, ".gitignore")).toBe("mine\n");
  expect(await w.cli(["init"], { cwd })).toMatchObject({ exitCode: 2, stderr: expect.stringContaining("--force") });
});

test("each pattern sample runs by its name on mock", async () => {
  const w = world();
  const cwd = join(ROOT, "samples/patterns");
  const { workflows } = await w.json(["workflow", "list"], { cwd });
  const names = workflows.filter(({ origin }) => origin === "project").map(({ name }) => name);
  expect(names).toHaveLength(7);
  for (const name of names) {
    const { status, failedCount, result } = await w.json(["workflow", "run", name, "--mock"], { cwd });
    expect([status, JSON.stringify(result)], name).toEqual(["completed", expect.stringContaining("[mock]")]);
    if (name !== "loop") expect(failedCount, name).toBe(0);
  }
});

test("a native script's run loads no other dialect", async () => {
  const w = world();
  const coverage = join(w.base, "coverage");
  w.env.NODE_V8_COVERAGE = coverage;
  await w.run('return agent("hi")', "--mock");
  const [{ result: scripts }] = readdirSync(coverage).map((name) =>
    JSON.parse(readFileSync(join(coverage, name), "utf8")),
  );
  const chunks = scripts.flatMap(({ url }) => (url.includes("/dist/") ? [new URL(`${url}.map`)] : []));
  const sources = chunks.flatMap((map) => JSON.parse(readFileSync(map, "utf8")).sources);
  const loaded = sources.flatMap((name) => /dialects\/(\w+)\/dialect\.ts/.exec(name)?.[1] ?? []);
  expect(loaded).toEqual(["native"]);
});
