import { existsSync, mkdirSync, readFileSync, rmSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { parse } from "yaml";
import { COMMIT, shellOf } from "./rigs/code.js";
import { giteaServer } from "./rigs/forge.js";
import { hasGitea, startNtfy, toolPath } from "./rigs/servers.mjs";
import { standIn } from "./rigs/stand-in.js";
import { CLI, eventually, ROOT, world } from "./rigs/world.js";

const blocksOf = (page, language) =>
  [...readFileSync(join(ROOT, "docs", page), "utf8").matchAll(/^```(\w+)\n(.*?)^```/gms)]
    .filter((block) => block[1] === language)
    .map((block) => block[2]);

const gitea = giteaServer();

/** It finds one bug, and mends it when told to. */
function reviewer({ prompt, fs }) {
  const bug = { file: "sum.js", line: 1, severity: "high", summary: "sum() subtracts", evidence: "a - b" };
  if (prompt.startsWith("Fix the problem")) {
    fs.writeFileSync("sum.js", "export const sum = (a, b) => a + b;\n");
    return { summary: "Make sum() add", caveats: [], question: "", answers: [] };
  }
  if (prompt.startsWith("Review a fix")) return { approved: true, summary: "It adds now." };
  if (prompt.includes("Your part:")) return { findings: /part: (logic|the file)/.test(prompt) ? [bug] : [] };
  if (prompt.includes("For each of them")) return { plans: [] };
  if (prompt.includes("one paragraph")) return { summary: "Mend sum()." };
  return { verdict: "confirmed", severity: "high", confidence: 1, reason: "traced" };
}

/** A repository with a bug, and the command on the PATH. */
function project() {
  const w = world({
    "sum.js": "export const sum = (a, b) => a - b;\n",
    "package.json": '{"scripts": {"test": "grep -F + sum.js"}}',
    ".gitignore": ".env\n",
  });
  mkdirSync(join(w.base, "bin"));
  symlinkSync(CLI, join(w.base, "bin/agent-compose"));
  w.env.PATH = `${join(w.base, "bin")}:${w.env.PATH}`;
  const type = async (commands, exitCode = 0) => {
    const done = await w.exec("bash", ["-ec", commands]);
    expect(done.exitCode, `${commands}\n${done.stderr}`).toBe(exitCode);
    return done.stdout;
  };
  shellOf(w)(COMMIT);
  return { ...w, type, agents: standIn(w, reviewer) };
}

test.skipIf(!hasGitea)("the tutorial's commands lead from a review to a pull request", async () => {
  const [w, repo, ntfy] = [project(), await gitea.repository(), await startNtfy()];
  onTestFinished(ntfy.remove);
  shellOf(w)(`git push -q ${repo.login} main`);
  const [rehearse, review, resume, deploy, fix, approve, report, ...rest] = blocksOf("tutorial.md", "sh");
  expect(rest).toEqual([]);
  const told = (text) => eventually(async () => expect(JSON.stringify(await ntfy.messages())).toContain(text));

  expect(await w.type(rehearse)).toContain("the findings are made up");
  expect(await w.type(review)).toContain("sum() subtracts");
  w.agents.take();
  await w.type(resume);
  expect(w.agents.take()).toEqual([]);

  const { CODEX_BIN, STAND_IN_DIR } = w.env;
  w.write({
    ".env": `REPOSITORY_URL=${repo.url}\nFORGE_TOKEN=${gitea.token}\nNOTIFY_URL=${ntfy.url}\n`,
    "agent-compose.yml": `${blocksOf("tutorial.md", "yaml")[0]}variables: ${JSON.stringify({ CODEX_BIN, STAND_IN_DIR })}`,
  });
  await w.type(deploy.replace(/^agent-compose up/m, "$& --driver local"));
  await told("sum.js:1");

  await w.type(fix);
  await told("workflow approve");
  expect(await repo.api("GET", "/pulls")).toEqual([]);
  expect(await w.type(approve)).toContain("+export const sum = (a, b) => a + b;");
  const printed = await w.type(report);
  const [pull] = await repo.api("GET", "/pulls");
  expect(pull).toMatchObject({ draft: true, title: "WIP: sum() subtracts" });
  expect(printed).toContain(pull.html_url);
  await w.type("agent-compose down");
});

test.skipIf(!existsSync(toolPath("actionlint")))(
  "actionlint accepts the GitHub Actions file, whose second job pays nothing",
  async () => {
    const [file] = blocksOf("ci.md", "yaml");
    const w = project();
    expect(await w.exec(toolPath("actionlint"), ["-"], { input: file })).toMatchObject({ exitCode: 0, stdout: "" });

    const steps = Object.fromEntries(parse(file).jobs.review.steps.map(({ name, run }) => [name, run]));
    Object.assign(w.env, { KEY: "made-up", RUNNER_TEMP: w.base, GITHUB_STEP_SUMMARY: join(w.base, "summary") });
    for (const [run, paid] of [
      ["ci-1-1", 3],
      ["ci-2-1", 0],
    ]) {
      w.env.RUN = run;
      await w.type(steps["Decrypt the memory"]);
      await w.type(steps.Review, 1);
      await w.type(steps["Encrypt the memory"]);
      expect(readFileSync(join(w.base, "home.gpg"), "latin1")).not.toContain("journal.jsonl");
      if (paid) rmSync(w.home, { recursive: true });
      expect(w.agents.take()).toHaveLength(paid);
    }
    await w.type(steps["Write SARIF"]);
    expect(JSON.parse(readFileSync(join(w.base, "review.sarif"), "utf8")).runs[0].results).toMatchObject([
      { baselineState: "unchanged" },
    ]);
  },
);
