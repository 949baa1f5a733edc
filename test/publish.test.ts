import { once } from "node:events";
import { existsSync, readFileSync } from "node:fs";
import { createServer, request } from "node:http";
import { join } from "node:path";
import { buffer } from "node:stream/consumers";
import { expect, test } from "vitest";
import { fetchGitSource } from "../daemon/workspaces/git-source.js";
import { Mirror } from "../daemon/workspaces/mirror.js";
import { COMMIT, shellOf } from "./rigs/code.js";
import { giteaServer, repositoryOf, sampleOnForge } from "./rigs/forge.js";
import { serve } from "./rigs/model-server.js";
import { composeFile, withDaemon } from "./rigs/scheduled.js";
import { freePort, hasGitea } from "./rigs/servers.mjs";
import { standIn } from "./rigs/stand-in.js";
import { eventually, META, world } from "./rigs/world.js";

const gitea = giteaServer();
const forgeTest = test.skipIf(!hasGitea);

/** Gitea takes note of a push a little later, and until then has no pull requests for the repository. */
const hasFirstPush = (repo) => eventually(async () => expect((await repo.api("GET", "")).empty).toBe(false));

/** Deploys a sample on the local driver, with the stand-in. */
async function upWithStandIn(w) {
  const { CODEX_BIN, STAND_IN_DIR } = w.env;
  w.write({
    "agent-compose.yml": `${readFileSync(join(w.dir, "agent-compose.yml"), "utf8")}\nvariables: ${JSON.stringify({ CODEX_BIN, STAND_IN_DIR })}\n`,
  });
  await w.ok(["up", "--driver", "local"]);
}

forgeTest(
  "on the host, a branch has one pull request, a refusal costs nothing, and nobody's commit is overwritten",
  async () => {
    const w = world(
      { "a.txt": "v1", ".gitignore": "flow.js", ".gitattributes": "*.bin filter=lfs -text" },
      { GITEA_TOKEN: "wrong" },
    );
    const [repo, sh] = [await gitea.repository(), shellOf(w)];
    const agents = standIn(w, ({ prompt, fs }) => fs.writeFileSync("data.bin", prompt));
    sh(
      `git lfs install --skip-repo; ${COMMIT}; git remote add origin ${repo.url}; git push -q ${repo.login} main main:one main:two`,
    );
    const body = `const tree = await worktree(); await tree.agent(args);
    const pull = await publish(await tree.change(), { branch: "agent/fix", title: args, body: "cc @team\\n/merge" });
    return [pull, await comment(1, "about " + args)];`;
    const night = (name) => w.run(body, "--args", JSON.stringify(name), "--allow-publish");
    const { runId, error } = await w.run(body, "--args", '"first"');
    expect(error.message).toContain("--allow-publish");
    expect((await w.json(["workflow", "resume", runId, "--allow-publish"])).error.message).toMatch(
      /not published: the server refused the token.*Authentication failed/,
    );

    w.env.GITEA_TOKEN = gitea.token;
    const [pull] = (await w.json(["workflow", "resume", runId])).result;
    expect(agents.take()).toEqual(["first"]);
    // More than a page of newer ones.
    for (const head of ["one", "two"]) {
      await repo.api("POST", `/contents/${head}`, { branch: head, content: "eA==" });
      await repo.api("POST", "/pulls", { head, base: "main", title: head });
    }
    expect((await night("second")).result[0].url).toBe(pull.url);
    expect(await repo.api("GET", "/pulls/1")).toMatchObject({
      title: "WIP: second",
      draft: true,
      body: "cc @\u200bteam\n\u200b/merge",
    });
    expect(await repo.api("GET", "/issues/1/comments")).toMatchObject([
      { body: expect.stringMatching(/^about second/) },
    ]);

    expect(
      sh(
        `git clone -q -b agent/fix ${repo.login} ../other; cd ../other; cat data.bin; echo mine > b.txt; git add -A; git commit -qm mine; git push -q >&2`,
      ),
    ).toBe("second");
    expect((await night("third")).error.message).toContain("someone else has committed on agent/fix");
  },
);

