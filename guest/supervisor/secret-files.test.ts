import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, relative } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { writeFiles } from "../support/files.js";
import { filesWithSecrets } from "./secret-files.js";

const SECRET = "made-up-secret";

test.for([
  ["a secret across two chunks is found", { "a/b": "x".repeat(65_530) + SECRET, other: "none" }, ["a/b"]],
  ["a short secret is not looked for", { a: "postgres" }, []],
  ["a mounted folder is not searched", { "mounted/a": SECRET }, []],
  ["a file from before set-up is not searched", { a: SECRET }, [], Number.POSITIVE_INFINITY],
])("%s", async ([, files, expected, sinceMs = 0]) => {
  const top = mkdtempSync(join(tmpdir(), "ac-"));
  onTestFinished(() => rmSync(top, { recursive: true }));
  writeFiles(top, files);
  const found = await filesWithSecrets(top, { sinceMs, skipped: [join(top, "mounted")] }, [SECRET, "postgres"]);
  expect(found.map((path) => relative(top, String(path)))).toEqual(expected);
});
