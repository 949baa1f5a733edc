import { conformance } from "../rigs/conformance.js";

conformance("pi", {
  model: "scripted",
  effort: '"reasoning_effort":"high"',
  startMs: 6000,
  otherWires: ["responses", "anthropic", "gemini"],
  write: (file) => ({ tool: "write", input: { path: file, content: "x" } }),
});