forgeTest("what people did to a pull request stands, also once its repository is renamed", async () => {
  const w = world({ "a.txt": "v1", ".gitignore": "flow.js" }, { GITEA_TOKEN: gitea.narrowToken });
  const [repo, sh] = [await gitea.repository(), shellOf(w)];
  sh(`${COMMIT}; git remote add origin ${repo.url}; git push -q ${repo.login} main`);
  sh("git config user.name Bot; git config user.email bot@example.invalid");
  const body = `const tree = await worktree(); await tree.shell("echo " + args + " > a.txt");
    const pull = await publish(await tree.change(), { branch: "agent/fix", title: args, body: args });
    await comment(1, args); return pull;`;
  const night = async (name) => {
    const { result, error } = await w.run(body, "--args", JSON.stringify(name), "--allow-publish", "--allow-shell");
    expect(error).toBeFalsy();
    return result;
  };
  await hasFirstPush(repo);
  const { full_name: path } = await repo.api("PATCH", "", { name: "renamed" });
  const api = (method, rest, given = undefined) => gitea.api(method, `/repos/${path}${rest}`, given);

  await night("first");
  await api("PATCH", "/pulls/1", { title: "Mine" });
  const second = await night("second");
  expect(await api("GET", "/pulls/1")).toMatchObject({ title: "Mine", body: "second" });
  expect(await api("GET", "/issues/1/comments")).toMatchObject([{ body: expect.stringMatching(/^second/) }]);
  expect(await api("GET", "/branches/agent/fix")).toMatchObject({
    commit: { id: second.commit, message: "second\n", author: { email: "bot@example.invalid" } },
  });

  await eventually(() =>
    expect(sh(`git ls-remote ${repo.login} refs/pull/1/head 2>/dev/null`)).toContain(second.commit),
  );
  await api("PATCH", "/pulls/1", { state: "closed" });
  await api("DELETE", "/branches/agent/fix");
  expect(await night("second")).toEqual(second);
  expect(await api("GET", "/branches")).toMatchObject([{ name: "main" }]);
  expect((await night("third")).url).toMatch(/pulls\/2$/);
});

forgeTest("LFS content goes out and comes back through a proxy that refuses two Authorization headers", async () => {
  const w = world(
    { ".gitignore": "flow.js", ".gitattributes": "*.bin filter=lfs -text" },
    { GITEA_TOKEN: gitea.token },
  );
  const [repo, sh] = [await gitea.repository(), shellOf(w)];
  const { origin, pathname } = new URL(repo.url);
  const relayed = [];
  const proxy = createServer(async (asked, answer) => {
    if (asked.headersDistinct.authorization?.length > 1) return void answer.writeHead(400).end();
    const [reply] = await once(
      asked.pipe(request(origin + asked.url, { method: asked.method, headers: asked.headers })),
      "response",
    );
    relayed.push(`${asked.method} ${asked.url.includes("/lfs/objects/") ? "lfs" : ""} ${reply.statusCode}`);
    const bytes = await buffer(reply);
    const { "content-length": _length, ...headers } = reply.headers;
    answer
      .writeHead(reply.statusCode, headers)
      .end(asked.url.endsWith("/batch") ? String(bytes).replaceAll(origin, front) : bytes);
  });
  const front = `http://127.0.0.1:${await serve(proxy)}`;
  sh(
    `git lfs install --skip-repo; ${COMMIT}; git remote add origin ${front}${pathname}; git push -q ${repo.login} main`,
  );
  await hasFirstPush(repo);
  sh("git config --global credential.helper store");
  const body = `const tree = await worktree(); await tree.shell("echo large > data.bin");
    return publish(await tree.change(), { branch: "agent/fix", title: "T" });`;
  expect((await w.run(body, "--allow-publish", "--allow-shell")).error).toBeFalsy();
  expect(existsSync(join(w.env.HOME, ".git-credentials"))).toBe(false);

  const mirror = new Mirror(join(w.base, "mirror"));
  await fetchGitSource(mirror, { url: front + pathname, ref: "agent/fix", token: gitea.token }, "/", undefined);
  expect(relayed).toEqual(expect.arrayContaining(["PUT lfs 200", "GET lfs 200"]));
});

forgeTest("the migration sample opens one pull request, which lists what was rejected", async () => {
  const w = withDaemon(world());
  standIn(w, ({ prompt, fs }) =>
    fs.writeFileSync(/only (.*)\.$/.exec(prompt)[1], prompt.includes("b.js") ? "broken" : "new"),
  );
  const files = {
    "a.js": "old",
    "b.js": "old",
    "c.js": "old",
    "package.json": '{"scripts": {"test": "! grep -l broken *.js"}}',
  };
  const repo = await sampleOnForge(w, gitea, "migration", files);
  await upWithStandIn(w);
  const job = w.invoke("migrator", "--payload", '{"task": "Renew.", "files": "*.js", "test": "! grep -l broken *.js"}');
  const question = await eventually(
    async () => (await w.json(["workflow", "questions"])).questions[0] ?? expect.unreachable(),
  );
  expect(question.detail).toMatch(/a\.js[\s\S]*\+new[\s\S]*c\.js/);
  expect(await repo.api("GET", "/pulls")).toEqual([]);
  await w.ok(["workflow", "approve", question.runId]);
  expect(await job).toMatchObject({ status: "succeeded" });
  expect(await repo.api("GET", "/pulls")).toMatchObject([
    {
      head: { ref: expect.stringMatching(/^agent\/migration-\w+$/) },
      body: expect.stringMatching(/2 of 3[\s\S]*b\.js: the check exited with code 1/),
    },
  ]);

  // The rejected change is nowhere else, so its job is spared. One that published all is not.
  const left = async () => (await w.ok(["scheduler", "prune", "--force"])) && w.jobs();
  expect(await left()).toHaveLength(1);
  const whole = w.invoke("migrator", "--payload", '{"task": "Renew.", "files": "[ac].js", "branch": "agent/whole"}');
  const next = await eventually(
    async () => (await w.json(["workflow", "questions"])).questions[0] ?? expect.unreachable(),
  );
  await w.ok(["workflow", "approve", next.runId]);
  expect(await whole).toMatchObject({ status: "succeeded" });
  expect(await left()).toMatchObject([{ run_id: (await job).jobs[0].id }]);
});

