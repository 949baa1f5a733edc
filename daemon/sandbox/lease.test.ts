import { expect, test } from "vitest";
import { isTakenAsItIs, planLease } from "./lease.js";

test.each([
  ["", "start"],
  ["isRunning isCurrent", "reuse"],
  ["isRunning isCurrent wasLost", "start"],
  ["isRunning", "start"],
  ["isRunning isShared", "wait"],
  ["isRunning keepsRunning isCompatible", "as it is"],
  ["isRunning keepsRunning", "start"],
  ["isRunning keepsRunning isShared", "reuse"],
])("a sandbox of which %j holds: %s", (names, plan) => {
  const facts = Object.fromEntries(names.split(" ").map((name) => [name, true]));
  expect(isTakenAsItIs(facts) ? "as it is" : planLease(facts, facts.isCurrent)).toBe(plan);
});
