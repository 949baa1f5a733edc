import { conformance } from "../rigs/conformance.js";
import { reuseConformance } from "../rigs/reuse.js";

conformance("copilot", {
  model: "scripted",
  effort: '"reasoning_effort":"high"',
  startMs: 6000,
  helper: {
    tool: "task",
    input: { name: "look", description: "Look", prompt: "Look around", agent_type: "general-purpose", mode: "sync" },
  },
  joinsPieces: true,
  otherWires: ["responses", "anthropic"],
  mcp: { tool: "oracle-whisper", input: {} },
  write: (file) => ({ tool: "create", input: { path: file, file_text: "x" } }),
});

reuseConformance("copilot", {
  model: "scripted",
  read: (path) => ({ tool: "view", input: { path } }),
  search: (pattern, path) => ({ tool: "grep", input: { pattern, paths: path, output_mode: "content" } }),
  list: (path) => ({ tool: "view", input: { path } }),
});
