import { conformance } from "../rigs/conformance.js";

conformance("claude", {
  model: "claude-opus-5-5",
  effort: '"effort":"high"',
  startMs: 3000,
  helper: { tool: "Agent", input: { description: "Look", prompt: "Look around" } },
  joinsPieces: true,
  mcp: { tool: "mcp__oracle__whisper", input: {} },
  write: (file) => ({ tool: "Write", input: { file_path: file, content: "x" } }),
});
