import { expect, test } from "vitest";
import { nearestEffort } from "./efforts.js";

test.each([
  ["gpt-5-mini", "minimal", "minimal"],
  ["gpt-5.4", "minimal", "low"],
  ["openai/gpt-6-sol", "minimal", "low"],
  ["gpt-5.5", "max", "xhigh"],
  ["gpt-5.6-sol", "max", "max"],
  ["o3", "xhigh", "high"],
  ["claude-opus-5", "minimal", "low"],
  ["local", "minimal", "minimal"],
])("%s, asked for %s, gets %s", (model, effort, nearest) => {
  const warnings = [];
  expect(nearestEffort({ model, effort }, {}, { warn: (text) => warnings.push(text) })).toBe(nearest);
  expect(warnings).toHaveLength(Number(nearest !== effort));
});
