import { join } from "node:path";
import { expect, test } from "vitest";
import { repository } from "../../test/rigs/engine.js";
import { fetchGitSource } from "./git-source.js";
import { Mirror } from "./mirror.js";

async function source() {
  const { base, dir, sh } = repository();
  sh("git tag first; git switch -qc side; git commit -q --allow-empty -m side; git switch -q main");
  const mirror = new Mirror(join(base, "mirror"));
  const pinOf = async (ref = undefined, checkout = undefined) =>
    (await fetchGitSource(mirror, { url: dir, ref }, base, checkout)).pin;
  return { sh, mirror, pinOf };
}

test.each([
  [undefined, "main", "main"],
  ["side", "side", "side"],
  ["first", "first", undefined],
])("the ref %s gives the commit of %s, on the branch %s", async (ref, name, branch) => {
  const { sh, pinOf } = await source();
  const pin = await pinOf(ref);
  expect([pin.commit, pin.branch]).toEqual([sh(`git rev-parse ${name}`), branch]);
});

test("an event's commit is on no branch", async () => {
  expect((await (await source()).pinOf("main", "side")).branch).toBeUndefined();
});

test("the mirror keeps a commit that the source has dropped", async () => {
  const { sh, mirror, pinOf } = await source();
  const { commit } = await pinOf("side");
  sh("git branch -D side");
  await pinOf();
  expect(await mirror.git.commitOf(commit)).toBe(commit);
});

test("a ref that is not there is named", async () => {
  await expect((await source()).pinOf("nowhere")).rejects.toThrow(/cannot fetch .*nowhere/);
});
