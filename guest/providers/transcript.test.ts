import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { transcriptOf } from "./transcript.js";

test.each(["claude", "codex", "copilot", "gemini", "opencode", "pi"])(
  "what %s printed reads as a transcript",
  (name) => {
    const printed = readFileSync(new URL(`../../test/fixtures/streams/${name}.jsonl`, import.meta.url), "utf8");
    expect(
      transcriptOf(printed)
        .map(({ kind }) => kind)
        .join(" "),
    ).toMatch(/tool (result|error) .*message$/);
  },
);

test("lines that are no JSON are one message", () => {
  expect(transcriptOf("\none\n{two")).toEqual([{ kind: "message", text: "one\n{two" }]);
});
