import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer, request } from "node:http";
import { createServer as createTlsServer } from "node:https";
import { connect } from "node:net";
import { join } from "node:path";
import { pipeline } from "node:stream";
import { text } from "node:stream/consumers";
import { expect, test } from "vitest";
import { isListed, parseTarget } from "../daemon/compose/allow-list.js";
import { modelServer, refusal, serve } from "./rigs/model-server.js";
import { world } from "./rigs/world.js";

const SCRIPT = `function main({ shell, llm }) {
  return llm ? scheduler.llm(llm.prompt, llm) : scheduler.shell(shell).output;
}`;
const dotenv = (env) =>
  Object.entries(env)
    .map(([name, value]) => `${name}=${value}\n`)
    .join("");

/** A sandbox that stays up. It is a plain process, so the test can ask its relay as a program in it would. */
async function sandbox(keys, daemonEnv = {}) {
  const agent = { driver: { local: {} }, scheduler: { sandbox_policy: "sticky", script: SCRIPT } };
  const w = world({ "agent-compose.yml": JSON.stringify({ agents: { a: agent } }), ".env": dotenv(keys) }, daemonEnv);
  await w.ok(["up"]);
  const invoke = async (payload) => {
    const job = await w.json(["scheduler", "invoke", "a", "--payload", JSON.stringify(payload)]);
    return job.status === "succeeded" ? JSON.parse(job.result_json) : job.error;
  };
  const env = JSON.parse(await invoke({ shell: "node -p 'JSON.stringify(process.env)'" }));
  const { port } = new URL(env.OPENAI_BASE_URL);
  const open = async (route, body = {}, headers = { authorization: `Bearer ${env.OPENAI_API_KEY}` }) => {
    const [method, path] = route.split(" ");
    const asking = request({ host: "127.0.0.1", port, method, path, headers, agent: false });
    return (await once(asking.end(method === "POST" ? JSON.stringify(body) : undefined), "response"))[0];
  };
  const ask = async (...given) => {
    const answer = await open(...given);
    return { status: answer.statusCode, headers: answer.headers, text: await text(answer) };
  };
  return { ...w, sandboxEnv: env, invoke, open, ask };
}

const messages = [{ role: "user", content: "hi" }];
const CHAT = ["POST /openai/v1/chat/completions", { messages }];

test("each protocol gets its own key in the placeholder's place, and its stream is passed on as it comes", async () => {
  let pause = Promise.resolve();
  const model = await modelServer(() => ({ text: "first-last", pause }));
  const s = await sandbox(model.env("real"));
  expect(JSON.stringify(s.sandboxEnv)).not.toMatch(/real-(openai|anthropic|gemini)/);
  const placeholder = s.sandboxEnv.OPENAI_API_KEY;
  const contents = [{ role: "user", parts: [{ text: "hi" }] }];

  for (const [path, body, header, key] of [
    ["/openai/v1/responses", { input: messages }, "authorization", "Bearer real-openai"],
    ["/openai/v1/chat/completions", { messages }, "authorization", "Bearer real-openai"],
    ["/anthropic/v1/messages?beta=true", { messages }, "x-api-key", "real-anthropic"],
    ["/gemini/v1beta/models/m:streamGenerateContent?alt=sse", { contents }, "x-goog-api-key", "real-gemini"],
  ]) {
    let goOn = () => {};
    pause = new Promise((resolve) => {
      goOn = resolve;
    });
    const headers = { [header]: key.replace(/real-\w+/, placeholder), "x-trace": "kept" };
    const answer = await s.open(`POST ${path}`, { ...body, stream: true }, headers);
    await once(answer, "readable");
    expect(String(answer.read())).toContain("data: ");
    goOn();
    expect(await text(answer)).toContain("-last");
    expect(model.requests.at(-1).headers).toMatchObject({ [header]: key, "x-trace": "kept" });
    expect(JSON.stringify(model.requests.at(-1).headers)).not.toContain(placeholder);
  }
});

test("only model routes reach the upstream, and a redirect, Retry-After and a quoted key are handled", async () => {
  const seen = [];
  const elsewhere = await serve(createServer((_request, response) => response.end(String(seen.push("elsewhere")))));
  let answer = "fine";
  const model = await modelServer(() => answer);
  model.server.on("request", ({ url }) => seen.push(url));
  const s = await sandbox(model.env("real"));

  for (const route of [
    "GET /openai/v1/files",
    "POST /openai/v1/fine_tuning/jobs",
    "DELETE /openai/v1/responses",
    "POST /openai/v1/responses/../files",
    "POST /gemini/v1beta/models/..%2Ffiles:generateContent",
    "POST /anthropic/v1/messages/batches",
    `POST http://127.0.0.1:${elsewhere}/openai/v1/responses`,
  ]) {
    expect([404, 502], route).toContain((await s.ask(route)).status);
  }
  expect((await s.ask(...CHAT, { authorization: "Bearer another" })).status).toBe(401);
  expect(seen).toEqual([]);

  const authorization = `Bearer ${s.sandboxEnv.OPENAI_API_KEY}`;
  expect((await s.ask(...CHAT, { authorization, host: `127.0.0.1:${elsewhere}` })).text).toContain("fine");
  answer = refusal(307, "Moved", { location: `http://127.0.0.1:${elsewhere}/v1/chat/completions` });
  const moved = await s.ask(...CHAT);
  expect([moved.status, moved.headers.location]).toEqual([307, undefined]);
  expect(seen).not.toContain("elsewhere");

  answer = refusal(429, "Slow down", { "retry-after": "20" });
  expect(await s.ask(...CHAT)).toMatchObject({ status: 429, headers: { "retry-after": "20" } });
  answer = refusal(401, "Incorrect API key: real-openai");
  expect((await s.ask(...CHAT)).text).toContain("Incorrect API key: [key]");

  s.write({ ".env": dotenv(model.env("renewed")) });
  await s.ok(["up"]);
  await s.ask(...CHAT);
  expect(model.requests.at(-1).headers.authorization).toBe("Bearer renewed-openai");
  const closed = once(model.server.close(), "close");
  model.server.closeAllConnections();
  await closed;
  expect(await s.ask(...CHAT)).toMatchObject({ status: 502, text: expect.stringContaining("connection failed") });
});

