import { expect, test } from "vitest";
import { hostsForChangedCode, networkForChangedCode } from "./set-up-network.js";

const PRINTED =
  "https://user:word@packages.example/\nundefined\nhttps://modules.example,direct\ndeb http://mirror.example:3142/debian main";
const agent = (network, setup_network) => ({ network, workspace: { setup_network } });

test.each([
  ["open", ["own.example", "packages.example:443", "modules.example:443", "mirror.example:3142"]],
  [{ allow: ["packages.example", "private.example"] }, ["own.example", "packages.example:443"]],
  ["none", ["own.example"]],
  [undefined, ["own.example"]],
])("under the setup_network %j, changed code reaches %j", (setUpNetwork, hosts) => {
  expect(hostsForChangedCode(agent({ allow: ["own.example"] }, setUpNetwork), PRINTED)).toEqual(hosts);
});

test("an open setup_network does not open the network of changed code", () => {
  expect(networkForChangedCode(agent("none", "open"))).toEqual({ allow: [] });
});
