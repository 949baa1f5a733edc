import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished } from "vitest";
import { cluster, temporalServer, temporalTest } from "./rigs/cluster.js";
import { COMMIT, does, obeying, shellOf } from "./rigs/code.js";
import { ODW_COMPANIONS, TWO_CALLS } from "./rigs/dialect-files.js";
import { freePort, startBucket } from "./rigs/servers.mjs";
import { eventually, META } from "./rigs/world.js";

const server = temporalServer({ fullAt: 40 });
const REMOTE = ["--agent", "helper"];

temporalTest("a large prompt and a 10 MB result travel through a bucket, and are not in the history", async () => {
  const bucket = await startBucket();
  onTestFinished(bucket.remove);
  const w = cluster(server, ({ prompt }) => `${prompt.length} ${"结x".repeat(2_500_000)}!`, { env: bucket.env });
  await w.workers(1);
  const body = `const reply = await agent("p".repeat(3e6)); return reply === "3000000 " + "结x".repeat(2500000) + "!";`;
  expect(await w.run(body, ...REMOTE)).toMatchObject({ status: "completed", result: true });
  expect(await bucket.list()).toMatch(/<Size>1000\d{4}<\/Size>/);
  const sizes = await eventually(async () => {
    const all = [...(await w.workflows("agentComposeCall")), ...(await w.workflows("agentComposeRun"))];
    expect(all.map(({ status }) => status.name)).toEqual(["COMPLETED", "COMPLETED"]);
    return all.map(({ historySize }) => historySize);
  });
  for (const size of sizes) expect(size).toBeLessThan(20_000);

  const apart = await w.json(["workflow", "run", "flow.js", ...REMOTE], {
    env: { AGENT_COMPOSE_STORE: join(w.base, "own") },
  });
  expect(apart.error.message).toContain("need the same AGENT_COMPOSE_STORE");
  const refused = await w.json(["workflow", "run", "flow.js", ...REMOTE], { env: { AWS_SECRET_ACCESS_KEY: "wrong" } });
  expect(refused.error.message).toContain("cannot use the store s3://runs/values: it answered 403");
});

temporalTest(
  "workers get the files as they are, changes come back as a branch, and a run is steered as a local one is",
  async () => {
    const scheduler = { workflow: { file: "nightly.js" } };
    const files = { "note.txt": "committed", "nightly.js": `${META}return agent(args.prompt);` };
    const w = cluster(
      server,
      async ({ prompt, fs, attempt, fail, until, useTool }) => {
        if (prompt === "read") return fs.existsSync("note.txt") ? fs.readFileSync("note.txt", "utf8") : "nothing";
        if (prompt === "write") await useTool("write").then(() => fs.writeFileSync("note.txt", "changed"));
        if (prompt === "quota" && attempt === 1) await fail("You've hit your usage limit.");
        if (prompt === "held") await until("go");
      },
      { files, agent: { scheduler } },
    );
    await w.workers(1);
    const outside = await w.cli(["workflow", "run", "nightly.js", "--args", '{"prompt": "read"}', ...REMOTE]);
    expect(outside.stdout).toContain("nothing");
    expect(outside.stderr).toContain("workers get an empty workspace");

    const git = async (...args) =>
      (await w.exec("git", ["-c", "user.name=t", "-c", "user.email=t@example.com", ...args])).stdout;
    for (const args of [["init"], ["add", "note.txt"], ["commit", "-m", "first"]]) await git(...args);
    w.write({ "note.txt": "not committed" });
    const both = await w.run('await agent("write", { isolation: "worktree" }); return agent("read");', ...REMOTE);
    expect(both.result).toBe("not committed");
    const branch = await git("branch", "--list", "agent-compose/*", "--format=%(refname)");
    expect(await git("show", `${branch}:note.txt`)).toBe("changed");
    expect(readFileSync(join(w.dir, "note.txt"), "utf8")).toBe("not committed");

    w.agents.take();
    expect((await w.run('return agent("x", { permissions: "full" });', ...REMOTE)).error.message).toContain(
      'needs isolation: "worktree"',
    );
    expect((await w.run('return agent("x");', "--agent", "stranger")).error.message).toContain(
      'has no agent "stranger"',
    );
    const overspent = await w.run('await agent("a"); await agent("b");', ...REMOTE, "--token-budget", "50");
    expect(overspent).toMatchObject({ status: "failed", error: { code: "budget" } });
    expect(w.agents.take()).toEqual(["a"]);

    w.write({ "flow.js": `${META}return [await agent("quota"), await agent("held"), await agent("last")];` });
    await w.ok(["workflow", "run", "flow.js", ...REMOTE, "--detach", "--run-id", "r"]);
    await w.until("r", { status: "parked" });
    await w.ok(["workflow", "resume", "r"]);
    await eventually(() => expect(w.agents.launches().at(-1).prompt).toBe("held"));
    await w.ok(["workflow", "pause", "r"]);
    w.agents.release("go");
    await w.until("r", { status: "paused", counts: { done: 2, queued: 1 } });
    await w.ok(["workflow", "resume", "r"]);
    await w.until("r", { status: "completed" });
    expect(w.agents.take()).toEqual(["quota", "quota", "held", "last"]);

    const long = await w.run('for (let n = 0; n < 8; n++) await agent("step " + n); return "end";', ...REMOTE);
    expect(long.result).toBe("end");
    expect(w.agents.take()).toHaveLength(8);
    await eventually(async () => {
      const parts = (await w.workflows("agentComposeRun")).filter(({ workflowId }) => workflowId.includes(long.runId));
      expect(new Set(parts.map(({ status }) => status.name))).toEqual(new Set(["CONTINUED_AS_NEW", "COMPLETED"]));
    });

    await w.ok(["up"]);
    const job = await w.json(["scheduler", "invoke", "helper", "--payload", '{"prompt": "nightly"}']);
    expect(JSON.parse(job.result_json).result).toBe("re: nightly");
    expect(w.agents.launches().at(-1).cwd).toContain("/workers/");
    expect((await w.json(["workflow", "resume", job.runs[0].run_id])).cachedCount).toBe(1);
    expect(existsSync(join(w.home, "store"))).toBe(true);
  },
);

