import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { serviceKeysFor } from "./login-keys.js";

test.each([
  ["deepseek/deepseek-chat", "", ["DEEPSEEK_API_KEY"]],
  ["gpt-6-sol", "", []],
  ["own/model", '{"apiKey": "{env:GROQ_API_KEY}", "header": "{env:GH_TOKEN}"}', ["GROQ_API_KEY"]],
  [undefined, '{"model": "xai/grok-4"}', ["XAI_API_KEY"]],
  [undefined, "", expect.toSatisfy((keys) => keys.includes("MISTRAL_API_KEY") && !keys.includes("GITHUB_TOKEN"))],
])("the keys for the model %s with the settings %j", (model, settings, keys) => {
  const dir = mkdtempSync(join(tmpdir(), "ac-"));
  onTestFinished(() => rmSync(dir, { recursive: true }));
  writeFileSync(join(dir, "settings"), settings);
  expect(serviceKeysFor(model, [join(dir, "settings"), join(dir, "absent")])).toEqual(keys);
});
