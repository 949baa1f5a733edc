import { conformance } from "../rigs/conformance.js";
import { reuseConformance } from "../rigs/reuse.js";

conformance("claude", {
  model: "claude-opus-5-5",
  effort: '"effort":"high"',
  startMs: 3000,
  helper: { tool: "Agent", input: { description: "Look", prompt: "Look around" } },
  joinsPieces: true,
  mcp: { tool: "mcp__oracle__whisper", input: {} },
  write: (file) => ({ tool: "Write", input: { file_path: file, content: "x" } }),
});

reuseConformance("claude", {
  model: "claude-opus-5-5",
  read: (path) => ({ tool: "Read", input: { file_path: path } }),
  search: (pattern, path) => ({ tool: "Grep", input: { pattern, path, output_mode: "content" } }),
  list: (path) => ({ tool: "Glob", input: { pattern: "*", path } }),
});
