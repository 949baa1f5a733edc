import { expect, test } from "vitest";
import { engineOn, repository } from "../../../test/rigs/engine.js";

const MAKE = `const make = async (command, base) => { const tree = await worktree({ base }); await tree.shell(command); return tree.change(); };`;

test("a change on top of another is merged as it is, also after a third", async () => {
  const { result } = await engineOn(repository())(`${MAKE}
    const first = await make("echo x | tee debug.js > f.js");
    const { change, rejected } = await merge([await make("touch other"), first, await make("rm debug.js; echo y > f.js", first)]);
    return [change.files.map(({ path }) => path), rejected];`);
  expect(result).toEqual([["f.js", "other"], []]);
});

test("a conflict with no markers that the agent left alone is not called merged", async () => {
  const made = { ...repository(), sh: () => "I did nothing." };
  const { result } = await engineOn(made)(`${MAKE}
    return (await merge([await make("echo two > a.txt"), await make("rm a.txt")], { resolve: true })).rejected.map(({ reason }) => reason);`);
  expect(result).toEqual(["it conflicts in a.txt"]);
});

test("a check that fails on the base is not bisected", async () => {
  const { run, result } = await engineOn(repository())(`${MAKE}
    return (await merge([await make("touch b"), await make("touch c")], { check: "false" })).rejected[1].reason;`);
  expect([run.calls.filter(({ description }) => description.label === "check").length, result]).toEqual([
    2,
    expect.stringContaining("also fails on the base"),
  ]);
});
