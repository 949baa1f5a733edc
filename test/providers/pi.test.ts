import { existsSync } from "node:fs";
import { expect } from "vitest";
import { conformance } from "../rigs/conformance.js";
import { programTest, programWorld } from "../rigs/programs.js";
import { reuseConformance } from "../rigs/reuse.js";

conformance("pi", {
  model: "scripted",
  effort: '"reasoning_effort":"high"',
  startMs: 6000,
  otherWires: ["responses", "anthropic", "gemini"],
  write: (file) => ({ tool: "write", input: { path: file, content: "x" } }),
});

reuseConformance("pi", {
  model: "scripted",
  read: (path) => ({ tool: "read", input: { path } }),
  search: (pattern, path) => ({ tool: "grep", input: { pattern, path } }),
  list: (path) => ({ tool: "ls", input: { path } }),
});

programTest("pi")(
  "pi edits only in the workspace, thinks as the newest Claude wants, and needs no count of tokens",
  async () => {
    const w = await programWorld(({ toolOutputs, wire }) => {
      if (wire === "chat") return { text: "Uncounted.", uncounted: true };
      return toolOutputs.length === 0 ? { tool: "write", input: { path: "../outside.txt", content: "x" } } : "Tried.";
    });
    const run = await w.run(
      `return [await agent("a", { model: "claude-opus-5", effort: "high" }), await agent("b", { model: "local" })]`,
      "--provider",
      "pi",
      "--permissions",
      "workspace-write",
    );
    expect(run.result).toEqual(["Tried.", "Uncounted."]);
    expect(existsSync(`${w.base}/outside.txt`)).toBe(false);
    expect(run.agents).toMatchObject([
      { denied: [expect.stringContaining("outside.txt")] },
      { usage: { unmetered: true } },
    ]);
    expect(w.model.requests[0].body).toMatchObject({
      thinking: { type: "adaptive" },
      output_config: { effort: "high" },
    });
  },
);
