import { expect, test } from "vitest";
import { engineOn, repository } from "../../../test/rigs/engine.js";
import { DUMP } from "../../../test/rigs/random-work.js";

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

test("a rebuilt worktree has the same names, bytes, modes and empty folders", async () => {
  const run = engineOn(
    repository("echo '* text=auto' > .gitattributes; echo out > .gitignore; mkdir old; echo x > old/x"),
  );
  const body = `const tree = await worktree(); await tree.shell("printf 'a\\\\r\\\\n' > b; chmod 600 b; mkdir -p out/empty; rm old/x");`;
  const look = (times) => `${body} return tree.agent(${JSON.stringify(`${DUMP} # ${times}`)});`;
  const before = await run(look(1));
  expect((await run(look(2), { resume: true })).result).toBe(before.result);
});

test("a checkout that could not be stored keeps its files and commits, also through a resume", async () => {
  const made = repository("echo '*.ps1 text working-tree-encoding=UTF-16' > .gitattributes");
  const engine = engineOn(made);
  const body = `await agent("git commit -q --allow-empty -m mine; echo text > run.ps1", { isolation: "worktree" });`;
  const { run } = await engine(body);
  await engine(body, { resume: true });
  expect(made.sh("git log -1 --format=%s; cat run.ps1", `${run.calls[0].saved.unstored}/files`)).toBe("mine\ntext");
});

test("a person's commit on a change's branch is not replaced", async () => {
  const made = repository();
  const byHand = "b=agent-compose/run1/a2; git branch -f $b $(git commit-tree -p $b -m theirs $b^{tree})";
  await engineOn(made)(
    `const tree = await worktree(); await tree.agent("touch b"); await agent("${byHand}"); await tree.agent("touch c");`,
  );
  expect(made.sh("git log -1 --format=%s agent-compose/run1/a2")).toBe("theirs");
});
