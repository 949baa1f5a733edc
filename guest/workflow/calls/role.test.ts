import { expect, test } from "vitest";
import { readRole } from "./role.js";

test.each([
  ["tools: Read, Grep, Glob", true, ["Read", "Grep", "Glob"]],
  ['tools: ["Read", "Edit"] # both', false, ["Read", "Edit"]],
  ["tools:\n  - Read\n  - Bash(git diff:*)", false, ["Read", "Bash(git diff:*)"]],
  ["tools: []", true, []],
  ['tools: "*"', false, undefined],
  ["tools:", false, undefined],
  ["disallowedTools: Write, Edit, Bash", true, undefined],
])("a role with %j", (line, onlyReads, only) => {
  const role = readRole(`---\ndescription: Use it: always\n${line}\nmodel: haiku\n---\n\nLook.\n`);
  expect(role).toMatchObject({ systemPrompt: "Look.", model: "haiku", onlyReads });
  expect(role.tools?.only).toEqual(only);
});

test("inherit names no model, and a file with no heading is all prompt", () => {
  expect(readRole("---\nmodel: inherit\n---\nA").model).toBeUndefined();
  expect(readRole("tools: Read")).toEqual({ systemPrompt: "tools: Read", onlyReads: false });
});
