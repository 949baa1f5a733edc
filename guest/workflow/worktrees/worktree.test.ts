import { expect, test } from "vitest";
import { engineOn, repository } from "../../../test/rigs/engine.js";

test("a worktree's edits stay out of the workspace", async () => {
  const made = repository();
  await engineOn(made)(`await (await worktree()).agent("echo two > a.txt");`);
  expect(made.sh("cat a.txt; git status --porcelain")).toBe("one");
});

test("a call sees what the call before it left in the same worktree", async () => {
  const body = `const tree = await worktree(); await tree.shell("echo two > b.txt"); return tree.agent("cat b.txt");`;
  expect((await engineOn(repository())(body)).result).toBe("two");
});

test("a worktree in which nothing changed has no change", async () => {
  const body = `const tree = await worktree(); await tree.agent("cat a.txt"); return tree.change();`;
  expect((await engineOn(repository())(body)).result).toBe(null);
});

test("base names a branch", async () => {
  const made = repository();
  made.sh("git switch -qc other; echo other > a.txt; git commit -qam other; git switch -q main");
  expect((await engineOn(made)(`return (await worktree({ base: "other" })).agent("cat a.txt");`)).result).toBe("other");
});

test("base takes a change, and the next change has only its own files", async () => {
  const { result } = await engineOn(repository())(`
    const first = await worktree();
    await first.agent("echo two > a.txt");
    const second = await worktree({ base: await first.change() });
    await second.agent("cp a.txt b.txt");
    return (await second.change()).diff;`);
  expect(result.split("\n").filter((line) => line.startsWith("+"))).toEqual(["+++ b/b.txt", "+two"]);
});

test("a base that is no commit fails the call by its name", async () => {
  const body = `return worktree({ base: "nowhere" }).catch((error) => error.message);`;
  expect((await engineOn(repository())(body)).result).toContain('there is no commit "nowhere"');
});

test("a resume builds a worktree again for its next call, and pays for nothing else", async () => {
  const run = engineOn(repository());
  const body = `const tree = await worktree(); await tree.agent("echo two > a.txt");`;
  await run(body);
  expect(await run(`${body} return tree.agent("cat a.txt");`, { resume: true })).toMatchObject({
    result: "two",
    launched: ["cat a.txt"],
  });
});
