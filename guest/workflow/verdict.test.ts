import { expect, test } from "vitest";
import { concurrencyFor, resolveOptions } from "./options.js";
import { excessFailures } from "./verdict.js";

test.each([
  [0, undefined, true],
  [1, undefined, false],
  [2, 2, true],
  [3, "2", false],
  [2, "10%", true],
  [3, "10%", false],
  [20, "100%", true],
])("%i unhandled failures in 20 calls, where %s are allowed, pass: %s", (count, allowFailures, passes) => {
  const run = {
    status: "completed",
    header: { options: { allowFailures } },
    calls: Array(20),
    unhandled: Array(count).fill({ message: "no" }),
  };
  expect(excessFailures(run) === undefined).toBe(passes);
});

test.each([-1, 1.5, "some", "101%", true])("%j is no allowance", (allowFailures) => {
  expect(() => resolveOptions({ allowFailures })).toThrow("a whole number, or a share such as 10%");
});

test("the default concurrency follows memory", () => {
  expect([0.25, 1, 2, 4, 64].map((gigabytes) => concurrencyFor(gigabytes * 2 ** 30))).toEqual([1, 2, 4, 10, 16]);
});
