import { readdirSync, readFileSync } from "node:fs";
import { expect } from "vitest";
import { conformance } from "../rigs/conformance.js";
import { programTest, programWorld } from "../rigs/programs.js";
import { reuseConformance } from "../rigs/reuse.js";

conformance("gemini", {
  model: "gemini-2.5-pro",
  effort: '"thinkingBudget":24576',
  startMs: 8000,
  mcp: { tool: "mcp_oracle_whisper", input: {} },
  write: (file) => ({ tool: "write_file", input: { file_path: file, content: "x" } }),
});

reuseConformance("gemini", {
  model: "gemini-2.5-pro",
  read: (path) => ({ tool: "read_file", input: { file_path: path } }),
  search: (pattern, path) => ({ tool: "grep_search", input: { pattern, dir_path: path } }),
  list: (path) => ({ tool: "list_directory", input: { dir_path: path } }),
});

programTest("gemini")("gemini keeps the user's own settings and memory, and leaves them as they were", async () => {
  const w = await programWorld(() => "Hello.");
  const settings = '{ // Mine.\n "context": { "fileName": "NOTES.md" } }';
  w.write({ "../user/.gemini/settings.json": settings, "../user/.gemini/NOTES.md": "The harbour is shallow." });

  const run = await w.run('return agent("hi", { provider: "gemini", model: "gemini-2.5-pro" })');

  expect(run.result).toBe("Hello.");
  expect(JSON.stringify(w.model.requests[0].body).includes("The harbour is shallow.")).toBe(true);
  expect(readFileSync(`${w.env.HOME}/.gemini/settings.json`, "utf8")).toBe(settings);
  expect(readdirSync(`${w.env.HOME}/.gemini`)).toEqual(["NOTES.md", "settings.json"]);
});
