import fc from "fast-check";
import { expect, test } from "vitest";
import { parseJson } from "./json.js";

test("a whole number is kept as a number where it can be, and else as its digits", () => {
  const property = fc.property(fc.bigInt(-(10n ** 30n), 10n ** 30n), fc.nat(20), fc.string(), (whole, cut, text) => {
    const id = whole / 10n ** BigInt(cut);
    const kept = Number.isSafeInteger(Number(id)) ? Number(id) : `${id}`;
    const quoted = `${text}"\\ ${id}`;
    const typed = `{"${id}": [${id},${JSON.stringify(quoted)}, 0.12345678901234567, 1e21],\r\n"id":${id}}`;
    expect(parseJson(typed, "it")).toEqual({
      [`${id}`]: [kept, quoted, Number("0.12345678901234567"), 1e21],
      id: kept,
    });
  });
  fc.assert(property, { seed: 1, numRuns: 500 });
});
