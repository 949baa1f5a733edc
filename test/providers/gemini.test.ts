import { conformance } from "../rigs/conformance.js";

conformance("gemini", {
  model: "gemini-2.5-pro",
  effort: '"thinkingBudget":24576',
  startMs: 8000,
  mcp: { tool: "mcp_oracle_whisper", input: {} },
  write: (file) => ({ tool: "write_file", input: { file_path: file, content: "x" } }),
});
