import { mkdirSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import fc from "fast-check";
import { expect, onTestFinished, test } from "vitest";
import { Secrets } from "../support/index.js";
import { secretsOfRunIn, writeFingerprints } from "./fingerprints.js";

test("a run's secrets are recognised wherever a text has them, and nothing else is", () => {
  const runsDir = mkdtempSync(join(tmpdir(), "ac-"));
  onTestFinished(() => rmSync(runsDir, { recursive: true }));
  const dir = join(runsDir, "run");
  mkdirSync(dir);
  const secrets = ["abab", "abba", "a密bab"];
  writeFingerprints(dir, new Secrets(secrets));
  const property = fc.property(fc.string({ unit: fc.constantFrom("a", "b", "密", "ab"), maxLength: 30 }), (text) => {
    expect(secretsOfRunIn(dir, text).sort()).toEqual(secrets.filter((secret) => text.includes(secret)));
  });
  fc.assert(property, { seed: 1, numRuns: 500 });
});
