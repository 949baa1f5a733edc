import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { expect } from "vitest";
import { BASE_IMAGE, dockerTest, dockerWorld, placesOf } from "./rigs/docker.js";
import { modelServer, serve } from "./rigs/model-server.js";
import { META, ROOT } from "./rigs/world.js";

const MODELS = { codex: "scripted", claude: "claude-opus-5-6", gemini: "gemini-2.5-pro" };
const SHELL = "function main(script) { return scheduler.shell(script).output }";
const READ = {
  responses: { command: "cat note.txt" },
  anthropic: { tool: "Read", input: { file_path: "/workspace/note.txt" } },
  gemini: { tool: "read_file", input: { file_path: "/workspace/note.txt" } },
};

async function invoke(w, agent, payload) {
  const job = await w.json(["scheduler", "invoke", agent, "--payload", JSON.stringify(payload)]);
  expect(job.error).toBeFalsy();
  return JSON.parse(job.result_json);
}

dockerTest("codex, claude and gemini work with no network and no key, and read-only holds beside full", async () => {
  const model = await modelServer(({ prompt, toolOutputs, wire }) => {
    const [, name] = /Make (\S+)/.exec(prompt);
    const steps = [{ command: `env > ${name}` }, ...(name.endsWith("read-only") ? [READ[wire]] : [])];
    return steps[toolOutputs.length] ?? (toolOutputs.at(-1).includes("low tide") ? "Read it." : "Done.");
  });
  const key = `sk-made-up-${crypto.randomUUID()}`;
  const providers = Object.entries(MODELS).map(([name, defaultModel]) => [
    name,
    { command: `/programs/node_modules/.bin/${name}`, defaultModel },
  ]);
  const agent = {
    image: BASE_IMAGE,
    network: "none",
    volumes: [`${join(ROOT, "test/programs")}:/programs:ro`],
    scheduler: { sandbox_policy: "sticky", workflow: "flow.js" },
  };
  const w = dockerWorld(
    {
      "agent-compose.yml": JSON.stringify({ providers: Object.fromEntries(providers), agents: { a: agent } }),
      "flow.js": `${META}await shell("echo low tide > note.txt");
        const replies = await pipeline(args, async (provider) => [
          await agent("Make " + provider + "-read-only", { provider, permissions: "read-only" }),
          await agent("Make " + provider + "-full", { provider }),
        ]);
        const refused = await agent("Make codex-workspace-write", { provider: "codex", permissions: "workspace-write" }).catch(({ message }) => message);
        return { replies, refused, files: (await shell("ls; ls /sys/class/net")).stdout.trim().split("\\n") };`,
    },
    model.env(key),
  );
  await w.ok(["up"]);

  const { result, runId } = await invoke(w, "a", Object.keys(MODELS));
  expect(result.refused).toMatch(/cannot be held to workspace-write in a container.*permissions: "full"/);
  const served = { inputTokens: 100 * model.requests.length, outputTokens: 20 * model.requests.length };
  const { usage } = await w.json(["workflow", "status", runId]);
  expect(usage).toMatchObject(served);
  expect((await w.json(["usage"])).total).toEqual(usage);

  expect(result.replies).toEqual(Array(3).fill(["Read it.", "Done."]));
  expect(result.files).toEqual(["claude-full", "codex-full", "gemini-full", "note.txt", "lo"]);
  for (const { headers } of model.requests) expect(JSON.stringify(headers)).toContain(key);
  const { info, places } = await placesOf(w);
  expect(JSON.stringify(info)).not.toContain(key);
  const ours = places.filter((place) => !place.startsWith(ROOT));
  const search = async (text) => (await w.exec("grep", ["-rlsF", "-D", "skip", text, ...ours])).stdout;
  expect(await search("agent-compose-placeholder-")).toContain("claude-full");
  expect(await search("AGENT_COMPOSE_ISOLATED")).toContain("/environ");
  expect(await search(key)).toBe("");
});

// Asks for each URL in plain HTTP through the proxy, in a tunnel, and directly.
const CLIENT = `import { once } from "node:events";
import { request } from "node:http";
import { text } from "node:stream/consumers";
const read = async (asking) => {
  const [answer] = await once(asking.end(), "response");
  return answer.statusCode === 200 ? text(answer) : answer.statusCode;
};
const tunnel = async (url) => {
  const asking = request(process.env.HTTPS_PROXY, { method: "CONNECT", path: new URL(url).host });
  const [answer, socket] = await once(asking.end(), "connect");
  if (answer.statusCode === 200) return read(request(url, { createConnection: () => socket }));
  socket.destroy();
  return answer.statusCode;
};
const direct = (url) => read(request(url, { agent: false })).catch(({ code }) => code);
const found = [];
for (const url of process.argv.slice(2))
  found.push([await read(request(process.env.HTTP_PROXY, { path: url })), await tunnel(url), await direct(url)]);
console.log(JSON.stringify(found));
process.exit();`;

