import { conformance } from "../rigs/conformance.js";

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
