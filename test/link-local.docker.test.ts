import { expect } from "vitest";
import { BASE_IMAGE, dockerTest, dockerWorld } from "./rigs/docker.js";
import { composeFile } from "./rigs/scheduled.js";

// Only the routing table is read. Nothing is sent to such an address.
dockerTest("an open network has no route to link-local addresses, unless that is asked for", async () => {
  const w = dockerWorld(composeFile({ usual: { image: BASE_IMAGE }, lifted: { image: BASE_IMAGE, link_local: true } }));
  await w.ok(["up"]);
  const routesOf = async (agent) => {
    const { stdout } = await w.ok(["run", agent, "--command", "cat /proc/net/route"]);
    const rows = stdout.split("\n").map((line) => line.split(/\s+/));
    return ["00000000", "0000FEA9"].map((destination) => rows.find((row) => row[1] === destination)?.[0]);
  };
  const [[usual, linkLocal], lifted] = await Promise.all([routesOf("usual"), routesOf("lifted")]);
  expect([usual, linkLocal].sort()).toEqual(["eth0", "eth1"]);
  expect(lifted).toEqual(["eth0", undefined]);
  expect(await w.docker.getNetwork("agent-compose-link-local").inspect()).toMatchObject({ Internal: true });
});
