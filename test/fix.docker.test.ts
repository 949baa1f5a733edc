import { readFileSync } from "node:fs";
import { createServer, request as forward } from "node:http";
import { join } from "node:path";
import fc from "fast-check";
import { expect, test } from "vitest";
import { COMMIT, shellOf } from "./rigs/code.js";
import { dockerTest, dockerWorld, placesOf } from "./rigs/docker.js";
import { giteaServer, sampleOnForge } from "./rigs/forge.js";
import { modelServer, serve } from "./rigs/model-server.js";
import { withDaemon } from "./rigs/scheduled.js";
import { hasGitea } from "./rigs/servers.mjs";
import { eventually, META } from "./rigs/world.js";

const gitea = giteaServer();

/** Stands before Gitea. `before` and `after` may say to drop a request, or its answer. */
async function proxyTo(target, { before, after }) {
  const server = createServer(async (request, response) => {
    const what = `${request.method} ${request.url}`;
    if (await before(what)) return void response.destroy();
    const outgoing = forward(
      new URL(request.url, target),
      { method: request.method, headers: request.headers },
      async (answer) => {
        if (await after(what)) return void response.destroy();
        answer.pipe(response.writeHead(answer.statusCode, answer.headers));
      },
    );
    request.pipe(outgoing.on("error", () => response.destroy()));
  });
  return `http://127.0.0.1:${await serve(server)}`;
}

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

