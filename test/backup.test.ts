import { readdirSync } from "node:fs";
import { expect, test } from "vitest";
import { movesWhole } from "./rigs/moving.js";
import { world } from "./rigs/world.js";

test("a backup that is made while jobs run brings all back in a home on another path", () =>
  movesWhole(world(), { driver: { local: {} } }, world));

test("restore refuses a home that is in use, and leaves one empty after a file that is no backup", async () => {
  const w = world({ "not.tar.gz": "text" });
  expect((await w.cli(["restore", "not.tar.gz"])).stderr).toContain("cannot restore not.tar.gz");
  expect(readdirSync(w.home)).toEqual([]);
  await w.ok(["project", "ls"]);
  expect((await w.cli(["restore", "not.tar.gz"])).stderr).toContain("is not empty");
});
