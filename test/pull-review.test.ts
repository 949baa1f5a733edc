// The built-in pull-request-review and review(), against a real Gitea. The agent is the stand-in.

import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { parse } from "yaml";
import { COMMIT, shellOf } from "./rigs/code.js";
import { giteaServer, repositoryOf, sampleOnForge } from "./rigs/forge.js";
import { withDaemon } from "./rigs/scheduled.js";
import { hasGitea } from "./rigs/servers.mjs";
import { standIn } from "./rigs/stand-in.js";
import { eventually, META, world } from "./rigs/world.js";

const gitea = giteaServer();
const forgeTest = test.skipIf(!hasGitea);

/**
 * Each line that it is shown with `BUG` in it is a finding, which holds while the file has that line. `low`, `slight` and
 * `BREAK` in a line do what they say.
 */
function reviewer({ prompt, fs, fail, dir }) {
  const guide = fs.existsSync("AGENTS.md") ? fs.readFileSync("AGENTS.md", "utf8") : "";
  fs.appendFileSync(`${dir}/prompts`, `${JSON.stringify({ prompt, guide })}\n`);
  if (prompt.includes("List the groups of numbers")) return { duplicates: [] };
  if (prompt.includes("Earlier reviews found")) return { same: "none" };
  const claim = /claims:\n({[\s\S]*?\n})/.exec(prompt)?.[1];
  if (claim) {
    const { file, side, summary, severity } = JSON.parse(claim);
    const holds = side === "old" || fs.readFileSync(file, "utf8").includes(summary);
    const verdict = holds ? "confirmed" : "false-positive";
    return {
      verdict,
      severity,
      confidence: 1,
      reason: "Traced.",
      worthReading: !summary.includes("slight"),
      suggestion: "mended",
    };
  }
  if (prompt.includes("BREAK") && !fs.existsSync(`${dir}/mended`)) return fail("it broke");
  const file = /the change to "(.*?)"/.exec(prompt)?.[1];
  const findings = [...prompt.matchAll(/^([-+ ]) (\d+) (BUG.*)$/gm)].map(([, sign, line, summary]) => ({
    ...{ file, line: Number(line), side: sign === "-" ? "old" : "new", summary, evidence: summary },
    severity: summary.includes("low") ? "low" : "high",
  }));
  return { findings };
}

function withReviewer(w) {
  const agents = standIn(w, reviewer);
  let seen = 0;
  /** The prompts since this was last called, whole. */
  const asked = () => {
    const fresh = w.lines("stand-in/prompts").slice(seen).map(JSON.parse);
    seen += fresh.length;
    return fresh;
  };
  return { agents, asked };
}

async function reviewing(command, { files = { "a.txt": "1\n" }, args = {} } = {}) {
  const w = withDaemon(world());
  const { agents, asked } = withReviewer(w);
  const repo = await sampleOnForge(w, gitea, "pull-request-review", files);
  const file = parse(readFileSync(join(w.dir, "agent-compose.yml"), "utf8"));
  const { reviewer: own } = file.agents;
  own.scheduler = {
    workflow: { file: own.scheduler.workflow, args },
    triggers: [{ name: "t", pull_requests: { poll: "1s" } }],
  };
  w.write({
    "agent-compose.yml": JSON.stringify({
      ...file,
      variables: { CODEX_BIN: w.env.CODEX_BIN, STAND_IN_DIR: w.env.STAND_IN_DIR },
    }),
  });
  await w.ok(["up", "--driver", "local"]);
  const push = await repo.strangersPull(command);
  const statuses = [];
  /** Waits for one more job, and resolves to the status of the head. */
  async function next(status = "succeeded") {
    statuses.push(status);
    await w.jobsAre(statuses);
    return eventually(async () => {
      const [{ context, status: state, description }] = (
        await repo.api("GET", `/commits/${repo.sh("git rev-parse HEAD")}/status`)
      ).statuses;
      expect([context, state]).not.toEqual(["agent-compose/reviewer", "pending"]);
      return `${state}: ${description}`;
    });
  }
  const spots = async () =>
    (await repo.saidOnLines(1))
      .map(({ path, position, original_position }) => `${path}:${position || -original_position}`)
      .sort();
  const lastReview = async () => (await repo.reviews(1)).at(-1).body;
  return { ...w, repo, agents, asked, push, next, spots, lastReview };
}

