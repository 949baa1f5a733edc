// Issues and pull requests as subjects, against a real Gitea. The agent is the stand-in.

import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import { expect, test } from "vitest";
import { giteaServer, proxyTo, repositoryOf } from "./rigs/forge.js";
import { modelServer, serve } from "./rigs/model-server.js";
import { composeFile, stoppedClock, withDaemon } from "./rigs/scheduled.js";
import { freePort, hasGitea } from "./rigs/servers.mjs";
import { standIn } from "./rigs/stand-in.js";
import { eventually, META, world } from "./rigs/world.js";

const gitea = giteaServer();
const forgeTest = test.skipIf(!hasGitea);

const FILES = { "a.txt": "old\n", "run.sh": 'for t in tests/*; do [ ! -e "$t" ] || sh "$t" || exit 1; done\n' };
const FIX = { file: "fix", args: { test: "sh run.sh" } };
const ISSUES = { name: "t", issues: { label: "agent", poll: "1s" } };

/** It mends `a.txt` with a test, and makes a file for each WORD-IT in its prompt. ASK-IT has it ask, until it reads ANSWER-IT. */
async function fixer({ prompt, fs, useTool, until }) {
  if (prompt.startsWith("Review")) return { approved: true, summary: "It is mended." };
  const work = { summary: "Mend a", caveats: [], question: "", answers: [] };
  if (prompt.includes("WAIT-IT")) await until("go");
  if (prompt.includes("ASK-IT") && !prompt.includes("ANSWER-IT")) return { ...work, question: "Which one?" };
  await useTool("edit");
  fs.mkdirSync("tests", { recursive: true });
  fs.writeFileSync("tests/a.sh", "grep -q new a.txt\n");
  fs.writeFileSync("a.txt", "new\n");
  for (const [word] of prompt.matchAll(/[A-Z]+-IT/g)) fs.writeFileSync(word, "");
  return work;
}

async function watching({
  workflow = FIX,
  trigger = ISSUES,
  agent = {},
  others = {},
  top = {},
  files = {},
  prepare = () => {},
  setup = undefined,
} = {}) {
  const w = withDaemon(world(files));
  const agents = standIn(w, fixer);
  const repo = await repositoryOf(w, gitea, FILES);
  const url = (await prepare(w, repo)) ?? repo.url;
  const a = {
    workspace: { provider: "git", url, token: gitea.narrowToken, setup: setup?.(w) },
    publish: { approval: "none" },
    env: { CODEX_BIN: w.env.CODEX_BIN, STAND_IN_DIR: w.env.STAND_IN_DIR },
    ...agent,
  };
  const up = (more = {}) => {
    const all = Object.entries({ a: { scheduler: { workflow, triggers: [trigger] } }, ...others });
    w.write(composeFile(Object.fromEntries(all.map(([name, own]) => [name, { ...a, ...own }])), { ...top, ...more }));
    return w.ok(["up", "--driver", "local"]);
  };
  const { stderr: warnings } = await up();
  const subjects = async () => (await w.json(["scheduler", "ls"])).triggers[0].subjects;
  return {
    ...{ ...w, agents, repo, up, warnings },
    standingsAre: (...expected) =>
      eventually(async () => expect((await subjects()).map(({ standing }) => standing)).toEqual(expected)),
    question: () =>
      eventually(async () => (await w.json(["workflow", "questions"])).questions[0] ?? expect.unreachable()),
    writers: () => agents.launches().filter(({ prompt }) => !prompt.startsWith("Review")),
    filesOn: (branch) => repo.sh(`git fetch -q; git ls-tree --name-only origin/${branch}`).split("\n"),
  };
}

const TELLS = { workflow: "w.js", files: { "w.js": `${META}return args.subject;` } };
const subjectOf = ({ result_json }) => JSON.parse(result_json).result;