test("scheduler.llm and the SDK's llm ask through the gateway, in every protocol", async () => {
  const model = await modelServer(({ prompt, wire }) => (prompt.includes("Schema") ? { json: { n: 7 } } : wire));
  const s = await sandbox(model.env("real"));
  const outputSchema = { type: "object", properties: { n: { type: "number" } }, required: ["n"] };

  expect(await s.invoke({ llm: { prompt: "count", model: "m", outputSchema } })).toMatchObject({ json: { n: 7 } });
  const code = `import { llm } from "agent-compose";
    for (const model of ["gpt-5.4", "local", "claude-x", "gemini-x"]) console.log((await llm("hi", { model })).text);
    await llm("hi").catch(({ message }) => console.log(message));
    await llm("hi", { model: "m", outputSchema: { required: ["z"] } }).catch(({ message }) => console.log(message));`;
  expect((await s.invoke({ shell: `cat > ask.mjs <<'END'\n${code}\nEND\nnode ask.mjs` })).split("\n")).toEqual([
    ...["responses", "chat", "anthropic", "gemini"],
    expect.stringContaining("set LLM_MODEL"),
    expect.stringContaining("/z is required"),
    "",
  ]);
  for (const { headers } of model.requests) expect(JSON.stringify(headers)).toMatch(/real-(openai|anthropic|gemini)/);
});

test("LLM_TIMEOUT ends an llm() call, which takes the scheduler's model", async () => {
  const model = await modelServer(() => new Promise(() => {}));
  const scheduler = { model: "gpt-own", script: "function main() { return scheduler.llm('hi'); }" };
  const w = world({
    "agent-compose.yml": JSON.stringify({ agents: { a: { driver: { local: {} }, scheduler } } }),
    ".env": dotenv({ ...model.env("real"), LLM_TIMEOUT: "3s" }),
  });
  await w.ok(["up"]);
  expect((await w.json(["scheduler", "invoke", "a"])).error).toContain(
    "gpt-own failed: it did not answer within 3000 ms",
  );
});

test("the daemon's HTTPS_PROXY carries model requests, up brings a CA, and a protocol with no key names the variable", async () => {
  const { dir, exec } = world();
  const subject = ["-subj", "/CN=model", "-addext", "subjectAltName=IP:127.0.0.1"];
  await exec("openssl", ["req", "-x509", "-newkey", "ed25519", "-nodes", "-keyout", "key", "-out", "cert", ...subject]);
  const [key, cert] = ["key", "cert"].map((name) => readFileSync(join(dir, name)));
  const model = await modelServer(() => "over TLS");
  const port = await serve(createTlsServer({ key, cert }, (...both) => model.server.emit("request", ...both)));
  const tunnels = [];
  const proxy = createServer().on("connect", ({ url }, socket) => {
    tunnels.push(url);
    socket.write("HTTP/1.1 200 Connected\r\n\r\n");
    pipeline(socket, connect(port, "127.0.0.1"), socket, () => socket.destroy());
  });
  const s = await sandbox(
    { OPENAI_API_KEY: "real", OPENAI_BASE_URL: `https://127.0.0.1:${port}` },
    { HTTPS_PROXY: `http://127.0.0.1:${await serve(proxy)}` },
  );
  expect((await s.ask(...CHAT)).text).toContain("set NODE_EXTRA_CA_CERTS");
  await s.ok(["up"], { env: { NODE_EXTRA_CA_CERTS: join(dir, "cert") } });

  expect((await s.ask(...CHAT)).text).toContain("over TLS");
  expect(tunnels).toEqual(Array(2).fill(`127.0.0.1:${port}`));
  expect(await s.ask("POST /anthropic/v1/messages")).toMatchObject({
    status: 401,
    text: expect.stringContaining("set ANTHROPIC_API_KEY"),
  });
});

test.each([
  ["Example.COM", "example.com.:8080", true],
  ["example.com:443", "example.com:80", false],
  ["example.com", "www.example.com:443", false],
  ["*.example.com", "a.b.example.com:443", true],
  ["*.example.com", "example.com:443", false],
  ["*.example.com", "badexample.com:443", false],
  ["bücher.example", "xn--bcher-kva.example:443", true],
  ["[2001:db8::1]", "[2001:DB8:0::1]:443", true],
])("the entry %s, asked for %s: %s", (entry, asked, allowed) => {
  expect(isListed([entry], parseTarget(asked))).toBe(allowed);
});

test("up refuses a limit on the network that the local driver cannot keep", async () => {
  const w = world({ "agent-compose.yml": "agents: { a: { driver: { local: {} }, network: none } }" });
  expect(await w.cli(["up"])).toMatchObject({ exitCode: 2, stderr: expect.stringContaining("a limits its network") });
});
