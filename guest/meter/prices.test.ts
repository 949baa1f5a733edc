import { expect, test } from "vitest";
import { addUsage, costText, countedUsd } from "../journal/usage.js";
import { formatUsd } from "../support/money/index.js";
import { loadPricer } from "./prices.js";

const TOKENS = { inputTokens: 100_000, cachedInputTokens: 40_000, outputTokens: 10_000 };

test("the user's price beats the catalogue's, which knows a reseller's names and the price of writing a cache", async () => {
  const price = await loadPricer({
    "My-Model": { input: 1, cached_input: 0.1, output: 4 },
    "gpt-5": { input: 0, output: 0 },
  });
  expect(price(TOKENS, ["my-model"]).costUsd).toBe(0.104);
  expect(price(TOKENS, ["gpt-5-2025-08-07", "gpt-5"]).costUsd).toBe(0);
  // $3 for input, $0.30 for a cache read, $3.75 for a cache write and $15 for output.
  expect(price(TOKENS, ["claude-sonnet-4-5-20250929"]).costUsd).toBe(0.342);
  expect(price(TOKENS, ["anthropic/claude-sonnet-4-5"], "http://reseller.invalid/v1").costUsd).toBe(0.342);
  expect(price({ ...TOKENS, cacheWriteTokens: 60_000 }, ["claude-sonnet-4-5"]).costUsd).toBe(0.387);
});

test("a model with no price is never 0, and counts against a cap", async () => {
  const unknown = (await loadPricer({}))(TOKENS, ["constructor"]);
  const sum = addUsage(undefined, unknown);
  expect([sum.costUsd, costText(sum), countedUsd(sum)]).toEqual([undefined, "unpriced", 1.71]);
  expect(costText(addUsage(sum, { ...TOKENS, costUsd: 1.5, estimated: true }))).toBe("~$1.50 + unpriced");
  expect(costText(TOKENS)).toBe("unpriced");
});

test("money has two decimals at least, and a small amount is not 0", () => {
  expect([0, 0.5, 0.104, 0.00042, 0.0000012, 1234.5].map(formatUsd).join(" ")).toBe(
    "$0.00 $0.50 $0.104 $0.00042 $0.0000012 $1,234.50",
  );
});

test.each([
  ["gpt-6.3-astra", "gpt-6-astra"],
  ["claude-opus-5-6", "claude-opus-5-5"],
  ["anthropic/claude-opus-5.6-20270101[1m]", "claude-opus-5-5"],
  ["gpt-5.7-sol", "gpt-5.6-sol"],
  ["gpt-6.2-sol-max", "gpt-6.1-sol"],
  ["gemini-3.9-pro", "gemini-3.1-pro-preview"],
])("%s is estimated from %s", async (unknown, known) => {
  const price = await loadPricer({});
  expect(price(TOKENS, [known]).estimated).toBeUndefined();
  expect(price(TOKENS, [unknown])).toEqual({ ...price(TOKENS, [known]), estimated: true });
});

test("a model of no known family stays unpriced", async () => {
  expect((await loadPricer({}))(TOKENS, ["gpt-7-colossus"])).toMatchObject({ unpriced: true });
});

test("the user's rate for cache writes counts, and defaults to that of input", async () => {
  const rates = { input: 1, cached_input: 0, output: 0 };
  const price = await loadPricer({ a: rates, b: { ...rates, cache_write: 2 } });
  expect(["a", "b"].map((model) => price({ ...TOKENS, cacheWriteTokens: 50_000 }, [model]).costUsd)).toEqual([
    0.06, 0.11,
  ]);
});