forgeTest("news replaces a job that waits for an approval, and the next goes on from its change", async () => {
  const w = await watching({ agent: { publish: { approval: "first" } } });
  expect(w.warnings).toContain("the local driver can neither limit its network");
  await w.repo.issue("a is old", "WAIT-IT");
  w.agents.release("go");
  await w.question();
  w.agents.behave(({ prompt, fs, useTool }) => {
    if (prompt.startsWith("Review")) return { approved: true, summary: "Fine." };
    fs.writeFileSync("more", "");
    return useTool("edit").then(() => ({ summary: "More", caveats: ["It is a guess."], question: "", answers: [] }));
  });
  await w.repo.visit("POST", "/issues/1/comments", { body: "A stranger's wish" });
  await w.repo.say(1, "One more file, please.");
  await w.jobsAre(["canceled", "running"]);
  await w.ok(["workflow", "approve", (await w.question()).runId]);
  await w.jobsAre(["canceled", "succeeded"]);
  expect(w.filesOn("agent/issue-1")).toEqual(["WAIT-IT", "a.txt", "more", "run.sh", "tests"]);
  expect(w.writers()[1].prompt).not.toContain("stranger's wish");
  expect((await w.repo.api("GET", "/pulls/2")).body).toMatch(/Proved:[\s\S]*- It is a guess\.\n\nCloses #1/);
  await w.standingsAre("waiting for a review");
  await eventually(async () =>
    expect(await w.repo.said(1)).toEqual([
      expect.stringMatching(/^Status: waiting for a review\. The pull request is .*\n\nCost: .* in 2 jobs/),
      "A stranger's wish",
      "One more file, please.",
      expect.stringMatching(/^> One more file[\s\S]*More\n\nThis is in \w{40}/),
    ]),
  );
  expect((await w.ok(["scheduler", "runs"])).stdout).toMatch(/SUBJECT[\s\S]*#1 +succeeded/);
});

forgeTest("a no with no words cancels the job, and removing the label withdraws a question", async () => {
  const w = await watching({ agent: { publish: {} } });
  await w.repo.issue("a is old");
  await w.ok(["workflow", "approve", (await w.question()).runId, "--answer", "no"], { env: { USER: "pat" } });
  expect(await w.jobsAre(["canceled"])).toMatchObject([{ error: "the change was declined by pat" }]);
  await w.repo.issue("a is still old");
  await w.question();
  await w.repo.unlabel(2);
  await w.jobsAre(["canceled", "canceled"]);
  expect((await w.json(["workflow", "questions"])).questions).toEqual([]);
  await w.standingsAre("waiting for news, since its job was canceled");
});

forgeTest(
  "the fixer's question is posted, its answer starts the next job, and max_open holds the next issue back",
  async () => {
    const w = await watching({ trigger: { issues: { ...ISSUES.issues, max_open: 1 } } });
    await w.repo.issue("a is old", "ASK-IT");
    await w.jobsAre(["succeeded"]);
    expect(await w.repo.said(1)).toContainEqual(expect.stringContaining("Which one?"));
    await w.repo.say(1, "ANSWER-IT");
    await w.jobsAre(["succeeded", "succeeded"]);
    await w.repo.issue("b is old");
    await w.standingsAre("waiting for a review", "waiting for its turn, since max_open is 1");
    await w.repo.api("PATCH", "/pulls/2", { state: "closed" });
    await w.jobsAre(["succeeded", "succeeded", "succeeded"]);
    await w.standingsAre("waiting for a review");
    expect((await w.repo.said(1))[0]).toMatch(/^Status: closed/);
  },
);

forgeTest("an outsider's issue stays as it was labelled, and a new title needs a new label", async () => {
  const w = await watching(TELLS);
  await w.repo.issue("a is old", "As first seen. <!-- unseen -->");
  await w.jobsAre(["succeeded"]);
  await w.repo.visit("PATCH", "/issues/1", { body: "Changed." });
  await w.repo.say(1, "Go on.");
  expect(subjectOf((await w.jobsAre(["succeeded", "succeeded"]))[1])).toMatchObject({
    issue: { body: "As first seen." },
    news: ["comment"],
  });
  await w.repo.visit("PATCH", "/issues/1", { title: "Changed" });
  await w.standingsAre("waiting for a member to label it again, since it was edited after the label");
  // The forge's times are whole seconds, and an edit in the second of the label counts as after it.
  const edited = Date.now();
  await eventually(() => expect(Date.now() - edited).toBeGreaterThan(1000));
  await w.repo.unlabel(1);
  await w.repo.label(1);
  const jobs = await w.jobsAre(["succeeded", "succeeded", "succeeded"]);
  expect(subjectOf(jobs[2]).issue).toMatchObject({ title: "Changed", body: "Changed." });
});

forgeTest("a failed job says so once, and a subject's state is its own", async () => {
  const script = `const runs = ((await state.get("runs")) ?? 0) + 1; await state.set("runs", runs);
    if (args.subject.issue.title === "bad") throw new Error("it went wrong"); return runs;`;
  const w = await watching({ workflow: "w.js", files: { "w.js": META + script } });
  await w.repo.issue("bad");
  await w.jobsAre(["failed"]);
  await w.repo.issue("good");
  await w.jobsAre(["failed", "succeeded"]);
  await w.repo.issue("good too");
  await w.jobsAre(["failed", "succeeded", "succeeded"]);
  await w.repo.say(2, "Again.");
  expect((await w.jobsAre(["failed", "succeeded", "succeeded", "succeeded"])).slice(1).map(subjectOf)).toEqual([
    1, 1, 2,
  ]);
  expect((await w.repo.said(1)).filter((body) => body.includes("it went wrong"))).toHaveLength(1);
});

forgeTest(
  "a job that the daemon's stop cut short goes on, and so does one that the forge's absence made fail",
  async () => {
    const [messages, forge] = [[], { isAway: false }];
    const chat = await serve(
      createServer(async (request, response) => response.end(String(messages.push(await json(request))))),
    );
    const clock = {};
    const w = await watching({
      top: { notify: [{ url: `http://127.0.0.1:${chat}`, on: ["failed"] }] },
      async prepare(made, { url }) {
        clock.set = stoppedClock(made, "2030-01-01T00:00:00Z");
        const { origin } = new URL(url);
        return url.replace(origin, await proxyTo(origin, { before: () => forge.isAway }));
      },
    });
    await w.repo.issue("a is old", "WAIT-IT");
    await eventually(() => expect(w.writers()).toHaveLength(1));
    await w.ok(["daemon", "stop"]);
    await w.jobsAre(["running"]);
    await eventually(() => expect(w.writers()).toHaveLength(2));
    forge.isAway = true;
    w.agents.release("go");
    await w.jobsAre(["failed"]);
    await eventually(async () =>
      expect((await w.ok(["scheduler", "ls"])).stderr).toContain("has not been able to follow its forge"),
    );
    clock.set("2030-01-01T01:01:00Z");
    await eventually(() => expect(messages.map(({ title }) => title)).toContain("p/a (t) cannot follow its forge"));
    forge.isAway = false;
    await w.jobsAre(["succeeded"]);
    expect(w.writers()).toHaveLength(2);
    expect(await w.repo.api("GET", "/pulls")).toHaveLength(1);
  },
);

forgeTest("a subject parks at its budget, is told once, and goes on when that is raised", async () => {
  const model = await modelServer(() => "ok");
  const w = await watching({
    workflow: "w.js",
    files: {
      "w.js": `${META}return agent("Look.");`,
      ".env": `OPENAI_BASE_URL=${model.url}\nOPENAI_API_KEY=made-up-key\n`,
    },
    top: { budget: { per_subject: 0.000001 } },
    agent: { model: "gpt-5" },
  });
  w.agents.behave(async ({ argv, fail }) => {
    const [, url] = /base_url\W+(http[^"]+)"/.exec(argv.join(" "));
    const headers = { authorization: `Bearer ${process.env.CODEX_API_KEY}`, "content-type": "application/json" };
    const body = JSON.stringify({ model: "gpt-5", input: [{ role: "user", content: [{ text: "Look." }] }] });
    const reply = await fetch(`${url}/responses`, { method: "POST", headers, body });
    return reply.ok ? reply.text() : fail(await reply.text());
  });
  await w.repo.issue("a is old");
  await w.jobsAre(["succeeded"]);
  await w.repo.say(1, "Again.");
  await w.standingsAre(expect.stringContaining("parked: it has used up budget.per_subject"));
  await eventually(async () =>
    expect((await w.repo.said(1)).filter((body) => body.includes("is parked"))).toHaveLength(1),
  );
  expect(model.requests).toHaveLength(1);
  await w.up({ budget: { per_subject: 5 } });
  await w.jobsAre(["succeeded", "succeeded"]);
});

forgeTest("a rehearsal for a subject writes nothing, and leaves its news to the real job", async () => {
  const w = await watching({
    workflow: "w.js",
    files: { "w.js": `${META}await comment(args.subject.number, "Hello"); return args.subject.issue.title;` },
  });
  await w.repo.visit("POST", "/issues", { title: "Not labelled" });
  expect(subjectOf(await w.json(["scheduler", "trigger", "a", "t", "--subject", "1", "--mock"]))).toBe("Not labelled");
  expect(await w.repo.said(1)).toEqual([]);
  expect((await w.cli(["scheduler", "trigger", "a", "t", "--subject", "1"])).stderr).toContain("can only be rehearsed");
  expect((await w.cli(["scheduler", "trigger", "a", "t", "--subject", "9", "--mock"])).stderr).toContain(
    "has no open issue 9",
  );
  expect((await w.cli(["scheduler", "trigger", "a", "t"])).stderr).toContain("--subject 12");
  await w.repo.label(1);
  await w.jobsAre(["succeeded", "succeeded"]);
  expect(await w.repo.said(1)).toContainEqual(expect.stringContaining("Hello"));
});

forgeTest(
  "a webhook makes the daemon look, and a stranger's code on the local driver gets no set-up and no writer",
  async () => {
    const listen = `127.0.0.1:${await freePort()}`;
    const script = `log((await shell("ls")).stdout); return agent("Edit.", { permissions: "workspace-write" });`;
    const w = await watching({
      workflow: "w.js",
      files: { "w.js": META + script, "../home/daemon.env": `HTTP_LISTEN=${listen}\n` },
      trigger: { pull_requests: { poll: "1h" } },
      top: { webhooks: { forge: { signature_secret: "made-up-secret" } } },
      async prepare(_world, repo) {
        const config = {
          url: `http://${listen}/api/webhooks/webhook.forge`,
          content_type: "json",
          secret: "made-up-secret",
        };
        await repo.api("POST", "/hooks", { type: "gitea", active: true, events: ["pull_request"], config });
      },
      setup: ({ base }) => `echo ran > ${base}/set-up`,
    });
    await w.repo.strangersPull();
    const [job] = await w.jobsAre(["failed"]);
    expect(job.error).toContain("a stranger's code gets only read-only agents");
    expect((await w.ok(["workflow", "logs", job.runs[0].run_id])).stdout).toContain("theirs");
    expect([w.agents.launches(), w.lines("set-up")]).toEqual([[], []]);
  },
);

forgeTest("a failed job of Gitea Actions brings the end of its log", async () => {
  const w = await watching({ ...TELLS, trigger: { pull_requests: { poll: "1s" } } });
  const { token } = await w.repo.api("POST", "/actions/runners/registration-token");
  // The test is the runner, and speaks the runners' protocol.
  let headers = {};
  const call = async (method, body) => {
    const address = new URL(`/api/actions/runner.v1.RunnerService/${method}`, w.repo.url);
    const reply = await fetch(address, {
      method: "POST",
      headers: { ...headers, "content-type": "application/json" },
      body: JSON.stringify(body),
    });
    return reply.ok ? reply.json() : expect.unreachable(await reply.text());
  };
  const { runner } = await call("Register", { name: "test", token, labels: ["any"] });
  headers = { "x-runner-uuid": runner.uuid, "x-runner-token": runner.token };
  const workflow = JSON.stringify({
    name: "CI",
    on: "push",
    jobs: { lint: { "runs-on": "any", steps: [{ run: "false" }] } },
  });
  w.repo.sh(
    `git checkout -qb topic; mkdir -p .gitea/workflows; echo '${workflow}' > .gitea/workflows/ci.yml; git add -A; git commit -qm ci; git push -q origin topic`,
  );
  const { id } = await eventually(async () => (await call("FetchTask", {})).task ?? expect.unreachable());
  const time = new Date().toISOString();
  await call("UpdateLog", {
    taskId: id,
    index: 0,
    rows: [{ time, content: "\x1b[31mLINT-FAILED\x1b[0m" }],
    noMore: true,
  });
  await call("UpdateTask", { state: { id, result: "RESULT_FAILURE", stoppedAt: time } });
  await w.repo.api("POST", "/pulls", { head: "topic", base: "main", title: "Topic" });
  expect(subjectOf((await w.jobsAre(["succeeded"]))[0])).toMatchObject({
    news: ["push"],
    checks: [
      { name: "CI / lint (push)", state: "failed", failsOnBase: false, log: expect.stringMatching(/Z LINT-FAILED\n$/) },
    ],
  });
});

forgeTest("on the host, fix reads an issue by its number, and goes on with its pull request", async () => {
  const w = world({}, { GITEA_TOKEN: gitea.narrowToken });
  const agents = standIn(w, fixer);
  const repo = await repositoryOf(w, gitea, FILES);
  repo.sh(`git remote set-url origin ${repo.url}; git remote add own ${repo.login}`);
  const fix = async () => {
    const words = [
      "workflow",
      "run",
      "fix",
      "--arg",
      "issue=1",
      "--arg",
      "test=sh run.sh",
      "--allow-shell",
      "--allow-publish",
    ];
    const { result, error } = await w.json(words, { cwd: repo.clone });
    return error?.message ?? result.fixes[0].status;
  };
  expect(await fix()).toContain("has no issue 1");
  await repo.issue("a is old");
  expect([await fix(), await fix(), agents.take().length]).toEqual(["published", "nothing to do", 2]);
  await repo.sayOnLine(2, "a.txt", "RENAME-IT");
  expect([await fix(), await fix(), agents.take().length]).toEqual(["published", "nothing to do", 2]);
  expect(repo.sh("git fetch -q own; git log --format=%s main..own/agent/issue-1")).toBe("Mend a\na is old");
  expect(await repo.saidOnLines(2)).toMatchObject([
    { position: 1 },
    { position: 1, body: expect.stringContaining("This is in") },
  ]);
});

forgeTest("an own pull request is followed, and a check that fails on its base too is only reported", async () => {
  const script = `const tree = await worktree(); await tree.shell("touch moved");
    return publish(await tree.change(), { branch: "agent/move", title: "Move", body: "Its own words." });`;
  const trigger = { pull_requests: { own: true, poll: "1s" }, workflow: FIX };
  const w = await watching({ workflow: "w.js", files: { "w.js": META + script }, trigger });
  await w.invoke("a");
  await w.standingsAre("waiting for a review");
  await w.repo.fail(w.repo.tipOf("main"), "It is red.");
  await w.repo.fail(w.repo.tipOf("agent/move"), "It is red.");
  await w.jobsAre(["succeeded", "succeeded"]);
  expect(await w.repo.said(1)).toContainEqual(expect.stringContaining("These checks fail on main too"));
  expect(w.writers()).toEqual([]);
  await w.repo.say(1, "MORE-IT");
  await w.jobsAre(["succeeded", "succeeded", "succeeded"]);
  expect(w.filesOn("agent/move")).toEqual(expect.arrayContaining(["MORE-IT", "moved"]));
  expect((await w.repo.api("GET", "/pulls/1")).body).toBe("Its own words.");
});

forgeTest(
  "a review of ours is no news to our fixer, until a member replies to it with more than a dismissal",
  async () => {
    const script = `const comments = ["a.txt", "tests/a.sh"].map((path, at) => ({ key: "k" + at, path, line: 1, body: "A finding" }));
    return review(args.subject.number, { comments, status: "failure" });`;
    const reviewer = { scheduler: { workflow: "w.js", triggers: [{ pull_requests: { poll: "1s", drafts: true } }] } };
    const w = await watching({ files: { "w.js": META + script }, others: { reviewer } });
    await w.repo.issue("a is old");
    await w.jobsAre(["succeeded"], "reviewer");
    await w.repo.sayOnLine(2, "tests/a.sh", "dismiss");
    await w.jobsAre(["succeeded", "succeeded"], "reviewer");
    await w.repo.sayOnLine(2, "a.txt", "MEND-IT");
    await w.jobsAre(["succeeded", "succeeded"], "a");
    const ofHead = expect.objectContaining({
      body: expect.stringContaining(`Review of ${w.repo.tipOf("agent/issue-1")}`),
    });
    await eventually(async () => expect(await w.repo.reviews(2)).toContainEqual(ofHead));
    expect(w.writers().map(({ prompt }) => /New comments[\s\S]*/.exec(prompt)?.[0].match(/"body": .*/g))).toEqual([
      undefined,
      ['"body": "MEND-IT"'],
    ]);
    expect((await w.repo.saidOnLines(2)).filter(({ body }) => body.startsWith("A finding"))).toHaveLength(2);
  },
);
