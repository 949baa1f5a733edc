import { expect, test } from "vitest";
import { cacheAge } from "./cache.js";
import { decodeOptions, globs, milliseconds, oneOf } from "./options.js";

const SHAPE = { effort: oneOf(["low", "high"]), timeoutMs: milliseconds, inputs: globs, cache: cacheAge };
const decode = (given, warn = () => {}) => decodeOptions("agent", SHAPE, given, warn);

test.each([
  [{ effort: "hihg" }, 'agent(): effort must be one of low, high, not "hihg". Did you mean "high"?'],
  [{ timeoutMs: "5s" }, 'timeoutMs must be a positive number of milliseconds, not "5s"'],
  [{ inputs: ["/etc"] }, "inputs must be a list of up to 10000 globs"],
  [{ cache: "soon" }, 'cache must be an age such as "12h"'],
])("%j is refused by name", (given, message) => {
  expect(() => decode(given)).toThrow(message);
});

test("values are decoded, and null counts as absent", () => {
  expect(decode({ effort: null, inputs: "src", cache: "1h30m" })).toEqual({ inputs: ["src"], cache: 5_400_000 });
});

test("an unknown option gets a warning", () => {
  const warnings = [];
  decode({ timeout_ms: 1, label: "a" }, (line) => warnings.push(line));
  expect(warnings).toEqual(['agent() has no option "timeout_ms", so it is ignored. Did you mean "timeoutMs"?']);
});