temporalTest("the calls of every dialect go to the workers", async () => {
  const w = cluster(server, () => ({ findings: [] }), { files: { ...TWO_CALLS, ...ODW_COMPANIONS } });
  await w.workers(1);
  for (const file of Object.keys(TWO_CALLS)) {
    const run = await w.json(["workflow", "run", file, ...REMOTE, "-p", "codex", "--agent-profile", "helper"]);
    expect(run, file).toMatchObject({ status: "completed", failedCount: 0, agentCount: 2 });
    expect(w.agents.take().map((prompt) => /<\w+>/.exec(prompt)[0])).toEqual(["<one>", "<two>"]);
  }
});

temporalTest("with no server, a worker says so, and a run fails and gives its script no null", async () => {
  const address = `127.0.0.1:${await freePort()}`;
  const w = cluster({ address }, () => {});
  expect((await w.cli(["worker"])).stderr).toBe(
    `error: cannot reach Temporal at ${address}: Connection refused. Check TEMPORAL_ADDRESS`,
  );
  const run = await w.run('return parallel([() => agent("x")]);', ...REMOTE);
  expect(run).toMatchObject({ status: "failed", error: { message: expect.stringContaining("cannot reach Temporal") } });
});

temporalTest(
  "a secret in an answer is not in the history, and reaches the script of a caller that has it",
  async () => {
    const w = cluster(server, () => "hunter2", { env: { DB_PASSWORD: "hunter2" } });
    const compose = JSON.parse(readFileSync(join(w.dir, "agent-compose.yml"), "utf8"));
    compose.agents.helper.env.DB_PASSWORD = { value: "hunter2", secret: true };
    w.write({ "agent-compose.yml": JSON.stringify(compose) });
    await w.workers(1);
    const lengthWith = async (...flags) =>
      (await w.run('return (await agent("x")).length;', "--executor", "temporal", ...flags)).result;
    expect([await lengthWith("--redact-env", "DB_PASSWORD"), await lengthWith()]).toEqual([7, "[REDACTED]".length]);
    const { workflowId } = await eventually(
      async () => (await w.workflows("agentComposeCall"))[0] ?? expect.unreachable(),
    );
    expect(JSON.stringify(await server.client.workflow.getHandle(workflowId).result())).toMatch(
      /"text":"\[REDACTED:\w+\]"/,
    );
  },
);

