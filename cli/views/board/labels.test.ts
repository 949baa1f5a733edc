import fc from "fast-check";
import { expect, test } from "vitest";
import { shortLabels } from "./labels.js";

test("what differs is kept, at the end or in the middle", () => {
  const labels = ["auth/index.ts", "billing/index.ts"].map((end) => `review packages/server/src/${end}`);
  expect([...shortLabels([...labels, "summary", "a label that stands alone"]).values()]).toEqual([
    "…/auth/index.ts",
    "…/billing/index.ts",
  ]);
});

test("labels of one family stay different", () => {
  const paths = fc.array(fc.constantFrom("a", "ab", "src"), { minLength: 1, maxLength: 4 });
  fc.assert(
    fc.property(fc.array(paths), (all) => {
      const short = shortLabels(all.map((parts) => `review the file at ${parts.join("/")}`));
      expect(new Set(short.values()).size).toBe(short.size);
    }),
    { seed: 1 },
  );
});
