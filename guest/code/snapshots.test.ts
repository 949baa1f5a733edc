import { join } from "node:path";
import { expect, test } from "vitest";
import { repository } from "../../test/rigs/engine.js";
import { CodeStore, checkOut, repositoryAt, Snapshots, takeInventory } from "./index.js";

test.each([
  ["line endings that git converts", "echo two >> a.txt"],
  ["those in a commit", "echo two >> a.txt; git commit -qam mine"],
  ["a private mode", "echo two > own; chmod 600 own"],
])("an edit from before the first snapshot comes back in a new checkout with %s", async (_what, edit) => {
  const { base, dir, sh } = repository("echo one > a.txt; echo '*.txt text eol=crlf' > .gitattributes");
  const pin = { commit: sh("git rev-parse HEAD"), branch: "main", nested: {} };
  const store = new CodeStore(join(base, "store")).make();
  const made = async (name, script) => {
    const top = join(base, name);
    await checkOut(pin, top, { alternates: [join(dir, ".git/objects")] });
    sh(script, top);
    const options = { known: [pin.commit], baseline: await takeInventory(top) };
    const files = () => sh("stat -c '%n %a' *; cksum *", top);
    return { snapshots: new Snapshots(repositoryAt(top), store, options), files };
  };
  const [old, fresh] = [await made("old", edit), await made("fresh", "true")];
  await fresh.snapshots.restore((await old.snapshots.take({ isUnwritten: true })).state);
  expect(fresh.files()).toBe(old.files());
});