forgeTest("a review follows its pull request's pushes, and pays only for what they change", async () => {
  const numbers = Array.from({ length: 30 }, (_, at) => `${at}\n`).join("");
  const w = await reviewing(
    `git mv old.js new.js; sed -i '/BUG gone/d' new.js; echo 1 > yarn.lock; echo 'throw 1' > pull-request-review
    mkdir -p .agent-compose/tools; echo '(' > .agent-compose/tools/broken.js
    (echo BUG one; echo BUG low; echo BUG slight; seq 20) > b.js`,
    { files: { "old.js": `${numbers}BUG gone\n` } },
  );
  expect(await w.next()).toBe("success: 2 open findings");
  expect(await w.spots()).toEqual(["b.js:1", "new.js:-31"]);
  expect(await w.lastReview()).toMatch(/2 new findings[\s\S]*yarn\.lock \(a lockfile\)/);
  expect(w.asked()[0].prompt).toMatch(/"Theirs"[\s\S]*"Their words"/);

  w.push("echo BUG two > c.js");
  expect(await w.next()).toBe("success: 3 open findings");
  expect(w.asked().map(({ prompt }) => prompt.includes("BUG two") && !prompt.includes("BUG one"))).toEqual([
    true,
    true,
  ]);

  const rebased = w.repo.push("main", "echo 1 > other");
  w.push(`git checkout -q main; git rebase -q ${rebased}`);
  expect(await w.next()).toBe("success: 3 open findings");
  expect([w.asked(), (await w.repo.reviews(1)).length]).toEqual([[], 2]);

  const mended = w.push("sed -i 's/BUG one/fine/' b.js");
  expect(await w.next()).toBe("success: 2 open findings");
  expect(await w.spots()).toEqual(["b.js:1", "c.js:1", "new.js:-31"]);
  expect((await w.repo.saidOnLines(1)).filter(({ body }) => body.startsWith(`**Fixed** in ${mended}`))).toMatchObject([
    { path: "b.js" },
  ]);
  expect((await w.repo.reviews(1)).map(({ state }) => state)).toEqual(["COMMENT", "COMMENT", "COMMENT"]);

  await eventually(() => w.repo.api("POST", "/pulls/1/merge", { Do: "merge" }));
  await eventually(async () =>
    expect((await w.ok(["usage"])).stdout).toMatch(
      /3, at a median cost of \$0\.\d*[1-9]\d*; 1 of 3 findings \(33%\) fixed/,
    ),
  );
});

forgeTest(
  "a member dismisses a finding by a word or by resolving it, and other pull requests' reviews are told",
  async () => {
    const w = await reviewing("echo BUG one > b.js; echo BUG two > c.js", { args: { fail_on: "High" } });
    expect(await w.next()).toBe("failure: 2 open findings");
    const comments = [{ path: "c.js", new_position: 1, body: "dismiss" }];
    await w.repo.visit("POST", "/pulls/1/reviews", { event: "COMMENT", comments });
    await w.repo.sayOnLine(1, "b.js", "Dismiss, this is meant.");
    expect(await w.next()).toBe("failure: 1 open finding");
    // This Gitea's API cannot resolve a thread.
    const { id } = (await w.repo.saidOnLines(1)).find(({ path }) => path === "c.js");
    gitea.sql(`UPDATE comment SET resolve_doer_id = poster_id WHERE id = ${id}`);
    w.asked();
    expect([await w.next(), w.asked()]).toEqual(["success: No open finding", []]);

    w.repo.sh(
      "git checkout -qb next origin/main; echo 1 > d.js; git add -A; git commit -qm d; git push -q origin next",
    );
    await w.repo.api("POST", "/pulls", { head: "next", base: "main", title: "Next" });
    await w.next();
    expect(w.asked()[0].prompt).toMatch(/has dismissed these[\s\S]*BUG one/);
  },
);

