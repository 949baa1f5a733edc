import { cpSync, readdirSync } from "node:fs";
import { join } from "node:path";
import Sqlite from "better-sqlite3";
import { expect, onTestFinished, test } from "vitest";
import { ROOT, world } from "./rigs/world.js";

const HOMES = join(ROOT, "test/fixtures/homes");

function recorded(name) {
  const w = world();
  cpSync(join(HOMES, name), w.base, { recursive: true });
  return w;
}

test.each(readdirSync(HOMES))("the home %s opens whole, and its runs resume with nothing repeated", async (name) => {
  const w = recorded(name);
  onTestFinished(() => w.cli(["down"]));
  const { runs: jobs } = await w.json(["scheduler", "runs"]);
  expect(jobs.map(({ agent_name, status }) => `${agent_name} ${status}`)).toEqual([
    "counter succeeded",
    "flow succeeded",
  ]);
  expect((await w.ok(["scheduler", "logs"])).stdout).toContain("counted 1");
  expect((await w.ok(["scheduler", "ls"])).stdout).toContain("0 3 29 2 *");
  expect((await w.json(["scheduler", "invoke", "counter"])).result_json).toBe("2");

  const payload = JSON.stringify({ resumeRunId: jobs[1].runs[0].run_id });
  const resumed = await w.json(["scheduler", "invoke", "flow", "--payload", payload]);
  expect(resumed.runs).toMatchObject([{ agent_count: 2, cached_count: 2, failed_count: 1 }]);
  expect(JSON.parse(resumed.result_json).result).toEqual(JSON.parse(jobs[1].result_json).result);

  for (const runId of ["first", "second"]) {
    const run = await w.json(["workflow", "run", "flow.js", "--mock", "--allow-shell", "--resume", runId]);
    expect(run.result).toMatchObject({ args: "on the host", length: 23_893 });
    expect([...run.agents, ...run.steps].map(({ status }) => status)).toEqual(["cached", "cached", "cached"]);
  }
});

test.each(readdirSync(HOMES).filter((name) => name !== "1"))(
  "the snapshots, changes, state and stopped sandbox of the home %s are whole",
  async (name) => {
    const w = world();
    await w.exec("tar", ["-xzf", join(HOMES, name, "code.tar.gz"), "-C", w.base], { reject: true });
    await w.ok(["down"]);
    await w.ok(["up"]);
    for (const runId of ["in-a-sandbox", "on-the-host"])
      expect((await w.ok(["workflow", "diff", runId])).stdout).toMatch(/^\+edited$.*^\+changed$/ms);
    const { files } = await w.json(["files", "in-a-sandbox", "--all"]);
    expect(files.map(({ path }) => path)).toEqual(["a.txt", "agent-compose.yml", "b.txt", "change.js"]);

    const again = ["workflow", "run", "change.js", "--allow-shell", "--resume"];
    for (const run of [
      await w.json([...again, "in-a-sandbox", "--agent", "changer"]),
      await w.json([...again, "on-the-host"]),
    ]) {
      expect(run.result).toMatchObject({ count: 1, diff: expect.stringContaining("+changed") });
      expect(run.steps.filter(({ status }) => status !== "cached")).toEqual([]);
    }
    expect(JSON.parse((await w.json(["scheduler", "invoke", "changer"])).result_json).result.count).toBe(2);
  },
);

test("a database or a journal of a later version is refused by name", async () => {
  const w = recorded("1");
  const database = new Sqlite(join(w.home, "state.db"));
  database.pragma("user_version = 99");
  database.close();
  expect((await w.cli(["scheduler", "runs"])).stderr).toContain("format version 99, which needs a newer");
  await w.exec("sed", ["-i", '1s/"version":1/"version":99/', join(w.runDir("first"), "journal.jsonl")]);
  expect((await w.cli(["workflow", "resume", "first"])).stderr).toContain("format version 99, which needs a newer");
});
