// How soon news starts a job, and what it costs to watch for it.
import { execFileSync } from "node:child_process";
import { setTimeout as sleep } from "node:timers/promises";
import { freePort, hasGitea, startGitea } from "../test/rigs/servers.mjs";
import { makeRepository } from "./code.mjs";
import { startGitHub } from "./github.mjs";
import { coreShareOf, META, median, megabytes, place, row } from "./rig.mjs";

const OPENS_PULL = `${META}const tree = await worktree();
await tree.shell("touch " + args.subject.number);
return publish(await tree.change(), { branch: "agent/" + args.subject.number, title: "A fix" });`;

const watcher = (keys, issues) => ({
  ...keys,
  provider: "mock",
  scheduler: { workflow: "flow.js", triggers: [{ issues: { label: "agent", max_open: 100, ...issues } }] },
});

async function until(isDone) {
  while (!(await isDone())) await sleep(100);
}

/** `work` gets a place with a way to deploy, and to wait for a number of jobs. */
async function deployed(flow, env, work) {
  const p = place({ "flow.js": flow }, env);
  const up = (file) => {
    p.write("agent-compose.yml", JSON.stringify(file));
    return p.cli("up", "--driver", "local");
  };
  const jobsDone = async (count) => {
    for (; ; await sleep(count * 10)) {
      const { runs } = await p.json("scheduler", "runs", "--limit", "0");
      const failed = runs.find(({ status }) => status === "failed");
      if (failed) throw new Error(failed.error);
      if (runs.filter(({ status }) => status === "succeeded").length >= count) return runs;
    }
  };
  try {
    await work({ ...p, up, jobsDone });
  } finally {
    await p.cli("daemon", "stop");
    p.remove();
  }
}

async function fromComment() {
  if (!hasGitea) return console.log("not measured: it needs Gitea, and root to start it");
  const [gitea, listen] = [await startGitea(), `127.0.0.1:${await freePort()}`];
  const work = async (p) => {
    const repo = await gitea.repository();
    const source = `${p.base}/source`;
    makeRepository(source, 1000);
    execFileSync("git", ["-C", source, "push", "-q", repo.login, "main"]);
    const config = {
      url: `http://${listen}/api/webhooks/webhook.forge`,
      content_type: "json",
      secret: "made-up-secret",
    };
    await repo.api("POST", "/hooks", { type: "gitea", active: true, events: ["issue_comment"], config });
    const { id } = await repo.api("POST", "/labels", { name: "agent", color: "#000000" });
    await repo.api("POST", "/issues", { title: "An issue", labels: [id] });
    const keys = { workspace: { provider: "git", url: repo.url, token: gitea.token }, publish: {} };
    await p.up({
      webhooks: { forge: { signature_secret: config.secret } },
      agents: { a: watcher(keys, { poll: "1h" }) },
    });
    await p.jobsDone(1);
    const times = [];
    while (times.length < 11) {
      await sleep(2000);
      const began = Date.now();
      await repo.api("POST", "/issues/1/comments", { body: "Again." });
      const [job] = await p.jobsDone(times.length + 2);
      times.push(Date.parse(job.started_at) - began);
    }
    const detail = `the median is ${median(times)} ms`;
    row("from a comment to its job, the slowest of 11", Math.max(...times), " ms", { goal: 2000, detail });
  };
  await deployed(`${META}return 1;`, { HTTP_LISTEN: listen }, work).finally(gitea.remove);
}

/** `work` begins when each issue of each repository has its pull request. */
function onGitHub(repositories, issues, work) {
  return deployed(OPENS_PULL, {}, async (p) => {
    const github = await startGitHub(p.base);
    const all = Array.from({ length: repositories }, (_, number) => github.repository(`app-${number}`));
    for (const repo of all) for (let count = 0; count < issues; count++) repo.issue();
    const up = (more) =>
      p.up({ agents: Object.fromEntries(all.map(({ keys }, number) => [`a${number}`, watcher(keys, more)])) });
    await up({});
    await p.jobsDone(repositories * issues);
    await work({ ...p, up }, github.books).finally(github.close);
  });
}

async function quietPolls(p, books) {
  const after = async (polls) => {
    const from = books.polls;
    await until(() => books.polls >= from + polls);
    return { ...books };
  };
  await p.up({ poll: "2s" });
  const [first, last] = [await after(5), await after(10)];
  const [counted, requests] = ["counted", "requests"].map((name) => (last[name] - first[name]) / 10);
  row("counted requests of a poll of 50 quiet subjects", counted, "", {
    goal: 5,
    detail: `of about ${Math.round(requests)}`,
  });
}

async function idle(p) {
  const { pid } = await p.json("status");
  await sleep(120_000);
  const percent = await coreShareOf(pid, 120);
  row("idle daemon, 100 repositories of 5 subjects, memory", megabytes(pid, "VmRSS"), " MB", { goal: 150 });
  row("the same, share of a core", percent, "%", { goal: 3 });
}

export default async function subjects() {
  await fromComment();
  await onGitHub(1, 50, quietPolls);
  await onGitHub(100, 5, idle);
}
