import { spawnSync } from "node:child_process";
import { createServer } from "node:http";
import { execa } from "execa";
import { expect, test } from "vitest";
import { serve } from "../../test/rigs/model-server.js";
import { world } from "../../test/rigs/world.js";
import { ASK_FOR_REGISTRIES, hostsForChangedCode, networkForChangedCode, withCargoFiles } from "./set-up-network.js";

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

const has = (program) => spawnSync(program, ["--version"]).status === 0;

test.skipIf(!has("cargo") || !has("mvn"))(
  "the mirrors that Cargo and Maven are set to use are found",
  async () => {
    const index = await serve(createServer((_request, reply) => reply.end('{"dl":"https://files.example/{crate}"}')));
    const { dir } = world({
      "config.toml": `source.crates-io.replace-with = "own"\nsource.own.registry = "sparse+http://127.0.0.1:${index}/"`,
      ".m2/settings.xml":
        "<settings><mirrors><mirror><id>own</id><mirrorOf>*</mirrorOf><url>https://jars.example/all</url></mirror></mirrors></settings>",
    });
    const env = { CARGO_HOME: dir, MAVEN_OPTS: `-Duser.home=${dir}` };
    const { stdout } = await execa("bash", ["-c", ASK_FOR_REGISTRIES], { cwd: dir, env });
    expect(hostsForChangedCode(agent("none", "open"), await withCargoFiles(stdout))).toEqual(
      expect.arrayContaining([`127.0.0.1:${index}`, "files.example:443", "jars.example:443"]),
    );
  },
  60_000,
);
