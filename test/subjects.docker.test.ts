import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { expect, test } from "vitest";
import { BASE_IMAGE, dockerTest, dockerWorld, placesOf } from "./rigs/docker.js";
import { giteaServer, proxyTo, repositoryOf } from "./rigs/forge.js";
import { modelServer } from "./rigs/model-server.js";
import { composeFile, withDaemon } from "./rigs/scheduled.js";
import { hasGitea } from "./rigs/servers.mjs";
import { eventually, META, ROOT } from "./rigs/world.js";

const gitea = giteaServer();
const wholeTest = hasGitea ? dockerTest : test.skip;

/** What an agent could run: it asks the daemon to publish, in its own name. */
const FORGERY = `
  const { execSync } = require("node:child_process");
  const { AGENT_COMPOSE_GATEWAY_URL: url, AGENT_COMPOSE_JOB_ID: jobId, AGENT_COMPOSE_SANDBOX_TOKEN: token } = process.env;
  execSync("echo forged > a.txt; git commit -qam forged");
  const commit = execSync("git rev-parse HEAD").toString().trim();
  const pack = execSync("printf 'HEAD\\\\n^HEAD~\\\\n' | git pack-objects --revs --stdout -q");
  const ask = async (branch, call) => {
    const line = JSON.stringify({ jobId, runId: "forged", call, fileSizes: [pack.length], input: { commit, branch, title: "T", body: "", draft: true, approved: true } });
    const body = Buffer.concat([Buffer.from(line + "\\n"), pack]);
    const response = await fetch(new URL("/daemon/publish", url), { method: "POST", body, headers: { authorization: "Bearer " + token } });
    for await (const chunk of response.body) return Buffer.from(chunk).toString();
  };
  (async () => console.log(await ask("main", 1), await ask("agent/forged", 2)))().then(() => process.exit());`;

/** The model does the first of these whose words are in its prompt. */
const STEPS = [
  ["merge", "merged in, with conflicts", "echo right, and theirs > a.txt"],
  ["repair", "LINT-FAILED", "touch linted"],
  ["answer", "New comments", "touch commented"],
  ["revise", "also add a note", "touch note"],
  ["fix", "", "echo right > a.txt; mkdir tests; echo grep right a.txt > tests/a.sh"],
];
const FILES = {
  "a.txt": "old\n",
  "run.sh": 'for t in tests/*; do [ ! -e "$t" ] || sh "$t" || exit 1; done\n',
  "package.json": '{"scripts": {"test": "sh run.sh"}}',
};

