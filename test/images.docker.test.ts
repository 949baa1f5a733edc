import { expect } from "vitest";
import { BASE_IMAGE, dockerTest, dockerWorld } from "./rigs/docker.js";

function project(dockerfile, script, files = {}) {
  return dockerWorld({
    Dockerfile: `FROM ${BASE_IMAGE}\n${dockerfile}\n`,
    "agent-compose.yml": `
name: images
agents:
  a:
    image: agent-compose-test/${crypto.randomUUID()}
    build: .
    scheduler:
      sandbox_policy: sticky
      script: ${JSON.stringify(`function main() { return scheduler.shell(${JSON.stringify(script)}).output; }`)}
`,
    ...files,
  });
}
const output = async (w) => JSON.parse((await w.json(["scheduler", "invoke", "a"])).result_json);

dockerTest("up builds BuildKit syntax, honours .dockerignore, and does nothing when nothing changed", async () => {
  const w = project(
    "COPY --chmod=700 . /app/\nRUN --mount=type=cache,target=/cache echo built-$((6 * 7))",
    "cd /app && ls -A && stat -c %a kept.txt && cat kept.txt",
    { ".dockerignore": "*.secret\nagent-compose.yml\n", "kept.txt": "one", "a.secret": "no" },
  );
  expect((await w.ok(["up"])).stderr).toContain("built-42");
  expect(await output(w)).toBe(".dockerignore\nDockerfile\nkept.txt\n700\none");
  const [{ Id }] = await w.containers();

  w.write({ "a.secret": "changed" });
  const again = await w.ok(["up"]);
  expect(again.stderr).not.toContain("Building");
  expect(again.stdout).not.toMatch(/created|updated/);
  await output(w);
  expect(await w.containers()).toMatchObject([{ Id }]);

  w.write({ "kept.txt": "two" });
  await w.ok(["up"]);
  expect(await output(w)).toMatch(/two$/);
});

dockerTest("a failed build step fails up, with the step's own output", async () => {
  const w = project("RUN echo cause-$((6 * 7)) && exit 3", "true");
  const { exitCode, stderr } = await w.cli(["up"]);
  expect(exitCode).toBe(1);
  expect(stderr).toContain("cause-42");
  expect(stderr).toMatch(/error: building .* failed/);
  expect((await w.cli(["scheduler", "ls"])).exitCode).toBe(2);
});

dockerTest("an image that cannot be pulled is named, with the command that builds it", async () => {
  const w = dockerWorld({ "agent-compose.yml": "agents: {a: {image: 127.0.0.1:1/absent:1}}" });
  const { exitCode, stderr } = await w.cli(["up"]);
  expect(exitCode).toBe(1);
  expect(stderr).toContain("docker build -t 127.0.0.1:1/absent:1 ");
});

dockerTest("a project that installs the SDK's tarball offline, under its other name, runs unchanged", async () => {
  const w = project(
    "COPY entry.mjs flow.js /opt/app/",
    `npm install --offline --prefix /opt/app /opt/agent-compose/npm/agent-compose-runtime-sdk.tgz >/dev/null 2>&1
     test -d /opt/app/node_modules/@chaitin-ai/agent-compose-runtime-sdk && node /opt/app/entry.mjs`,
    {
      "flow.js":
        'export const meta = { name: "n", description: "d" };\nphase("调查");\nreturn agent("hi", { key: "k" });',
      "entry.mjs": `
        import runtime from "@chaitin-ai/agent-compose-runtime-sdk";
        const { phases, agents } = await runtime.workflowFile("/opt/app/flow.js", { provider: "mock" });
        console.log(JSON.stringify([phases, agents[0].invocationKey, agents[0].status, runtime.paths.workspace]));`,
    },
  );
  await w.ok(["up"]);
  expect(JSON.parse(await output(w))).toEqual([["调查"], "root/key:k", "done", "/workspace"]);
});

dockerTest("a container gets an init, a process limit, its resources and no new privileges", async () => {
  const w = dockerWorld({
    "agent-compose.yml": `agents: {a: {image: "${BASE_IMAGE}", resources: {cpus: 1, memory: 256m}, scheduler: {sandbox_policy: sticky, script: "function main() { return scheduler.shell('cat /proc/1/comm; grep NoNewPrivs /proc/self/status').output }"}}}`,
  });
  await w.ok(["up"]);
  expect(await output(w)).toBe("docker-init\nNoNewPrivs:\t1\n");
  const { HostConfig } = await w.docker.getContainer((await w.containers())[0].Id).inspect();
  expect(HostConfig).toMatchObject({ Memory: 256 * 2 ** 20, NanoCpus: 1e9, PidsLimit: 16_384 });
});

dockerTest(
  "ours stands in for another runner's guest image, as an image and as a base, unless Docker has it",
  async () => {
    const [absent, present] = [
      "ghcr.io/chaitin/agent-compose-guest:v1",
      `chaitin/agent-compose-guest:${crypto.randomUUID()}`,
    ];
    const agents = { a: { image: absent }, b: { build: "." }, c: { image: present } };
    const w = dockerWorld({
      Dockerfile: `ARG TAG=v2\nFROM chaitin/agent-compose-guest:\${TAG}\nRUN touch /mine\n`,
      "agent-compose.yml": JSON.stringify({ name: "other", agents }),
    });
    const [repo, tag] = present.split(":");
    await w.docker.getImage(BASE_IMAGE).tag({ repo, tag });
    const { stderr } = await w.ok(["up"]);
    expect(stderr.match(/(?<=stands in for )[^,]+/g)).toEqual(["chaitin/agent-compose-guest:v2", absent]);
    await w.ok(["run", "a", "--command", "node --version"]);
    await w.ok(["run", "b", "--command", "test -f /mine"]);
  },
);

dockerTest("the proxies of Docker's settings reach builds, and commands that have a network", async () => {
  const image = `agent-compose-test/${crypto.randomUUID()}`;
  const agents = { open: { image, build: ".", provider: "mock" }, shut: { image, provider: "mock", network: "none" } };
  const w = dockerWorld({
    Dockerfile: `FROM ${BASE_IMAGE}\nRUN echo "$HTTPS_PROXY" | cut -d@ -f2 > /built-with # ${image}\n`,
    "agent-compose.yml": JSON.stringify({ agents }),
    "../user/.docker/config.json": JSON.stringify({
      proxies: { default: { httpsProxy: "http://me:made-up@127.0.0.1:1", noProxy: ".example" } },
    }),
  });
  await w.ok(["up"]);
  const seenBy = async (agent) =>
    (await w.ok(["run", agent, "--command", 'cat /built-with; echo "$https_proxy $NO_PROXY."'])).stdout;
  expect(await Promise.all([seenBy("open"), seenBy("shut")])).toEqual([
    "127.0.0.1:1\nhttp://me:[REDACTED]@127.0.0.1:1 .example,localhost,127.0.0.1,::1.",
    "127.0.0.1:1\n .",
  ]);
});