forgeTest("a review that fails, in part or whole, says so, and the next push makes up for it", async () => {
  const w = await reviewing("echo BREAK > b.js");
  expect(await w.next("failed")).toMatch(/^error: The review failed: .*it broke/);
  w.push("echo 1 > c.js");
  expect(await w.next()).toBe("error: The review is incomplete: 1 call failed");
  expect(await w.lastReview()).toMatch(/Incomplete[\s\S]*b\.js/);
  w.agents.release("mended");
  w.asked();
  w.push("true");
  expect(await w.next()).toBe("success: No open finding");
  expect(w.asked()).toMatchObject([{ prompt: expect.stringContaining("+ 1 BREAK") }]);
});

forgeTest("a review whose job is stopped leaves no status pending", async () => {
  const w = await reviewing("echo 1 > b.js");
  await w.next();
  w.agents.behave(({ until }) => until("never"));
  w.push("echo 2 > b.js");
  await eventually(() => expect(w.agents.launches()).toHaveLength(2));
  await w.ok(["scheduler", "stop", (await w.jobs())[1].run_id]);
  expect(await w.next("canceled")).toBe("error: The review's job was canceled");
});

forgeTest("at most ten findings are comments, and the rest are in the body", async () => {
  const w = await reviewing("seq -f 'BUG %g' 12 > b.js");
  expect(await w.next()).toBe("success: 12 open findings");
  expect([(await w.spots()).length, (await w.lastReview()).match(/BUG \d+/g).length]).toEqual([10, 2]);
});

forgeTest("review() is carried out once, and what cannot be placed goes into its body", async () => {
  const w = world({}, { GITEA_TOKEN: gitea.narrowToken });
  const repo = await repositoryOf(w, gitea, { "a.txt": "1\n" });
  await repo.strangersPull();
  repo.sh(`git remote set-url origin ${repo.url}`);
  const comments = [
    { path: "theirs", line: 1, body: "cc @team", suggestion: "2" },
    { path: "theirs", line: 9, body: "past the end" },
    { path: "a.txt", line: 1, body: "untouched" },
  ];
  w.write({ "w.js": `${META}return review(1, ${JSON.stringify({ body: "Words", comments, status: "failure" })});` });
  const run = (...flags) => w.json(["workflow", "run", join(w.dir, "w.js"), ...flags], { cwd: repo.clone });
  expect((await run()).error.message).toContain("--allow-publish");
  expect((await run("--allow-publish")).result).toEqual((await run("--allow-publish")).result);
  expect(await repo.reviews(1)).toMatchObject([
    { body: expect.stringMatching(/^Words[\s\S]*theirs:9\n\npast the end[\s\S]*a\.txt:1\n\nuntouched/) },
  ]);
  expect(await repo.saidOnLines(1)).toMatchObject([
    { position: 1, body: expect.stringMatching(/^cc @\u200bteam[\s\S]*```\n2\n```/) },
  ]);
  expect(await repo.api("GET", `/commits/${repo.sh("git rev-parse HEAD")}/statuses`)).toMatchObject([
    { status: "failure" },
  ]);
});

/** The review of a branch on the host. */
function onHost(files, command) {
  const w = withDaemon(world(files));
  const { agents, asked } = withReviewer(w);
  const sh = shellOf(w);
  const commit = (edit) => sh(`${edit}; git add -A; git commit -qm edit`);
  sh(`${COMMIT}; git checkout -qb topic`);
  commit(command);
  const review = async () => (await w.json(["workflow", "run", "pull-request-review", "--arg", "base=main"])).result;
  return { agents, asked, sh, commit, review };
}