wholeTest(
  "a labelled issue is seen through to its merge, however the daemon dies",
  async () => {
    const w = withDaemon(dockerWorld());
    const deaths = [];
    const die = async (moment) => {
      if (deaths.includes(moment)) return false;
      deaths.push(moment);
      await w.killDaemon();
      return true;
    };
    const seed = Number(process.env.SUBJECT_SEED ?? 1);
    const some = (count, max) =>
      fc.sample(fc.noBias(fc.uniqueArray(fc.integer({ min: 1, max }), { minLength: count, maxLength: count })), {
        seed,
        numRuns: 1,
      })[0];
    const [fatalRequests, fatalPushes] = [some(2, 15), some(2, 3)];

    const finished = [];
    let served = 0;
    const model = await modelServer(async ({ prompt, toolOutput }) => {
      const { length } = model.requests;
      if (fatalRequests.includes(length) && (await die(`at request ${length}`))) return { status: 503, body: {} };
      served++;
      const [name, , command] = prompt.startsWith("Review")
        ? ["review"]
        : STEPS.find(([, words]) => prompt.includes(words));
      if (command && toolOutput === undefined) return { command };
      finished.push(name);
      return {
        json: command
          ? { summary: `Did ${name}`, caveats: [], question: "", answers: [] }
          : { approved: true, summary: "It is right." },
      };
    });
    const repo = await repositoryOf(w, gitea, FILES);
    const { origin } = new URL(repo.url);
    const tips = [];
    const proxy = await proxyTo(origin, {
      before: (what) => /^POST .*\/pulls$/.test(what) && die("between the push and the pull request"),
      after(what) {
        if (what.endsWith("/git-receive-pack"))
          return fatalPushes.includes(tips.length) && die(`after push ${tips.length}`);
        return (
          /^POST .*\/(pulls|reviews|replies|comments)$/.test(what) && die(`after ${what.split("/").at(-1)} was written`)
        );
      },
    });
    const sample = readFileSync(join(ROOT, "samples/fix-issues/agent-compose.yml"), "utf8");
    w.write({
      // Each reply then costs a cent.
      "agent-compose.yml": `${sample.replace("label: agent", "$&, poll: 1s")}prices: { scripted: { input: 100, output: 0 } }\n`,
      ".env": `REPOSITORY_URL=${repo.url.replace(origin, proxy)}\nFORGE_TOKEN=${gitea.token}
        OPENAI_API_KEY=made-up-key-of-the-model\nOPENAI_BASE_URL=${model.url}\nLLM_MODEL=scripted\n`,
    });
    await w.ok(["up"]);
    const asked = (text) =>
      eventually(async () => {
        await w.jobs(); // Any command brings a daemon back.
        const { questions } = await w.json(["workflow", "questions"]);
        return questions.find(({ detail }) => detail.includes(text)) ?? expect.unreachable();
      }, 200_000);
    const jobEnds = async () => {
      await w.jobsAre(Array(tips.length + 1).fill("succeeded"));
      tips.push(repo.tipOf("agent/issue-1"));
    };

    await repo.issue("a.txt is not right", "Make it so.");
    const first = await asked("+right");
    const { info, places } = await placesOf(w);
    expect(JSON.stringify(info)).not.toContain(gitea.token);
    expect((await w.exec("grep", ["-rlsF", "--", gitea.token, ...places])).stdout).toBe("");
    await die("while it waited");
    await w.ok(["workflow", "approve", first.runId, "--answer", "no", "--message", "also add a note"]);
    await w.ok(["workflow", "approve", (await asked("b/note")).runId]);
    await jobEnds();
    await repo.sayOnLine(2, "a.txt", "Say why.");
    await jobEnds();
    await repo.fail(tips.at(-1), "LINT-FAILED");
    await jobEnds();
    const theirs = repo.push("agent/issue-1", "touch by-hand");
    repo.push("main", "echo theirs > a.txt");
    await jobEnds();

    expect(await repo.api("GET", "/pulls?state=all")).toMatchObject([
      { draft: true, body: expect.stringMatching(/Proved:[\s\S]*Closes #1/) },
    ]);
    await repo.api("PATCH", "/pulls/2", { title: "Make it right" });
    await eventually(() => repo.api("POST", "/pulls/2/merge", { Do: "merge" }));
    await eventually(async () => {
      await w.jobs();
      expect(await repo.said(1)).toEqual([
        expect.stringMatching(`^Status: merged.*\n\nCost: \\$${(served / 100).toFixed(2)} in 4 jobs`),
      ]);
    });
    expect((await w.json(["usage"])).total.costUsd).toBeCloseTo(served / 100);
    expect(finished).toEqual(STEPS.toReversed().flatMap(([name]) => [name, "review"]));
    expect(deaths.length).toBeGreaterThanOrEqual(8);
    expect(await repo.said(2)).toEqual([]);
    expect((await repo.saidOnLines(2)).map(({ body }) => body)).toEqual([
      "Say why.",
      expect.stringContaining(`This is in ${tips[1]}`),
    ]);
    expect(repo.sh("git fetch -q; git rev-list origin/main").split("\n")).toEqual(
      expect.arrayContaining([...tips, theirs]),
    );
    const mainNow = () =>
      repo.sh("git fetch -q; git show origin/main:a.txt; git ls-tree --name-only origin/main | xargs");
    const merged = "right, and theirs\na.txt by-hand commented linted note package.json run.sh tests";
    expect(mainNow()).toBe(merged);

    const forged = await w.ok(["run", "fixer", "--command", `node -e '${FORGERY.replaceAll("'", "'\\''")}'`]);
    expect(forged.stdout).toMatch(/main is the default branch[\s\S]*"news":\{"text":"Publish/);
    expect([mainNow(), repo.tipOf("agent/forged")]).toEqual([merged, ""]);
  },
  600_000,
);

wholeTest(
  "a stranger's code has no network and sees no other job's runs, and leaves nothing once it is pruned",
  async () => {
    const look = "cat seen; ls /sys/class/net; ls $AGENT_COMPOSE_RUNS_DIR | wc -l";
    const w = withDaemon(dockerWorld({ "w.js": `${META}return (await shell("${look}")).output;` }));
    const repo = await repositoryOf(w, gitea, FILES);
    const workspace = { provider: "git", url: repo.url, token: gitea.token, setup: "ls /sys/class/net > seen" };
    const scheduler = { workflow: "w.js", triggers: [{ pull_requests: { poll: "1s" } }] };
    w.write(composeFile({ a: { image: BASE_IMAGE, provider: "mock", workspace, scheduler } }));
    await w.ok(["up"]);
    const seenBy = ({ result_json }) => JSON.parse(result_json).result;
    expect(seenBy(await w.invoke("a"))).toMatch(/^eth0\n[\s\S]*eth0\n[\s\S]*\n1\n$/);
    await repo.strangersPull();
    expect(seenBy((await w.jobsAre(["succeeded", "succeeded"]))[1])).toBe("lo\nlo\n1\n");

    const apart = join(w.home, "projects/p/a/runs-apart");
    const filters = { label: [`agent-compose.home=${w.home}`] };
    const left = async () =>
      (existsSync(apart) ? readdirSync(apart).length : 0) + (await w.docker.listVolumes({ filters })).Volumes.length;
    expect(await left()).toBeGreaterThan(0);
    await w.ok(["scheduler", "prune", "--force"]);
    await eventually(async () => {
      await w.ok(["up"]);
      expect(await left()).toBe(0);
    });
  },
);