dockerTest(
  "with network.allow the listed hosts alone are reached, through the proxy, and refusals are logged",
  async () => {
    const visits = [];
    const site = (name) => serve(createServer((_request, response) => response.end(visits.push(name) && name)));
    const [listed, unlisted, named] = [await site("listed"), await site("unlisted"), await site("named")];
    const network = { allow: [`127.0.0.1:${listed}`, `localhost:${named}`] };
    const agent = { image: BASE_IMAGE, network, scheduler: { sandbox_policy: "sticky", script: SHELL } };
    const w = dockerWorld({ "agent-compose.yml": JSON.stringify({ agents: { a: agent } }) });
    await w.ok(["up"]);

    const urls = `http://127.0.0.1:${listed}/ http://127.0.0.1:${unlisted}/ http://localhost:${named}/`;
    const output = await invoke(w, "a", `cat > ask.mjs <<'END'\n${CLIENT}\nEND\nnode ask.mjs ${urls}`);

    expect(JSON.parse(output)).toEqual([
      ["listed", "listed", "ECONNREFUSED"],
      [403, 403, "ECONNREFUSED"],
      [403, 403, "ECONNREFUSED"],
    ]);
    expect(visits).toEqual(["listed", "listed"]);
    expect((await placesOf(w)).info.HostConfig.NetworkMode).toBe("none");
    const logs = (await w.ok(["scheduler", "logs"])).stdout;
    expect(logs.match(/refused a connection.*(?= sandbox=)/g)).toEqual([
      `refused a connection to 127.0.0.1:${unlisted}: it is not in network.allow`,
      expect.stringMatching(/localhost:\d+: its address \S+ is this machine's, and is not listed itself/),
    ]);
  },
);

dockerTest("agents that pass a login through share its one file, config says so, and others get none", async () => {
  const agent = { image: BASE_IMAGE, network: "none", scheduler: { script: SHELL } };
  const passing = { ...agent, credentials: "passthrough" };
  const w = dockerWorld({
    "agent-compose.yml": JSON.stringify({ agents: { one: passing, two: passing, other: agent } }),
    "../user/.codex/auth.json": "made-up login\n",
  });
  const { stderr } = await w.ok(["config"]);
  expect(stderr).toMatch(/one: codex bypasses the gateway.*read and change ~\/.codex\/auth.json.*OPENAI_API_KEY/);
  expect(stderr).not.toContain("other:");
  await w.ok(["up"]);

  await invoke(w, "one", "echo renewed >> ~/.codex/auth.json");

  expect(await invoke(w, "two", "cat ~/.codex/auth.json")).toBe("made-up login\nrenewed\n");
  expect(readFileSync(join(w.env.HOME, ".codex/auth.json"), "utf8")).toBe("made-up login\nrenewed\n");
  expect(await invoke(w, "other", "cat ~/.codex/auth.json")).toContain("No such file");
});

dockerTest("up warns of a provider that a workflow names and the image lacks", async () => {
  const agents = { a: { provider: "mock", image: BASE_IMAGE, scheduler: { workflow: "flow.js" } } };
  const w = dockerWorld({
    "agent-compose.yml": JSON.stringify({ providers: { loud: { command: "tr" } }, agents }),
    "flow.js": `${META}await agent("a", { provider: "loud" }); return agent("b", { provider: "gemini" });`,
  });
  expect((await w.ok(["up"])).stderr.match(/a workflow uses \w+/g)).toEqual(["a workflow uses gemini"]);
});

dockerTest("doctor finds the engine, and tells an image that is there from one that is not", async () => {
  const agents = {
    a: { provider: "mock", image: BASE_IMAGE },
    b: { provider: "mock", image: "absent.invalid/guest:1" },
  };
  const w = dockerWorld({ "agent-compose.yml": JSON.stringify({ agents }) });

  const { findings } = await w.json(["doctor", "mock"]);

  expect(findings.slice(-3)).toMatchObject([
    { check: "docker", status: "ok" },
    { check: `image ${BASE_IMAGE}`, status: "ok" },
    { check: "image absent.invalid/guest:1", status: "warning", fix: "agent-compose up pulls it" },
  ]);
});
