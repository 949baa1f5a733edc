import { readdirSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { conformance } from "../rigs/conformance.js";
import { programTest, programWorld } from "../rigs/programs.js";
import { reuseConformance } from "../rigs/reuse.js";
import { processesMentioning, ROOT } from "../rigs/world.js";

conformance("codex", {
  model: "scripted",
  effort: '"effort":"high"',
  startMs: 2000,
  mcp: { tool: "whisper", namespace: "mcp__oracle", input: {} },
  write: (file) => ({ command: `apply_patch <<END\n*** Begin Patch\n*** Add File: ${file}\n+x\n*** End Patch\nEND` }),
});

reuseConformance("codex", {
  model: "scripted",
  read: (path) => ({ command: `cat ${path}` }),
  search: (pattern, path) => ({ command: `rg -n ${pattern} ${path}` }),
  list: (path) => ({ command: `ls -la ${path}` }),
});

programTest("codex")("codex has no secret among its arguments, and keeps a profile of the user's own", async () => {
  let commandLines = [];
  const w = await programWorld(() => {
    commandLines = processesMentioning(w.env.HOME);
    return "Hello.";
  });
  const server = { command: process.execPath, args: [join(ROOT, "test/rigs/mcp-server.mjs")], env: { WORD: "heron" } };
  w.write({
    "agent-compose.yml": JSON.stringify({ providers: { codex: { args: ["--profile", "work"] } } }),
    "../user/.codex/work.config.toml": 'model = "of-the-profile"\ndeveloper_instructions = "Theirs."\n',
    "../home/agents/system-prompts/system-prompt.txt": "Speak like a lighthouse keeper.",
    "../home/agents/mcp/config.json": JSON.stringify({ mcp_servers: { oracle: server } }),
  });

  const run = await w.run('return agent("hi", { effort: "minimal" })');

  expect(run.result).toBe("Hello.");
  expect(commandLines.join()).toContain("exec --json");
  expect(commandLines.join()).not.toMatch(/heron|lighthouse/);
  expect(w.model.requests[0].body).toMatchObject({ model: "of-the-profile", reasoning: { effort: "low" } });
  expect(JSON.stringify(w.model.requests[0].body)).toMatch(/lighthouse/);
  expect(readdirSync(join(w.env.HOME, ".codex")).filter((name) => name.endsWith(".toml"))).toEqual([
    "work.config.toml",
  ]);
});
