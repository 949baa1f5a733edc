import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { readDotenv } from "./dotenv.js";

function read(text) {
  const dir = mkdtempSync(join(tmpdir(), "ac-"));
  onTestFinished(() => rmSync(dir, { recursive: true }));
  writeFileSync(join(dir, ".env"), text);
  return readDotenv(join(dir, ".env"));
}

test.each([
  ["A=p4ss#word", "p4ss#word"],
  ["A=#first", "#first"],
  ["A=it's#1", "it's#1"],
  ["A=x # a comment", "x"],
  ['A="x # y"#a comment', "x # y"],
  ["export A=$HOME$$x", "$HOME$$x"],
  ["\ufeff## a heading\r\n\r\n  # more\r\nA=1\r\n", "1"],
  ['A="one\ntwo words\nthree"', "one\ntwo words\nthree"],
  ["PATH\nA=1", "1"],
])("%j sets A to %j", (text, value) => {
  expect(read(text)).toEqual({ A: value });
});

test.each(["sk-pasted-alone", "KEY sk-with-a-space", "MY KEY=sk-x"])(
  "the line %j is refused by its number, and not quoted",
  (line) => {
    expect(() => read(`A=1\n${line}\n`)).toThrow(/\.env:2: this line sets nothing(?!.*sk-)/);
  },
);
