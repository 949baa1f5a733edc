import { join } from "node:path";
import { expect } from "vitest";
import { dockerTest, dockerWorld } from "./rigs/docker.js";

dockerTest("the project that init writes runs in a container", async () => {
  const w = dockerWorld();
  const cwd = join(w.dir, "demo");
  await w.ok(["init", "demo"]);
  await w.ok(["up"], { cwd });
  expect((await w.ok(["scheduler", "invoke", "assistant", "--mock"], { cwd })).stdout).toContain("[mock] reply");
});