(hasGitea ? dockerTest : test.skip)(
  "a labelled issue becomes one draft pull request after one approval, however the daemon dies",
  async () => {
    const w = withDaemon(dockerWorld());
    const deaths = [];
    const die = async (moment) => {
      if (deaths.includes(moment)) return false;
      deaths.push(moment);
      await w.killDaemon();
      return true;
    };
    const fixes = ["echo wrong > a.txt", "echo right > a.txt"];
    const [killedAt] = fc.sample(fc.integer({ min: 1, max: 4 }), { seed: 16, numRuns: 1 });
    const finished = [];
    const model = await modelServer(async ({ prompt, toolOutput }) => {
      if (model.requests.length === killedAt && (await die("while a call ran"))) return { status: 503, body: {} };
      const name = prompt.startsWith("Review") ? "review" : fixes[Number(prompt.includes("earlier attempt"))];
      if (name !== "review" && toolOutput === undefined) return { command: name };
      finished.push(name);
      return name === "review" ? { json: { approved: true, summary: "It is right now, @team." } } : "done";
    });
    const files = { "a.txt": "old", "package.json": '{"scripts": {"test": "grep right a.txt"}}' };
    const repo = await sampleOnForge(
      w,
      gitea,
      "fix-issues",
      files,
      `OPENAI_API_KEY=made-up-key-of-the-model\nOPENAI_BASE_URL=${model.url}\nLLM_MODEL=scripted\n`,
    );
    const { origin } = new URL(repo.url);
    const proxy = await proxyTo(origin, {
      before: (what) => /^POST .*\/pulls$/.test(what) && die("between the push and the request"),
      after: (what) => /^POST .*\/(pulls|comments)$/.test(what) && die(`after ${what.split("/").at(-1)} was made`),
    });
    w.write({ ".env": readFileSync(join(w.dir, ".env"), "utf8").replace(origin, proxy) });
    await w.ok(["up"]);

    const label = await repo.api("POST", "/labels", { name: "agent", color: "#000000" });
    await repo.api("POST", "/issues", { title: "a.txt is not right", body: "Make it so." });
    await repo.api("POST", "/issues/1/labels", { labels: [label.id] });
    const question = await eventually(async () => {
      await w.jobs(); // Any command brings a daemon back.
      return (await w.json(["workflow", "questions"])).questions[0] ?? expect.unreachable();
    }, 200_000);
    expect(question.detail).toContain("+right");
    const { info, places } = await placesOf(w);
    expect(JSON.stringify(info)).not.toContain(gitea.token);
    expect((await w.exec("grep", ["-rlsF", "--", gitea.token, ...places])).stdout).toBe("");

    await die("while it waited");
    await w.ok(["workflow", "approve", question.runId]);
    await w.jobsAre(["succeeded"]);
    expect(deaths).toHaveLength(5);
    expect(finished).toEqual([...fixes, "review"]);
    expect(await repo.api("GET", "/pulls?state=all")).toMatchObject([
      { draft: true, head: { ref: "agent/issue-1" }, body: expect.stringContaining("Closes #1") },
    ]);
    expect(await repo.api("GET", "/issues/1/comments")).toHaveLength(1);

    const forged = await w.ok(["run", "fixer", "--command", `node -e '${FORGERY.replaceAll("'", "'\\''")}'`]);
    expect(forged.stdout).toMatch(/main is the default branch[\s\S]*"news":\{"text":"Publish/);
    expect(repo.sh("git ls-remote --heads origin | cut -f2; git fetch -q; git show origin/main:a.txt")).toBe(
      "refs/heads/agent/issue-1\nrefs/heads/main\nold",
    );
  },
  400_000,
);

dockerTest(
  "--sandbox runs a workflow in a container on a copy of this folder, and a resume after down has its changes",
  async () => {
    const script = `${META}await shell("echo made > c.txt; mkdir out; echo built > out/app");
    return (await shell(args)).output;`;
    const w = dockerWorld({ "a.txt": "v1\n", ".gitignore": "out/\n", "w.js": script });
    const sh = shellOf(w);
    sh(`${COMMIT}; echo dirty > a.txt; echo KEY=1 > .env`);
    const { stdout, stderr } = await w.ok([
      "workflow",
      "run",
      "w.js",
      "--sandbox",
      "--args",
      '"ls -A; cat a.txt; touch /.agent-compose-source/x 2>&-"',
      "--run-id",
      "one",
    ]);
    expect(stdout).toBe(".git\n.gitignore\na.txt\nc.txt\nout\nw.js\ndirty\n");
    expect(stderr).toContain("Fetch: agent-compose workflow fetch one");
    const { project } = await w.json(["workflow", "status", "one"]);
    await w.ok(["-p", project, "sandbox", "prune", "--force"]);
    expect(
      (await w.json(["workflow", "resume", "one", "--args", '"cat c.txt out/app; ls /.agent-compose-source/x 2>&-"']))
        .result,
    ).toBe("made\nbuilt\n");
    await w.ok(["workflow", "fetch", "one"]);
    expect(sh("git status --short; git diff --name-only main agent-compose/one/workspace")).toBe(
      "M a.txt\n?? .env\nc.txt",
    );
    await w.ok(["-p", project, "down"]);
  },
);

dockerTest(
  "set-up may have a wider network than its agent, which cannot alter the result; a mounted workspace hides its keys",
  async () => {
    const scheduler = (command) => ({
      script: `function main() { return scheduler.shell(${JSON.stringify(command)}).output; }`,
    });
    const agents = {
      a: {
        network: "none",
        workspace: { provider: "git", url: ".", setup: "ls /sys/class/net > seen", setup_network: "open" },
        scheduler: scheduler(
          "grep -c eth0 seen; ls /sys/class/net; touch /opt/agent-compose-set-ups/*/seen 2>&- || echo refused",
        ),
      },
      b: {
        workspace: { provider: "file", path: ".", mode: "mount", read_only: true },
        scheduler: scheduler("cat a.txt .env; touch x 2>&- || echo refused"),
      },
    };
    const w = withDaemon(dockerWorld({ "a.txt": "v1\n", "agent-compose.yml": JSON.stringify({ agents }) }));
    shellOf(w)(`${COMMIT}; echo KEY=1 > .env`);
    await w.ok(["up"]);
    expect(JSON.parse((await w.invoke("a")).result_json)).toBe("1\nlo\nrefused\n");
    expect(JSON.parse((await w.invoke("b")).result_json)).toBe("v1\nrefused\n");
  },
);
