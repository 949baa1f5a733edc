import { expect, test } from "vitest";
import { optionsIn, optionsOf, resolveOptions, runOptions } from "./options.js";

test.each([
  [{ permissions: "readonly" }, /permissions must be one of .* Did you mean "read-only"/],
  [{ allowShell: "false" }, /allowShell must be true or false, not "false"/],
  [{ token_budget: 1 }, /no option "token_budget". Did you mean "tokenBudget"/],
  [{ executor: "temporl" }, /Did you mean "temporal"/],
  [{ concurrency: 0 }, /concurrency must be a number from 1 to 256, not 0/],
  [{ concurrency: Number.NaN }, /not NaN/],
  [{ temporal: { adress: "x" } }, /no option "temporal.adress"/],
])("%j is refused by name", (given, message) => {
  expect(() => resolveOptions(given)).toThrow(message);
});

test("null counts as absent, and the host's defaults allow nothing", () => {
  expect(resolveOptions({ permissions: null, allowShell: undefined })).toMatchObject({
    permissions: "read-only",
    allowShell: false,
    maxAgentCalls: 2000,
  });
});

test("a stored run keeps the options that fit, and loses only the others", () => {
  expect(optionsOf({ options: { concurrency: 3, allowShell: "false", gone: 1 } })).toEqual({ concurrency: 3 });
});

test("each flag has its help", () => {
  const flags = optionsIn("flags");
  expect(flags.length).toBeLessThan(Object.keys(runOptions.shape).length);
  for (const { name, help } of flags) expect(help, name).toMatch(/\w+ \w+/);
});