test("a large diff is split, so that each changed line reaches a reviewer, whatever its attributes say", async () => {
  const w = onHost(
    { "a.txt": "1" },
    "seq -f 'let a%g;' 20000 > big.js; printf 'last\\0' > 'z [1].sh'; echo '* -diff' > .gitattributes; head -c 9000 /dev/urandom > logo.png",
  );
  expect((await w.review()).leftOut).toEqual([{ path: "logo.png", why: "binary" }]);
  const prompts = w.asked().map(({ prompt }) => prompt);
  expect(Math.max(...prompts.map(({ length }) => length))).toBeLessThan(70_000);
  expect(prompts.join().match(/^\+ (\d+) let a\1;$/gm)).toHaveLength(20_000);
  expect(prompts.join()).toContain("+ 1 last<U+0>");
  w.commit("sed -i '1i first' big.js");
  await w.review();
  expect(w.asked()).toHaveLength(1);
});

test("after a push, nothing is raised on code that it has not touched", async () => {
  const w = onHost({ "a.txt": "1" }, "(echo BUG slight; seq 20) > b.js");
  await w.review();
  w.commit("echo BUG new >> b.js");
  expect(await w.review()).toMatchObject({ findings: [{ line: 22 }], refuted: [], untouched: [{ line: 1 }] });
});

test.each([
  ["a hunk", "sed -i /guard/d a.js", "a.js"],
  ["a hunk, beside a new one", "sed -i /guard/d a.js; echo more >> a.js", "a.js"],
  ["a file's whole change", "git checkout main a.js", "a.js"],
  ["a new file", "rm 'c [1].js'", "c [1].js"],
])("a reviewer is shown %s that a push takes back", async (_what, edit, file) => {
  const w = onHost(
    { "a.js": `${Array.from({ length: 30 }, (_, at) => at).join("\n")}\n` },
    "sed -i '1i guard' a.js; echo last >> a.js; echo use > b.js; echo guard > 'c [1].js'",
  );
  await w.review();
  w.agents.behave(({ prompt }) => {
    if (prompt.includes("claims:"))
      return prompt.includes("took back there:\n- 1 guard")
        ? { verdict: "confirmed", severity: "high", confidence: 1, reason: "So.", worthReading: true, suggestion: null }
        : {};
    const file = /the change to "(.*?)" by which a push took back[\s\S]*^- 1 guard$/m.exec(prompt)?.[1];
    const finding = { file, line: 1, side: "new", summary: "b.js needs it", evidence: "use", severity: "high" };
    return { findings: file ? [finding] : [] };
  });
  w.commit(edit);
  expect((await w.review()).findings).toMatchObject([{ file, line: 1, verdict: "confirmed" }]);
});

test("a hunk that leaves the diff because the base has it too costs nothing", async () => {
  const w = onHost({ "a.js": "1\n" }, "echo 2 >> a.js; echo use > b.js");
  await w.review();
  w.asked();
  w.sh(
    "git checkout -q main; echo 2 >> a.js; git commit -qam same; git checkout -q topic; git merge -q --no-edit main",
  );
  expect([(await w.review()).findings, w.asked()]).toEqual([[], []]);
});

test.each([
  ["itself", "rm AGENTS.md; echo THEIRS > AGENTS.md"],
  ["behind a link", "echo THEIRS > docs/rules.md"],
])("instructions come from the base, when the pull request changes the file %s", async (_how, edit) => {
  const w = onHost(
    { "docs/rules.md": "TEAM-RULE", "REVIEW.md": "REVIEW-RULE" },
    "git checkout -q main; ln -s docs/rules.md AGENTS.md",
  );
  w.sh("git checkout -qB topic");
  w.commit(edit);
  await w.review();
  expect(w.asked()).toEqual([
    { prompt: expect.stringMatching(/TEAM-RULE[\s\S]*REVIEW-RULE[\s\S]*\+ 1 THEIRS/), guide: "TEAM-RULE" },
  ]);
  expect(w.sh("git status --short; git branch --format='%(refname:short)'")).toBe("main\ntopic");
});
