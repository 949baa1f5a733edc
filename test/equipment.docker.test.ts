import { once } from "node:events";
import { readdirSync, readFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { BASE_IMAGE, CODEX_IMAGE, dockerTest, dockerWorld } from "./rigs/docker.js";
import { modelServer } from "./rigs/model-server.js";
import { composeFile } from "./rigs/scheduled.js";
import { ROOT, world } from "./rigs/world.js";

dockerTest("an agent has its workspace, volumes, variables, skills and MCP servers", async () => {
  const model = await modelServer(() => "done");
  const name = `p${crypto.randomUUID().slice(0, 8)}`;
  const agent = {
    image: CODEX_IMAGE,
    workspace: { name: "code" },
    volumes: ["cache:/cache", "./tools:/tools:ro"],
    env: { B: "agent" },
    skills: ["./skills/haiku"],
    mcp_servers: "facts",
  };
  const top = {
    name,
    variables: { A: "project", B: "project" },
    workspaces: { code: { provider: "git", url: "./repo", ref: "v1", target: "src" } },
    volumes: { cache: {} },
    mcp_servers: { facts: { type: "local", command: "node", args: ["/tools/mcp.mjs"], env: { WORD: "${WORD}" } } },
  };
  const w = dockerWorld({
    ...composeFile({ a: agent }, top),
    ".env": `WORD=heron\nOPENAI_API_KEY=dummy\nOPENAI_BASE_URL=${model.url}\nLLM_MODEL=scripted\n`,
    "repo/f": "first\n",
    "tools/mcp.mjs": readFileSync(join(ROOT, "test/rigs/mcp-server.mjs")),
    "skills/haiku/SKILL.md": "---\nname: haiku\ndescription: Writes seventeen syllables.\n---\nCount them.\n",
  });
  const commit = "git -c user.name=t -c user.email=t@localhost commit -qam m";
  await w.exec("sh", ["-ec", `cd repo; git init -q; git add f; ${commit}; git tag v1; echo second > f; ${commit}`]);
  await w.ok(["up"]);
  const run = async (command) => (await w.ok(["run", "a", "--rm", "--command", command])).stdout;
  expect(await run("cat src/f; echo $A $B; echo kept > /cache/f; touch /tools/x 2>/dev/null || echo refused")).toBe(
    "first\nproject agent\nrefused",
  );
  expect(await run("cat /cache/f")).toBe("kept");

  await w.ok(["run", "a", "--prompt", "hi"]);
  expect(JSON.stringify(model.requests[0].body)).toContain("haiku/SKILL.md");
  expect(JSON.stringify(model.requests[0].body)).toContain("whisper");
  await w.docker.getVolume(`${name}_cache`).remove();
});

dockerTest("build works before up, and its image is listed, run in, inspected and removed", async () => {
  const image = `built-${crypto.randomUUID()}`;
  const w = dockerWorld({
    ...composeFile({ a: { build: { tags: [`${image}:1`], args: { WORD: "file" } } } }),
    Dockerfile: `FROM ${BASE_IMAGE}\nARG WORD\nENV WORD=$WORD\n`,
  });
  await w.ok(["build", "-t", `${image}:2`, "--build-arg", "WORD=a=b"]);
  expect((await w.json(["images", "--query", image])).images).toMatchObject([{ tags: [`${image}:1`, `${image}:2`] }]);
  expect((await w.json(["inspect", "image", `${image}:2`])).Config.Env).toContain("WORD=a=b");
  await w.ok(["up"]);
  const { output, sandbox_id } = await w.json(["run", "a", "--keep-running", "--command", "echo $WORD"]);
  expect(output).toBe("file\n");

  const [{ Labels }] = await w.containers();
  const orphan = "0".repeat(64);
  const homeId = (await w.containers())[0].Names[0].split("-")[2];
  await w.docker.createContainer({
    name: `agent-compose-${homeId}-${orphan.slice(0, 12)}`,
    Image: BASE_IMAGE,
    Cmd: ["true"],
    Labels: { ...Labels, "agent-compose.sandbox": orphan },
  });
  expect((await w.json(["sandbox", "prune", "--include-orphans", "--force"])).removed).toEqual([orphan]);
  await w.ok(["rm", "--force", sandbox_id]);
  expect([await w.containers(), readdirSync(join(w.home, "sandboxes"))]).toEqual([[], []]);
  for (const tag of [1, 2]) await w.ok(["rmi", `${image}:${tag}`]);
  expect(await w.cli(["rmi", `${image}:1`])).toMatchObject({
    exitCode: 2,
    stderr: expect.stringContaining("has no image"),
  });
});

// No registry can be reached from the real engine, so this one is scripted.
test("pull asks for each image that is not built, and fails when the engine's stream says so", async () => {
  const w = world(
    composeFile({ a: { image: "one" }, b: { image: "one" }, c: { image: "own", build: "." }, d: { image: "own" } }),
  );
  const asked = [];
  const engine = createServer((request, response) => {
    const query = Object.fromEntries(new URL(request.url, "http://engine").searchParams);
    asked.push(query);
    response.end(
      `${JSON.stringify(query.fromImage === "one" ? { status: "Downloaded" } : { error: "manifest unknown" })}\n`,
    );
  });
  await once(engine.listen(join(w.base, "engine.sock")), "listening");
  onTestFinished(() => void engine.close());
  w.env.DOCKER_HOST = `unix://${w.base}/engine.sock`;
  await w.ok(["pull", "--platform", "linux/arm64"]);
  expect(asked).toEqual([{ fromImage: "one", tag: "latest", platform: "linux/arm64" }]);
  expect(await w.cli(["pull", "two:2"])).toMatchObject({
    exitCode: 1,
    stderr: expect.stringContaining("manifest unknown"),
  });
});

dockerTest(
  "a stopped sandbox that is retained comes back with what was installed in it, until it is removed",
  async () => {
    const w = dockerWorld(composeFile({ a: { image: BASE_IMAGE, sandbox: { stopped_runtime_policy: "retain" } } }));
    await w.ok(["up"]);
    const { sandbox_id: id } = await w.json(["run", "a", "--command", "echo kept > /usr/local/note"]);
    expect((await w.ok(["run", "a", "--sandbox", id, "--command", "cat /usr/local/note"])).stdout).toBe("kept");
    await w.ok(["rm", "--force", id]);
    expect(await w.containers()).toEqual([]);
    await w.ok(["down"]);
    expect((await w.docker.listVolumes({ filters: { label: [`agent-compose.home=${w.home}`] } })).Volumes).toEqual([]);
  },
);
