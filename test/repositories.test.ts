import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { parse } from "yaml";
import { hasChromium, openPage, serveUi } from "./rigs/browser.js";
import { COMMIT, shellOf } from "./rigs/code.js";
import { giteaServer } from "./rigs/forge.js";
import { modelServer } from "./rigs/model-server.js";
import { composeFile, withDaemon } from "./rigs/scheduled.js";
import { hasGitea } from "./rigs/servers.mjs";
import { standIn } from "./rigs/stand-in.js";
import { eventually, META, ROOT, world } from "./rigs/world.js";

const gitea = giteaServer();

test.skipIf(!hasGitea || !hasChromium)(
  "a migration is tried on two repositories and then made in twenty, one of them unreachable and one red, and the daemon dies",
  async () => {
    const sample = (name) => readFileSync(join(ROOT, "samples/migration", name), "utf8");
    const w = withDaemon(
      world(
        { "workflows/migrate.js": sample("workflows/migrate.js"), "../source/a.js": "old" },
        { FORGE_TOKEN: gitea.token },
      ),
    );
    const agents = standIn(w, ({ fs }) => fs.writeFileSync("a.js", "new"));
    const sh = (script) => shellOf(w)(script, join(w.base, "source"));
    sh(COMMIT);
    const repos = [];
    for (let number = 1; number <= 19; number++) {
      repos.push(await gitea.repository());
      sh(`${number === 19 ? "touch red; git add -A; git commit -qm red;" : ""} git push -q ${repos.at(-1).login} main`);
    }
    const file = parse(sample("agent-compose.yml"));
    const { workspace, scheduler } = file.agents.migrator;
    Object.assign(workspace, {
      setup: undefined,
      repositories: [...repos.map(({ url }) => url), "http://127.0.0.1:9/team/away"],
    });
    scheduler.triggers = undefined;
    w.write({
      "agent-compose.yml": JSON.stringify({
        ...file,
        variables: { CODEX_BIN: w.env.CODEX_BIN, STAND_IN_DIR: w.env.STAND_IN_DIR },
      }),
    });
    await w.ok(["up", "--driver", "local"]);
    const invoke = (...flags) =>
      w.invoke("migrator", "--payload", '{"task": "Renew.", "files": "*.js", "test": "! test -e red"}', ...flags);
    const questions = (count) =>
      eventually(async () => {
        await w.jobs();
        const open = (await w.json(["workflow", "questions"])).questions;
        expect(open).toHaveLength(count);
        return open;
      }, 200_000);
    const nameOf = ({ url }) => /app-\d+/.exec(url)[0];

    const trial = invoke("--repo", nameOf(repos[0]), "--repo", nameOf(repos[1]));
    for (const { runId } of await questions(2)) await w.ok(["workflow", "approve", runId]);
    expect(await trial).toMatchObject({ status: "succeeded", jobs: [{}, {}] });

    const all = invoke();
    await questions(16);
    await w.killDaemon();
    await questions(16);
    expect((await w.json(["pulls"])).pulls.filter(({ state }) => state === "waiting for approval")).toHaveLength(16);
    const { page, button, sees } = await openPage(await serveUi(w));
    await sees("16 questions of one job for each repository");
    await page.getByLabel("Select all").check();
    await page.getByRole("checkbox", { name: nameOf(repos[2]) }).uncheck();
    await button("Approve 15 selected").click();
    const [left] = await questions(1);
    expect(left.agent).toContain(nameOf(repos[2]));
    await w.ok(["workflow", "approve", left.runId, "--answer", "no"]);

    const { jobs } = await all;
    expect(jobs.filter(({ status }) => status !== "succeeded").map(({ error }) => error)).toEqual([
      expect.stringContaining("declined"),
      expect.stringContaining("fails before any change"),
      expect.stringContaining("127.0.0.1:9/team/away"),
    ]);
    expect(agents.launches()).toHaveLength(18);
    const made = await Promise.all(repos.map((repo) => repo.api("GET", "/pulls")));
    expect(made.map(({ length }) => length)).toEqual([1, 1, 0, ...Array(15).fill(1), 0]);

    await repos[0].api("PATCH", "/pulls/1", { title: "Renew" });
    await eventually(() => repos[0].api("POST", "/pulls/1/merge", { Do: "merge" }));
    await repos[1].api("PATCH", "/pulls/1", { state: "closed" });
    await repos[3].api("POST", `/statuses/${made[3][0].head.sha}`, { state: "failure", context: "ci" });
    sh(`git reset -q --hard HEAD~; echo theirs > a.js; git commit -qam theirs; git push -q ${repos[4].login} main`);
    await eventually(async () => {
      const { pulls } = await w.json(["pulls"]);
      const states = repos.map((repo) => pulls.find(({ repository }) => repository === `team/${nameOf(repo)}`)?.state);
      expect(states).toEqual([
        "merged",
        "closed",
        "closed",
        "failing",
        "conflicting",
        ...Array(13).fill("open"),
        undefined,
      ]);
    });
    expect((await w.ok(["pulls"])).stdout).toMatch(
      /1 of 18 merged \(6%\)\. All cost \$[\d.]+, which is \$[\d.]+ for each merge\.$/,
    );
    await page.getByRole("link", { name: "Projects" }).click();
    await page.getByRole("link", { name: "Pull requests of" }).click();
    await sees("1 of 18 merged");
  },
  600_000,
);

async function onFolders(names, agent, { files = {}, top = {} } = {}) {
  const w = withDaemon(world(files));
  for (const name of names) shellOf(w)(`mkdir ../${name}; cd ../${name}; echo ${name} > name; ${COMMIT}`);
  const workspace = { provider: "git", repositories: names.map((name) => `../${name}`) };
  w.write(composeFile({ a: { workspace, ...agent } }, top));
  await w.ok(["up", "--driver", "local"]);
  return w;
}

test("a trigger starts a job for each repository, and each has its own state and sticky sandbox", async () => {
  const script = `const seen = ((await state.get("seen")) ?? "") + (await shell("cat name; cat name >> log; wc -l < log")).stdout;
    await state.set("seen", seen); return seen;`;
  const scheduler = { workflow: "w.js", sandbox_policy: "sticky", triggers: [{ name: "t", timeout: "1s" }] };
  const w = await onFolders(["one", "two"], { scheduler }, { files: { "w.js": META + script } });
  await w.jobsAre(["succeeded", "succeeded"], "a", "--trigger", "t");
  const { jobs } = await w.json(["scheduler", "trigger", "a", "t"]);
  expect(jobs.map(({ result_json }) => JSON.parse(result_json).result)).toEqual([
    "one\n1\none\n2\n",
    "two\n1\ntwo\n2\n",
  ]);
  expect((await w.cli(["run", "a", "--command", "true"])).stderr).toContain("as in a@one");
  expect((await w.ok(["run", "a@two", "--command", "cat name"])).stdout).toContain("two");
});

test("the jobs of one invoke share one budget", async () => {
  const model = await modelServer(() => "ok");
  const top = { budget: { per_run: 1.5 }, prices: { m: { input: 10_000, output: 0 } } };
  const files = { ".env": `OPENAI_BASE_URL=${model.url}\nOPENAI_API_KEY=made-up-key\nLLM_MODEL=m\n` };
  const w = await onFolders(
    ["one", "two", "three"],
    { scheduler: { script: 'function main() { return scheduler.llm("Hi").text; }' } },
    { top, files },
  );
  expect((await w.invoke("a")).jobs.map(({ status }) => status).sort()).toEqual(["failed", "succeeded", "succeeded"]);
  expect(model.requests).toHaveLength(2);
});
