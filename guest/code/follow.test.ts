import { join } from "node:path";
import { expect, test } from "vitest";
import { repository } from "../../test/rigs/engine.js";
import { CodeStore, checkOut, followSource } from "./index.js";

test.each([
  ["stays", "", "two"],
  ["moves on", "echo three > a.txt; git commit -qam three", "three"],
])("following that was cut short makes no conflict, where the source then %s", async (_what, later, text) => {
  const { base, dir, sh } = repository("echo one | tee a.txt > b.txt; echo 'b.txt filter=cut' > .gitattributes");
  const [top, objects] = [join(base, "sticky"), join(dir, ".git/objects")];
  const pin = () => ({ commit: sh("git rev-parse HEAD"), branch: "main", nested: {} });
  const from = pin();
  await checkOut(from, top, { alternates: [objects] });
  const conflicts = [];
  const follow = () =>
    followSource(
      { top, objects, from, to: pin(), refs: {} },
      new CodeStore(join(base, "store")).make(),
      async (one) => void conflicts.push(one),
    );
  sh(
    "echo mine > mine.txt; git config filter.cut.clean cat; git config filter.cut.smudge false; git config filter.cut.required true",
    top,
  );
  sh("echo two | tee a.txt > b.txt; git commit -qam two");
  await expect(follow()).rejects.toThrow("filter");
  sh(later);
  sh("git config filter.cut.smudge cat", top);
  await follow();
  expect([conflicts, sh("cat a.txt b.txt; git status --short", top)]).toEqual([[], `${text}\ntwo\n?? mine.txt`]);
});
