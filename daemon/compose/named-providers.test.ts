import { expect, test } from "vitest";
import { guestProvidersOf } from "./named-providers.js";
import { composeSchema } from "./schema.js";

const providersFor = (agent, { files = {}, others = {}, ...top } = {}) => {
  const spec = composeSchema.parse({ name: "p", agents: { a: { provider: "mock", ...agent }, ...others }, ...top });
  return guestProvidersOf({ file: "/p/agent-compose.yml", spec, files, envFiles: [] }, ["a"]);
};

test.for([
  [
    "a trigger's workflow",
    { scheduler: { triggers: [{ interval: "1h", workflow: { file: "w.js", provider: "pi" } }] } },
  ],
  ["a workflow's call", { scheduler: { workflow: "w.js" } }, { files: { "w.js": 'agent("x", { provider: "pi" })' } }],
  ["a scheduler's script", { scheduler: { script: 'function main() { scheduler.agent("x", { provider: "pi" }) }' } }],
  ["a file that no scheduler names", {}, { files: { "inner.js": 'agent("x", { provider: "pi" })' } }],
  ["an alias", {}, { providers: { quick: { provider: "pi" } } }],
  ["a profile", { scheduler: { workflow: "w.yaml" } }, { files: { "w.yaml": "" }, others: { b: { provider: "pi" } } }],
])("the guest image gains the provider of %s", async ([, agent, project]) => {
  expect(await providersFor(agent, project)).toEqual(["mock", "pi"]);
});

test("an agent does not need the provider of another that it never runs", async () => {
  expect(await providersFor({}, { others: { b: { provider: "pi" } } })).toEqual(["mock"]);
});
