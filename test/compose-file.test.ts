import { expect, test } from "vitest";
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