temporalTest("a worktree's calls find each other's work on any worker, which keeps only a few commits", async () => {
  const w = cluster(server, obeying, {
    files: {
      "a.txt": "0",
      "big.bin": "large\n",
      ".gitattributes": "*.bin filter=lfs -text",
      ".gitignore": "out/\nflow.js",
    },
  });
  const sh = shellOf(w);
  sh(`git lfs install --skip-repo; ${COMMIT}`);
  await w.workers(1);
  const body = `const tree = await worktree();
    await ${does("fix", "echo made > new.bin; git add -A; git commit -qm mine; git stash -uq --keep-index; echo edit > a.txt", {}, "tree.")};
    await tree.shell("mkdir out; echo built > out/app");
    return [await ${does("look", "cat a.txt big.bin new.bin out/app; git log -1 --format=%s", {}, "tree.")}, await tree.change()];`;
  const { result, error } = await w.run(body, ...REMOTE);
  expect(result?.[0], error?.message).toBe("edit\nlarge\nmade\nbuilt\nmine");
  expect(sh(`git cat-file --filters ${result[1].branch}:new.bin`)).toBe("made");

  let { runId } = await w.run(`return ${does("read", "cat a.txt")};`, ...REMOTE);
  for (const text of "1234") {
    sh(`echo ${text} > a.txt; git commit -qam next`);
    const next = await w.json(["workflow", "resume", runId]);
    expect(next.result).toBe(text);
    runId = next.runId;
  }
  sh("echo dirty > a.txt; echo KEY=made-up > .env");
  expect((await w.json(["workflow", "resume", runId])).result).toBe("dirty");
  expect((await w.run(`return ${does("keys", "test -e .env || echo none")};`, ...REMOTE)).result).toBe("none");
  expect(sh("ls -d ../home/workers/1/projects/*/helper/runs/pinned/* | wc -l")).toBe("4");
});

temporalTest("workers see a submodule as it is, with a file that was deleted in it gone", async () => {
  const w = cluster(server, obeying, { files: { ".gitignore": "flow.js" } });
  const sh = shellOf(w);
  sh(`mkdir ../lib; (cd ../lib; echo one > x; echo one > y; ${COMMIT}); git init -q -b main`);
  sh(`git -c protocol.file.allow=always submodule -q add "$PWD/../lib" lib; ${COMMIT}; rm lib/y; echo two > lib/x`);
  await w.workers(1);
  expect((await w.run(`return ${does("look", "ls lib; cat lib/x")};`, ...REMOTE)).result).toBe("x\ntwo");
});

temporalTest("workers see the submodule of a worktree's base, and one that was moved during the run", async () => {
  const w = cluster(server, obeying, { files: { ".gitignore": "flow.js" } });
  const sh = shellOf(w);
  sh(`mkdir ../lib; (cd ../lib; echo one > x; echo one > y; ${COMMIT}; git rm -q y; echo two > x; ${COMMIT})`);
  sh(`git init -q -b main; git -c protocol.file.allow=always submodule -q add "$PWD/../lib" lib; ${COMMIT}`);
  sh(`git branch newer; git -C lib checkout -q HEAD~; ${COMMIT}`);
  await w.workers(1);
  const look = (name, on) => does(name, "ls lib; cat lib/x", {}, on);
  const body = `const seen = [await ${look("first")}, await ${look("second", '(await worktree({ base: "newer" })).')}];
    await shell("git checkout -q newer && git -C lib checkout -q -", { rejectOnFailure: true });
    return [...seen, await ${look("third")}];`;
  const { error, result } = await w.run(body, ...REMOTE, "--allow-shell");
  expect(error ?? result).toEqual(["x\ny\none", "x\ntwo", "x\ntwo"]);
});

temporalTest("a worktree's command runs again when the compose file gives the workers another image", async () => {
  const w = cluster(server, obeying, { files: { ".gitignore": "flow.js\nagent-compose.yml" } });
  const sh = shellOf(w);
  sh(COMMIT);
  await w.workers(1);
  const first = await w.run('return (await (await worktree()).shell("date +%N")).output;', ...REMOTE);
  const again = ({ runId }) => w.json(["workflow", "run", "flow.js", "--resume", runId, ...REMOTE]);
  const same = await again(first);
  expect(same.result).toBe(first.result);
  sh(`sed -i 's/"system_prompt"/"image":"other",&/' agent-compose.yml`);
  expect((await again(same)).result).not.toBe(first.result);
});
