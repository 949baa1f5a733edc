import { readFileSync } from "node:fs";
import { join } from "node:path";
import { execa } from "execa";
import { expect } from "vitest";
import { isKey } from "../../guest/support/index.js";
import { PROGRAMS_BIN, programTest, programWorld } from "../rigs/programs.js";

// OpenCode, Copilot and pi have no default behind the gateway: they must be given a model.
for (const provider of ["codex", "claude", "gemini"]) {
  programTest(provider)(`the default model of ${provider} has a price`, async () => {
    // Gemini first has one model choose another.
    const choice = { json: { complexity_reasoning: "", complexity_score: 90 } };
    const w = await programWorld(({ tools, wire }) => (wire === "gemini" && tools.length === 0 ? choice : "Hello."));
    const { result, usage } = await w.run('return agent("hi")', "--provider", provider);
    expect([result, usage.costUsd > 0, usage.unpriced]).toEqual(["Hello.", true, undefined]);
  });
}

programTest("opencode", "pi")("every key that OpenCode and pi read is known as one", async () => {
  const modules = join(PROGRAMS_BIN, "..");
  const pi = readFileSync(join(modules, "@mariozechner/pi-ai/dist/env-api-keys.js"), "utf8");
  const program = join(PROGRAMS_BIN, "opencode");
  const opencode = await execa("grep", ["-aoE", 'env:\\["[A-Z0-9_",]+\\]', program], { env: { LC_ALL: "C" } });
  const ofCloudAccount = /^(AWS_SECRET_ACCESS_KEY|CLOUDFLARE_API_TOKEN|DIGITALOCEAN_ACCESS_TOKEN|DATABRICKS_TOKEN)$/;
  const read = `${pi} ${opencode.stdout}`.match(/(?<=")[A-Z0-9_]+(KEY|TOKEN|_PAT)(?=")/g);
  expect(read.length).toBeGreaterThan(200);
  expect(read.filter((name) => !isKey(name) && !ofCloudAccount.test(name))).toEqual([]);
});
