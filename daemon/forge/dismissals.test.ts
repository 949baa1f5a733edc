import { expect, test } from "vitest";
import { dismissalsIn } from "./dismissals.js";

const finding = { id: "inline-1", isOurs: true, key: "9c41d2e0", thread: "1", body: "dismiss" };

test.each([
  ["dismiss", "1", true],
  ["> a quote\n\n@bot `Dismiss`: it is meant", "1", true],
  ["dismiss 9c41d2e0", undefined, true],
  ["dismiss", "2", false],
  ["dismiss", undefined, false],
  ["Do not dismiss this", "1", false],
  ["> dismiss\nNo.", "1", false],
  ["dismissed too soon", "1", false],
])("%j in the thread %s dismisses: %s", (body, thread, dismisses) => {
  expect(dismissalsIn([finding, { id: "c", body, thread }])).toEqual(dismisses ? [{ key: finding.key, by: "c" }] : []);
});
