import { existsSync, mkdirSync, readdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, onTestFinished, test } from "vitest";
import { withDaemon } from "./rigs/scheduled.js";
import { eventually, ROOT, world } from "./rigs/world.js";

const HOMES = join(ROOT, "test/fixtures/homes");
const archiveOf = (version) => join(HOMES, version, "unfinished.tar.gz");
/** An upgrade finds a home where it was left, and these were recorded here. */
const BASE = "/tmp/agent-compose-recorded";

async function upgraded(version) {
  rmSync(BASE, { recursive: true, force: true });
  mkdirSync(BASE);
  const w = withDaemon(world({}, {}, BASE));
  await w.exec("tar", ["-xzf", archiveOf(version), "-C", BASE], { reject: true });
  onTestFinished(() => w.cli(["down"]));
  return w;
}

const resultOf = (job) => JSON.parse(job.result_json).result;

describe.each(readdirSync(HOMES).filter((version) => existsSync(archiveOf(version))))("the home %s", (version) => {
  test.each([
    ["waited in its sandbox", "waiter"],
    ["was set aside", "aside"],
  ])("a job that %s takes its answer, and repeats nothing", async (_how, agent) => {
    const w = await upgraded(version);
    await eventually(() => w.ok(["workflow", "approve", agent, "--answer", "yes"]));
    const [job] = await w.jobsAre(["succeeded"], agent);
    expect(resultOf(job)).toMatchObject({ isApproved: true, file: "planned\n" });
    expect(job.runs.at(-1)).toMatchObject({ agent_count: 1, cached_count: 1 });
  });

  test("a stopped sticky workspace has its edits and its other files", async () => {
    const w = await upgraded(version);
    const job = await w.invoke("sticky", "--payload", '{"command": "cat edited.txt mine.txt kept.txt"}');
    expect(resultOf(job)).toBe("new\nmine\nas committed\n");
  });

  test("cached answers are used, in a sandbox and on the host", async () => {
    const w = await upgraded(version);
    expect((await w.invoke("cacher")).runs).toMatchObject([{ agent_count: 1, cached_count: 1 }]);
    expect(await w.json(["workflow", "run", "cached.js"])).toMatchObject({ agentCount: 1, cachedCount: 1 });
  });

  test("dismissed findings stay dismissed, in a sandbox and on the host", async () => {
    const w = await upgraded(version);
    const reviews = [
      resultOf(await w.invoke("reviewer")),
      (await w.json(["workflow", "run", "bug-sweep", "--provider", "mock"])).result,
    ];
    for (const { dismissed } of reviews) expect(dismissed).not.toEqual([]);
  });
});
