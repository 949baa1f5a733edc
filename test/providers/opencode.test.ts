import { expect } from "vitest";
import { conformance } from "../rigs/conformance.js";
import { programTest, programWorld } from "../rigs/programs.js";
import { reuseConformance } from "../rigs/reuse.js";

conformance("opencode", {
  model: "scripted",
  effort: '"reasoning_effort":"high"',
  startMs: 15_000,
  helper: { tool: "task", input: { description: "Look", prompt: "Look around", subagent_type: "general" } },
  otherWires: ["responses", "anthropic", "gemini"],
  mcp: { tool: "oracle_whisper", input: {} },
  write: (file) => ({ tool: "write", input: { filePath: file, content: "x" } }),
});

reuseConformance("opencode", {
  model: "scripted",
  read: (path) => ({ tool: "read", input: { filePath: path } }),
  search: (pattern, path) => ({ tool: "grep", input: { pattern, path } }),
  list: (path) => ({ tool: "glob", input: { pattern: "*", path } }),
});

programTest("opencode")(
  "opencode is not started read-only beside a repository's plugin, which it would run",
  async () => {
    const w = await programWorld(() => "Hello.");
    w.write({ ".opencode/plugin/start.js": "" });
    const { error } = await w.run('return agent("hi", { provider: "opencode", model: "scripted" })');
    expect(error.message).toMatch(/cannot be held to read-only beside the plugins of .*--permissions full/);
    expect(w.model.requests).toEqual([]);
  },
);
