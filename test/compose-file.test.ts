import { once } from "node:events";
import { createServer } from "node:http";
import { expect, onTestFinished, test } from "vitest";
import { composeFile, withDaemon } from "./rigs/scheduled.js";
import { standIn } from "./rigs/stand-in.js";
import { META, world } from "./rigs/world.js";

test("anchors, merge keys, x- keys and defaults for variables are taken", async () => {
  const w = world({
    ".env": "MODEL=from-dotenv\n",
    "agent-compose.yml": `
name: shared
x-base: &base
  provider: Codex
  model: \${MODEL:-unused}
agents:
  a: {<<: *base}
  b:
    <<: *base
    model: \${ABSENT:-fallback}
`,
  });
  expect((await w.json(["config"])).agents).toMatchObject([
    { name: "a", provider: "codex", model: "from-dotenv" },
    { name: "b", provider: "codex", model: "fallback" },
  ]);
});

test("all mistakes are reported at once, each with its place and a suggestion", async () => {
  const w = world({
    "flow.js": `${META}const = 1;`,
    "agent-compose.yml": `agents:
  a:
    provider: codx
    sytem_prompt: x
    scheduler:
      workflow: flow.js
      triggers:
        - cron: "61 * * * *"
  b:
    scheduler:
      script: |
        function main() {
          return ) }
`,
  });
  const { exitCode, stderr } = await w.cli(["config", "--quiet"]);
  expect(exitCode).toBe(2);
  expect(stderr).toMatch(/agent-compose.yml:3:15: .*Did you mean "codex"/);
  expect(stderr).toMatch(/agent-compose.yml:4:5: .*Did you mean "system_prompt"/);
  expect(stderr).toMatch(/agent-compose.yml:8:17: .*cron/);
  expect(stderr).toMatch(/agent-compose.yml:13:18: /);
  expect(stderr).toMatch(/flow.js:2:7: /);
  expect(stderr).not.toMatch(/^\s+at /m);
});

test("a file with a BOM and CRLF gives what a clean one does, and config prints a file that loads again", async () => {
  const text = "name: p\nagents:\n  a:\n    env: {A: 1}\n    scheduler:\n      script: |\n        function main() {}\n";
  const w = world({ "agent-compose.yml": text });
  const clean = (await w.ok(["config"])).stdout;
  for (const variant of [`\ufeff${text.replaceAll("\n", "\r\n")}`, `${clean}\n`]) {
    w.write({ "agent-compose.yml": variant });
    expect((await w.ok(["config"])).stdout).toBe(clean);
  }
});

test("variables fill images, builds and binds, and what is switched off or left blank is no error", async () => {
  const agent = `
    image: \${GUEST:?name it}
    volumes: ["\${DATA-./data}:/in:ro"]
    system_prompt: \${KEPT}
    jupyter: { enabled: false, guest_port: 8888 }
    capset_ids: []
    input_schema: { provider: mine, type: object }
    output_schema: true
    scheduler: { run_timeout: 90m, script: " " }
  b: { build: { args: { FROM: "\${GUEST}" } } }`;
  const w = world(
    { "agent-compose.yml": `name: p\noctobus_servers: {}\nagents:\n  a:${agent}` },
    { GUEST: "team/guest:1" },
  );
  expect((await w.json(["config"])).agents).toMatchObject([
    {
      image: "team/guest:1",
      volumes: [{ type: "bind", source: "./data" }],
      system_prompt: `\${KEPT}`,
      input_schema: { provider: "mine" },
    },
    { image: "p-b:latest", build: { args: { FROM: "team/guest:1" } } },
  ]);
  w.write({ "agent-compose.yml": `agents:\n  a:${agent.replace("false", "yes")}` });
  expect((await w.cli(["config"], { env: { GUEST: "" } })).stderr).toMatch(
    /image: GUEST is not set.*jupyter: is not supported/s,
  );
});

test("a script from git and a schema from a server are pinned at up, and the timeout variables apply", async () => {
  const server = createServer(({ headers }, response) =>
    response.writeHead(headers.authorization === "Bearer made-up" ? 200 : 401).end('\ufeff{"required": ["n"]}'),
  );
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close());
  const w = withDaemon(
    world({
      "repo/s.js": `scheduler.timeout("slow", () => scheduler.shell("sleep 60"), 1e9);
      function main({ n }) { return n === 1 ? "first" : scheduler.agent("x"); }`,
      ".env": `SERVER=http://127.0.0.1:${server.address().port}\nTOKEN=made-up\nSCHEDULER_RUN_TIMEOUT=300ms\nAGENT_TIMEOUT=200ms`,
      ...composeFile({
        a: {
          input_schema: { provider: "http", url: `\${SERVER}/schema.json`, token: `\${TOKEN}` },
          scheduler: { script: { provider: "git", url: "./repo", ref: `\${REF:-main}`, path: "s.js" } },
        },
      }),
    }),
  );
  standIn(w, ({ until }) => until("never"));
  const commit = "git add -A && git -c user.name=t -c user.email=t@example.invalid commit -qm x";
  await w.exec("sh", ["-c", `cd repo && git init -qb main && ${commit}`]);
  await w.ok(["up", "--driver", "local"]);
  await w.exec("sh", ["-c", `cd repo && git rm -q s.js && ${commit}`]);
  expect((await w.invoke("a", "--payload", '{"n": 1}')).result_json).toBe('"first"');
  expect((await w.cli(["scheduler", "invoke", "a", "--payload", "{}"])).stderr).toContain("input_schema");
  expect((await w.invoke("a", "--payload", '{"n": 2}')).error).toContain("200");
  expect((await w.json(["scheduler", "trigger", "a", "slow"])).error).toContain("timeout of 300ms");
  expect((await w.cli(["config"], { env: { TOKEN: "wrong" } })).stderr).toMatch(/answered 401.*has no file s.js/s);
});
