// Asks the endpoint in your DYNAMIC_WORKFLOWS_LLM_* variables for one plan, which costs money: npm run test:live-planner
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { test } from "node:test";
import { fileURLToPath } from "node:url";

const CLI = fileURLToPath(new URL("../../dist/cli.js", import.meta.url));

test("a real model plans a map over the input's tickets", () => {
  const request = 'The input has a list named "tickets". Label each ticket, then write one summary of the labels.';
  const flags = ["--agent-profile", "sorter", "--agent-profile", "writer", "--yes", "--json"];
  const { spec, agentCalls } = JSON.parse(execFileSync(process.execPath, [CLI, "workflow", "plan", request, ...flags]));
  assert.match(JSON.stringify(spec), /"type":"workflow_input","key":"tickets"/);
  assert.match(agentCalls.formula, /n\(/);
});
