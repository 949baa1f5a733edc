import { cpSync, readdirSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import fc from "fast-check";
import { expect } from "vitest";
import { COMMIT, does, obeying, shellOf } from "./rigs/code.js";
import { BASE_IMAGE, dockerTest, dockerWorld } from "./rigs/docker.js";
import { serve } from "./rigs/model-server.js";
import { composeFile, withDaemon } from "./rigs/scheduled.js";
import { standIn } from "./rigs/stand-in.js";
import { eventually, META, ROOT } from "./rigs/world.js";

/** This service keeps each line that it is sent, and answers with all of them. */
const LIST = `let all = ""; require("net").createServer((s) => s.on("error", () => {}).once("data", (d) => s.end(all += d))).listen(5432)`;
const services = {
  db: {
    image: BASE_IMAGE,
    command: ["node", "-e", LIST],
    healthcheck: { test: ["CMD", "bash", "-c", ": </dev/tcp/127.0.0.1/5432"] },
  },
};
const add = (row) => `exec 3<>/dev/tcp/db/5432; printf "${row};" >&3; cat <&3`;
const sh = (on, command, options = {}) =>
  `(await ${on}shell(${JSON.stringify(command)}, ${JSON.stringify(options)})).output`;
const waitFor = (name) => `until [ -e /shared/${name} ]; do sleep 0.1; done`;

/** One agent, whose workspace is the folder `app`, and whose codex obeys. `/shared` is a folder that the test has too. */
async function project(body, { workspace = {}, files = {}, env = {}, ...agent } = {}) {
  const w = withDaemon(dockerWorld({ "flow.js": META + body, "app/a.txt": "one\n", ...files }, env));
  const agents = standIn(w, obeying);
  cpSync(join(ROOT, "test/rigs/stand-in.mjs"), join(agents.dir, "codex.mjs"));
  const user = (script) => shellOf(w)(script, join(w.dir, "app"));
  user(COMMIT);
  const a = {
    ...{ image: BASE_IMAGE, network: "none", volumes: [`${agents.dir}:/shared`], scheduler: { workflow: "flow.js" } },
    workspace: { provider: "git", url: "app", ...workspace },
    ...agent,
    env: { CODEX_BIN: "/shared/codex.mjs", STAND_IN_DIR: "/shared", ...agent.variables },
    variables: undefined,
  };
  w.write(composeFile({ a }));
  await w.ok(["up"]);
  const resultOf = (job) => {
    expect(job.error).toBeFalsy();
    return JSON.parse(job.result_json).result;
  };
  const running = async (program) => {
    for (const { Id } of await w.containers()) {
      const container = w.docker.getContainer(Id);
      const { Processes } = await container.top().catch(() => ({}));
      const found = Processes?.find((fields) => fields.at(-1).endsWith(program));
      if (found) return { container, pid: Number(found[1]) };
    }
    throw new Error(`no container runs ${program}`);
  };
  const sandboxes = async () => (await w.json(["sandbox", "ls", "--all"])).sandboxes;
  return { ...w, agents, user, resultOf, running, sandboxes, result: async () => resultOf(await w.invoke("a")) };
}

dockerTest("worktrees share no file, home or service, and each is at the workspace's own path", async () => {
  const w = await project(
    `await shell("echo two > a.txt; git commit -qam two");
    return pipeline(["x", "y"], async (name) => {
      const tree = await worktree();
      await tree.agent(name + "$ echo " + name + " | tee -a a.txt ~/mine /shared/" + name);
      await tree.shell(${JSON.stringify(`${waitFor("x")}; ${waitFor("y")}`)});
      return ${sh("tree.", `pwd; cat deps/a.txt ~/mine; ${add("$(cat ~/mine)")}`)};
    });`,
    { services, workspace: { setup: "mkdir deps; ln -s $PWD/a.txt deps" } },
  );
  expect(await w.result()).toEqual(["/workspace\ntwo\nx\nx\nx;", "/workspace\ntwo\ny\ny\ny;"]);
  expect(await w.containers()).toEqual([]);
  await eventually(async () => expect(await w.sandboxes()).toHaveLength(1));
});

dockerTest(
  "at the limit, an idle container gives way, and the next one's service gets the earlier commands",
  async () => {
    const w = await project(
      `const [x, y] = [await worktree(), await worktree()];
    await x.shell(${JSON.stringify(add("$(cat a.txt)"))});
    await x.shell(${JSON.stringify(add("alone"))}, { inputs: [] });
    await ${does("edit", "echo two > a.txt", {}, "x.")};
    await y.shell("true");
    return ${sh("x.", add("$(cat a.txt)"))};`,
      { services, env: { AGENT_COMPOSE_MAX_SANDBOXES: "1" } },
    );
    expect(await w.result()).toBe("one;two;");
  },
);

dockerTest("a retry fills the workspace's fresh service again, and undoes no edit", async () => {
  const w = await project(
    `await shell(${JSON.stringify(`echo built > b.txt; ${add("$(cat a.txt)")}`)});
    await ${does("edit", "echo two | tee a.txt > b.txt")};
    return ${sh("", `test -e /shared/go && cat b.txt && ${add("test")}; test -e /shared/go`, { rejectOnFailure: true })};`,
    { services },
  );
  await w.invoke("a");
  const [failed] = await w.jobsAre(["failed"]);
  w.agents.release("go");
  expect(w.resultOf(await w.json(["scheduler", "retry", failed.id]))).toBe("two\none;test;");
  expect(w.agents.launches()).toHaveLength(1);
});

dockerTest(
  "a change to a lockfile gets its own set-up, which reaches the registry but not the rest of setup_network",
  async () => {
    const [registry, secret] = [await serve(createServer()), await serve(createServer())];
    const reach = `const proxy = new URL(process.env.HTTPS_PROXY);
    for (const port of [${registry}, ${secret}]) await new Promise((done) => (process.getBuiltinModule("http"))
      .request({ host: proxy.hostname, port: proxy.port, method: "CONNECT", path: "127.0.0.1:" + port })
      .on("connect", ({ statusCode }, socket) => done(socket.destroy(), console.log(statusCode))).end());`;
    const w = await project(
      `const tree = await worktree();
    await tree.shell("echo new > go.sum");
    const look = async (base) => ${sh("(await worktree({ base })).", "cat made ~/made; git status --short")};
    const changed = await worktree({ base: await tree.change() });
    return [await look(), await look("other"), ${sh("changed.", "cat made ~/made; git status --short; node reach.mjs")}];`,
      {
        files: { "app/go.sum": "old\n", "app/reach.mjs": reach },
        variables: { NPM_CONFIG_REGISTRY: `http://127.0.0.1:${registry}` },
        workspace: {
          setup: "cp go.sum made; node reach.mjs >> ~/made; echo edited >> a.txt",
          setup_network: { allow: [`127.0.0.1:${registry}`, `127.0.0.1:${secret}`] },
        },
      },
    );
    w.user("git checkout -qb other; echo other > go.sum; git commit -qam other; git checkout -q main");
    expect(await w.result()).toEqual(["old\n200\n200\n", "other\n200\n200\n", "new\n200\n403\n403\n403\n"]);
  },
);

const INTERRUPTED = `const tree = await worktree();
  await tree.shell(${JSON.stringify(add("first"))});
  await ${does("edit", `echo more >> a.txt; touch /shared/begun; ${waitFor("go")}`, {}, "tree.")};
  return ${sh("tree.", `cat a.txt; ${add("last")}`)};`;

dockerTest.for([
  ["the daemon", (w) => w.killDaemon(), "one\nmore\n"],
  ["its container", async (w) => (await w.running("worktree.js")).container.kill(), "one\nmore\nmore\n"],
  ["the engine", async (w) => process.kill((await w.running("engine.js")).pid, "SIGKILL"), "one\nmore\nmore\n"],
  ["the engine's container", async (w) => (await w.running("engine.js")).container.kill(), "one\nmore\nmore\n"],
])("when %s is killed, a call goes on with what it had made", async ([, kill, made]) => {
  const w = await project(INTERRUPTED, { services });
  const job = w.invoke("a");
  await eventually(() => expect(readdirSync(w.agents.dir)).toContain("begun"));
  await kill(w);
  await eventually(() => expect(w.agents.launches()).toHaveLength(made.split("more").length - 1));
  w.agents.release("go");
  expect(w.resultOf(await job)).toBe(`${made}first;last;`);
  expect(await w.containers()).toEqual([]);
});

// `KILL_SEEDS=1-40` runs other seeds than CI does.
const [first, last = first] = (process.env.KILL_SEEDS ?? "1").split("-").map(Number);

dockerTest.for(Array.from({ length: last - first + 1 }, (_none, at) => first + at))(
  "kills at the moments of seed %i leave a right result, and nothing in Docker",
  async (seed) => {
    const w = await project(
      `return pipeline(["x", "y"], async (name) => {
        const tree = await worktree();
        await tree.shell(${JSON.stringify(add("first"))});
        await tree.agent(name + "$ echo " + name + " > a.txt; sleep 1");
        return ${sh("tree.", `cat deps/a.txt ~/made; ${add("last")}`)};
      });`,
      { services, workspace: { setup: "mkdir deps; ln -s $PWD/a.txt deps; echo made > ~/made" } },
    );
    const kills = {
      daemon: () => w.killDaemon(),
      engine: async () => process.kill((await w.running("engine.js")).pid, "SIGKILL"),
      sandbox: async () => (await w.running("engine.js")).container.kill(),
      worktree: async () => (await w.running("worktree.js")).container.kill(),
    };
    const invoked = w.cli(["scheduler", "invoke", "a"]);
    await eventually(async () => expect(await w.jobs()).toHaveLength(1));
    const blow = fc.tuple(fc.integer({ min: 0, max: 4000 }), fc.constantFrom(...Object.keys(kills)));
    for (const [waitMs, victim] of fc.sample(fc.noBias(blow), { seed, numRuns: 2 })) {
      await sleep(waitMs);
      await kills[victim]().catch(() => undefined); // It is not there at this moment.
      await w.ok(["project", "ls"]);
    }
    await invoked;
    const [job] = await w.jobs();
    expect(w.resultOf(job)).toEqual(["x\nmade\nfirst;last;", "y\nmade\nfirst;last;"]);
    expect(await w.containers()).toEqual([]);
    await w.ok(["down"]);
    const filters = { label: [`agent-compose.home=${w.home}`] };
    const { Volumes } = await w.docker.listVolumes({ filters });
    expect([await w.docker.listImages({ filters }), await w.docker.listNetworks({ filters }), Volumes]).toEqual([
      [],
      [],
      [],
    ]);
  },
);
