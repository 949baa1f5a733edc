import fc from "fast-check";
import { expect, test } from "vitest";
import { WIRES } from "../../test/rigs/model-wires.js";
import { ReplyReader } from "./reply-reader.js";

const SERVED = { inputTokens: 100, cachedInputTokens: 40, outputTokens: 20 };
const NAMES = Object.keys(WIRES);

const streamOf = (wire, reply, eol = "\n") =>
  WIRES[wire]
    .events({ id: "r", model: "m", ...reply })
    .map((event) => `data: ${typeof event === "string" ? event : JSON.stringify(event)}${eol}${eol}`);

function read(wire, text, size = 65_536) {
  const [reader, bytes] = [new ReplyReader(wire), Buffer.from(text)];
  for (let at = 0; at < bytes.length; at += size) reader.push(bytes.subarray(at, at + size));
  return reader.end(true);
}

test.each(NAMES)("%s reads the same however it is cut into chunks, streamed or not", (wire) => {
  const forms = fc.constantFrom("\n", "\r\n", "whole");
  fc.assert(
    fc.property(fc.string({ unit: "grapheme" }), fc.integer({ min: 1, max: 300 }), forms, (text, size, form) => {
      const whole = JSON.stringify(WIRES[wire].whole({ id: "r", model: "m", text }), null, 1);
      const reading = read(wire, form === "whole" ? whole : streamOf(wire, { text }, form).join(""), size);
      expect(reading).toMatchObject({ model: "m", tokens: SERVED, isCounted: true, end: "whole" });
    }),
    { seed: 1, numRuns: 60 },
  );
});

test.each(NAMES)("%s tells the output limit from a stream that ends early", (wire) => {
  expect(read(wire, streamOf(wire, { text: "Half", limit: true }).join("")).end).toBe("limit");
  const cut = read(wire, streamOf(wire, { text: "Half" })[0]);
  expect([cut.isKnown, cut.end, Boolean(cut.isCounted)]).toEqual([true, undefined, false]);
});

test.each(NAMES)("%s is counted in a reply that is larger than what the reader keeps", (wire) => {
  const text = "x".repeat(9_000_000);
  for (const reply of [streamOf(wire, { text }).join(""), JSON.stringify(WIRES[wire].whole({ text }))])
    expect(read(wire, reply)).toMatchObject({ tokens: SERVED, isCounted: true });
});

test("no reply makes the reader throw, or count what is not a count", () => {
  const keys = fc.constantFrom(
    ..."type usage message delta choices candidates response usageMetadata input_tokens prompt_tokens promptTokenCount output".split(
      " ",
    ),
  );
  const { value } = fc.letrec((again) => ({
    value: fc.oneof(
      { maxDepth: 3 },
      fc.jsonValue({ maxDepth: 1 }),
      fc.dictionary(keys, again("value")),
      fc.array(again("value"), { maxLength: 2 }),
    ),
  }));
  fc.assert(
    fc.property(fc.constantFrom(...NAMES), value, fc.constantFrom("", "data: "), (wire, event, start) => {
      const { tokens = {} } = read(wire, `${start}${JSON.stringify(event)}\n\n`);
      for (const count of Object.values(tokens)) expect(count ?? 0).toSatisfy((n) => Number.isInteger(n) && n >= 0);
    }),
    { seed: 2, numRuns: 1000 },
  );
  expect(read("responses", 'data: {"type":{"toString":1}}\n\n').isKnown).toBeUndefined();
});
