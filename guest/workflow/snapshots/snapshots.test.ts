import { expect, test } from "vitest";
import { engineOn, repository } from "../../../test/rigs/engine.js";

const EDIT = `await agent("echo two > a.txt");`;

test("a snapshot names the files that a call changed, as the run's own", async () => {
  const { run } = await engineOn(repository())(EDIT);
  expect(run.snapshots.map(({ by, paths }) => [by, paths])).toEqual([
    ["other", []],
    ["run", ["a.txt"]],
  ]);
});

test.each([
  ["a command that changes a file", `shell("touch b")`, { kind: "wrote", changed: true }],
  ["a command that changes none", `shell("true")`, { kind: "wrote", changed: false }],
  ["a read-only agent", `agent("cat a.txt", { permissions: "read-only" })`, { kind: "read" }],
  ["an isolated agent", `agent("touch b", { isolation: "worktree" })`, { kind: "worktree", changed: true }],
  ["a read of state", `state.get("a")`, { kind: "none" }],
])("the effect of %s", async (_what, call, effect) => {
  expect((await engineOn(repository())(`await ${call};`)).run.calls[0].result.effect).toMatchObject(effect);
});

test("snapshots write nothing into the repository", async () => {
  const made = repository();
  const listing = () => made.sh("find .git -type f -exec sha1sum {} + | sort");
  const before = listing();
  await engineOn(made)(EDIT);
  expect(listing()).toBe(before);
});

test("a resume whose edits were undone is refused, and names the files", async () => {
  const made = repository();
  const run = engineOn(made);
  await run(EDIT);
  made.sh("git checkout a.txt");
  await expect(run(EDIT, { resume: true })).rejects.toThrow("its changes to a.txt are no longer in");
});

test("restore puts them back without paying again", async () => {
  const made = repository();
  const run = engineOn(made);
  await run(EDIT);
  made.sh("git checkout a.txt");
  const { launched } = await run(EDIT, { resume: { code: "restore" } });
  expect([launched, made.sh("cat a.txt")]).toEqual([[], "two"]);
});

const UNSTORABLE = "echo '*.ps1 text working-tree-encoding=UTF-16' > .gitattributes; echo one > a.txt";

test("a call whose snapshot fails has failed", async () => {
  const { run } = await engineOn(repository(UNSTORABLE))(`await agent("echo text > run.ps1");`);
  expect(run.error.message).toContain("could not be stored");
});

test("after a snapshot has failed, the cache gives no answer", async () => {
  const run = engineOn(repository(UNSTORABLE));
  const read = `return agent("cat a.txt", { cache: "1d" });`;
  await run(read);
  expect((await run(`await agent("echo two | tee a.txt > run.ps1").catch(() => {}); ${read}`)).result).toBe("two");
});

test("a command after the last agent's edit runs again after a fix by hand, whatever it wrote", async () => {
  const made = repository();
  const [run, body] = [engineOn(made), `${EDIT} return (await shell("date +%N > report.xml; cat a.txt")).stdout;`];
  await run(body);
  made.sh("echo three > a.txt");
  expect(await run(body, { resume: true })).toMatchObject({ launched: [], result: "three\n" });
});
