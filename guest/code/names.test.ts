import fc from "fast-check";
import { expect, test } from "vitest";
import { bytesOfName, nameOf } from "./names.js";

test("any bytes come back from their name, also through JSON", () => {
  const piece = fc.oneof(
    fc.uint8Array({ maxLength: 3 }),
    fc.constantFrom("é", "/", "😀", "💀", "\ufffd").map((text) => Buffer.from(text)),
  );
  const property = fc.property(fc.array(piece), (pieces) => {
    const bytes = Buffer.concat(pieces);
    expect(bytesOfName(JSON.parse(JSON.stringify(nameOf(bytes))))).toEqual(bytes);
  });
  fc.assert(property, { seed: 5, numRuns: 300 });
});
