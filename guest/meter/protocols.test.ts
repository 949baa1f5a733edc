import { expect, test } from "vitest";
import { keyHeaders, servedModel, upstreamIn, urlAt } from "./protocols.js";

const RESELLER = { openai: "https://reseller.invalid" };

test.each([
  ["claude-x", RESELLER, "chat", "claude-x"],
  ["anthropic/claude-x", RESELLER, "chat", "anthropic/claude-x"],
  ["google/gemini-x", RESELLER, "chat", "google/gemini-x"],
  ["openai/openai/gpt-oss", RESELLER, "chat", "openai/gpt-oss"],
  ["anthropic/claude-x", { ...RESELLER, anthropic: "" }, "anthropic", "claude-x"],
  ["openai/claude-x", { ...RESELLER, anthropic: "" }, "chat", "claude-x"],
  ["claude-x", { openai: "https://api.openai.com" }, "anthropic", "claude-x"],
])("%s with %j goes as %s, named %s", (model, services, wire, name) => {
  expect(servedModel(model, {}, services)).toMatchObject({ wire, name });
});

test.each(["/openai/deployments/d", "/openai/deployments/d/", "/openai/deployments/d/chat/completions"])(
  "Azure's query stays behind the route, after %s",
  (path) => {
    const upstream = upstreamIn("openai", [
      { LLM_API_KEY: "k", LLM_API_ENDPOINT: `https://team.invalid${path}?api-version=2024-10-21` },
    ]);
    expect(urlAt(upstream, "/chat/completions?a=1").href).toBe(
      "https://team.invalid/openai/deployments/d/chat/completions?a=1&api-version=2024-10-21",
    );
    expect(keyHeaders("openai", upstream)).toMatchObject({ "api-key": "k" });
  },
);
