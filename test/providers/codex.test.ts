import { conformance } from "../rigs/conformance.js";

conformance("codex", {
  model: "scripted",
  effort: '"effort":"high"',
  startMs: 2000,
  mcp: { tool: "whisper", namespace: "mcp__oracle", input: {} },
  write: (file) => ({ command: `apply_patch <<END\n*** Begin Patch\n*** Add File: ${file}\n+x\n*** End Patch\nEND` }),
});
