import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { bundleWorkflowCode, DefaultLogger, Runtime, Worker } from "@temporalio/worker";
import { expect, test } from "vitest";
import { ROOT } from "./rigs/world.js";

// A worker of a later version takes over workflows that this one began. docs/formats.md says how to add histories.
const DIR = join(ROOT, "test/fixtures/histories");

test("recorded histories replay, and one that the workflow could not have made does not", async () => {
  const logger = new DefaultLogger("ERROR", () => {});
  Runtime.install({ logger, telemetryOptions: { logging: { forward: {} } } });
  const workflowBundle = await bundleWorkflowCode({ workflowsPath: join(ROOT, "dist/temporal-workflows.mjs"), logger });
  const names = readdirSync(DIR, { recursive: true }).filter((name) => name.endsWith(".json"));
  const texts = Object.fromEntries(names.map((name) => [name, readFileSync(join(DIR, name), "utf8")]));
  texts.altered = texts["1/agentComposeCall-completed.json"].replaceAll("runCall", "another");
  const histories = Object.entries(texts).map(([workflowId, text]) => ({ workflowId, history: JSON.parse(text) }));

  const errors = {};
  for await (const { workflowId, error } of Worker.runReplayHistories({ workflowBundle }, histories))
    errors[workflowId] = error?.message ?? null;
  expect(errors).toEqual({
    ...Object.fromEntries(names.map((name) => [name, null])),
    altered: expect.stringContaining("Nondeterminism"),
  });
});
