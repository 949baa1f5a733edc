import { existsSync, readlinkSync, rmSync, writeFileSync } from "node:fs";
import { basename, join } from "node:path";
import { expect, test } from "vitest";
import { scratch } from "../../test/rigs/engine.js";
import { claimFromPool, giveBack, trimPool } from "./pool.js";

function pool() {
  const dir = scratch();
  const link = (name) => join(dir, name);
  const claim = async (name, returning = undefined) => {
    await claimFromPool(join(dir, "pool"), link(name), returning);
    return basename(readlinkSync(link(name)));
  };
  return { path: join(dir, "pool"), link, claim };
}

test("a folder has one holder, until that holder's link is gone", async () => {
  const { link, claim } = pool();
  const first = [await claim("a"), await claim("b")];
  rmSync(link("a"));
  expect([...first, await claim("c")]).toEqual(["1", "2", "1"]);
});

test("a folder that is being put back is waited for", async () => {
  const { link, claim } = pool();
  await claim("a");
  const returning = new Set();
  const back = giveBack(link("a"), () => new Promise(setImmediate)).then(() => returning.delete(back));
  expect(await claim("b", returning.add(back))).toBe("1");
});

test("only folders that nobody holds are emptied", async () => {
  const { path, link, claim } = pool();
  for (const name of ["a", "b"]) await claim(name).then(() => writeFileSync(link(`${name}/file`), ""));
  await giveBack(link("a"), async () => {});
  await trimPool(path, -1000);
  expect(["1", "2"].map((name) => existsSync(join(path, name, "file")))).toEqual([false, true]);
});
