import { expect, test } from "vitest";
import { gitIn, repositoryAt } from "../../guest/code/index.js";
import { repository } from "../../test/rigs/engine.js";
import { spotsOf } from "./placing.js";

function project() {
  const { dir, sh } = repository("seq 30 > old.txt; echo x > gone.txt");
  const commit = (edit) => sh(`${edit}; git add -A; git commit -qm edit; git rev-parse HEAD`);
  const base = sh("git rev-parse HEAD");
  const reviewed = commit("git mv old.txt 'né w.txt'; sed -i '2d; 20s/$/ more/' né*; rm gone.txt; echo 1 > added.txt");
  const spots = (wishes, head = reviewed) => spotsOf(gitIn(repositoryAt(dir)), { base, head, reviewed }, wishes);
  return { commit, spots };
}

const RENAMED = { path: "né w.txt", oldPath: "old.txt" };

test.each([
  ["an added line", { path: "./né w.txt", line: 19 }, { ...RENAMED, line: 19 }],
  ["a removed line, by the old name", { path: "old.txt", line: 2, side: "old" }, { ...RENAMED, oldLine: 2 }],
  ["a line that stays", { path: "né w.txt", line: 3 }, { ...RENAMED, line: 3, oldLine: 4 }],
  ["a deleted file", { path: "gone.txt", line: 1 }, { path: "gone.txt", oldPath: "gone.txt", oldLine: 1 }],
  ["a line that the diff does not show", { path: "né w.txt", line: 10 }, undefined],
])("the spot of %s", async (_what, wish, spot) => {
  expect(await project().spots([wish])).toEqual([spot]);
});

test("a file that was pushed to during the review has no spot, and the others keep theirs", async () => {
  const { commit, spots } = project();
  const wishes = [
    { path: "added.txt", line: 1 },
    { path: "né w.txt", line: 19 },
  ];
  expect(await spots(wishes, commit("echo 2 > added.txt"))).toEqual([undefined, { ...RENAMED, line: 19 }]);
});
