import { conformance } from "../rigs/conformance.js";

conformance("opencode", {
  model: "scripted",
  effort: '"reasoning_effort":"high"',
  startMs: 15_000,
  helper: { tool: "task", input: { description: "Look", prompt: "Look around", subagent_type: "general" } },
  otherWires: ["responses", "anthropic", "gemini"],
  mcp: { tool: "oracle_whisper", input: {} },
  write: (file) => ({ tool: "write", input: { filePath: file, content: "x" } }),
});
