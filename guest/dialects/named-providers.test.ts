import { expect, test } from "vitest";
import { providersNamedInFile } from "./named-providers.js";

test.each([
  ['agent("a", { provider: "claude" }); agent("b")', ["claude", undefined]],
  ['const WHO = "pi"; agent("a", { provider: WHO }); agent("b", { ...options })', ["pi"]],
  ['["codex", "gemini"].map((provider) => agent("a", { provider })); ["pi", "tau"]', ["codex", "gemini"]],
  ['agent(\'set provider: "claude"\') // provider: "gemini"', []],
  ['agent("a", { provider: args.provider ?? "claude" })', []],
])("%s names %j", async (text, named) => {
  expect(await providersNamedInFile({ file: "flow.js", text })).toEqual(named);
});