forgeTest("a job on an event's commit writes one comment, which each push updates", async () => {
  const script =
    'return comment(args.number, workspace.commit.slice(0, 7) + ":\\n\\n- " + (await agent("Read.", { permissions: "read-only" })));';
  const listen = `127.0.0.1:${await freePort()}`;
  const w = withDaemon(world({ "w.js": META + script }, { HTTP_LISTEN: listen }));
  standIn(w, ({ fs }) => fs.readFileSync("a.txt", "utf8").trim());
  const repo = await repositoryOf(w, gitea, { "a.txt": "main" });
  const config = { url: `http://${listen}/api/webhooks/webhook.forge`, content_type: "json", secret: "made-up-secret" };
  await repo.api("POST", "/hooks", {
    type: "gitea",
    active: true,
    events: ["pull_request", "pull_request_sync"],
    config,
  });
  const trigger = {
    event: "webhook.forge.pull_request",
    when: { action: ["opened", "synchronized"] },
    checkout: "pull_request.head.sha",
  };
  const workspace = { provider: "git", url: repo.url, token: gitea.token };
  const a = { workspace, publish: { branches: [] }, scheduler: { workflow: "w.js", triggers: [trigger] } };
  w.write(composeFile({ a }, { webhooks: { forge: { signature_secret: config.secret } } }));
  await upWithStandIn(w);
  const pushed = async (text, statuses) => {
    repo.sh(`git checkout -qB topic; echo ${text} > a.txt; git commit -qam ${text}; git push -q origin topic`);
    if (statuses.length === 1) await repo.api("POST", "/pulls", { head: "topic", base: "main", title: "Topic" });
    await w.jobsAre(statuses);
    expect(await repo.api("GET", "/issues/1/comments")).toMatchObject([
      { body: expect.stringContaining(`${repo.sh("git rev-parse --short=7 HEAD")}:\n\n- ${text}`) },
    ]);
  };
  await pushed("first", ["succeeded"]);
  await repo.api("PATCH", "/pulls/1", { title: "Renamed" });
  await pushed("second", ["succeeded", "succeeded"]);
});

test("the daemon holds each change to the policy, and with a plain remote only pushes", async () => {
  const edits = {
    "agent/fine": "echo fine > a.txt",
    main: "echo x > a.txt",
    elsewhere: "echo x > a.txt",
    "agent/leak": "echo $DB_PASSWORD > key; git add -A; git commit -qm key; git rm -q key; echo x > a.txt",
    "agent/wide": "touch 1 2 3",
    "agent/ci": "mkdir .GitHub; echo x > .GitHub/ci.yml",
  };
  const script = `${META}return pipeline(Object.entries(${JSON.stringify(edits)}), async ([branch, edit]) => {
    const tree = await worktree(); await tree.shell(edit);
    return publish(await tree.change(), { branch, title: "T" }).then(({ url }) => url, (error) => error.message); });`;
  const w = withDaemon(world({ "a.txt": "v1", "w.js": script }));
  const sh = shellOf(w);
  sh(`${COMMIT}; git clone -q --bare . ../remote.git`);
  const agent = {
    workspace: { provider: "git", url: "../remote.git" },
    env: { DB_PASSWORD: { value: "hunter2-made-up", secret: true } },
    scheduler: { workflow: "w.js" },
  };
  w.write({
    "agent-compose.yml": JSON.stringify({
      agents: { plain: agent, a: { ...agent, publish: { approval: "none", max_files: 2 } } },
    }),
  });
  await w.ok(["up", "--driver", "local"]);
  const resultOf = async (job) => JSON.parse((await job).result_json).result;
  expect(await resultOf(w.invoke("plain"))).toEqual(Array(6).fill(expect.stringContaining("may not publish")));
  expect(await resultOf(w.invoke("a", "--mock"))).toEqual(Array(6).fill(null));

  const job = w.invoke("a");
  const question = await eventually(
    async () => (await w.json(["workflow", "questions"])).questions[0] ?? expect.unreachable(),
  );
  expect(question.text).toContain("protected files: .GitHub/ci.yml");
  await w.ok(["workflow", "approve", question.runId, "--answer", "no"]);
  const refusals = [
    "is the default branch",
    "does not match agent/*",
    "holds the value of a secret",
    "max_files allows 2",
    "was declined by",
  ];
  expect(await resultOf(job)).toEqual([null, ...refusals.map((why) => expect.stringContaining(why))]);
  expect(sh("git -C ../remote.git branch --format='%(refname:short)'")).toBe("agent/fine\nmain");
});
