import { expect, test } from "vitest";
import { engineOn, repository } from "../../test/rigs/engine.js";
import { Git } from "./git.js";
import { setUpNameOf } from "./set-up.js";

test.each([
  ["package-lock.json", true],
  ["web/package.json", true],
  ["pyproject.toml", true],
  ["requirements-dev.txt", true],
  ["patches/left-pad.patch", true],
  ["scripts/install.sh", true],
  ["scripts/other.sh", false],
  ["src/index.js", false],
])("whether set-up runs again after a change to %s: %s", async (path, runsAgain) => {
  const { dir, sh } = repository();
  const name = () => setUpNameOf(new Git(dir), ["HEAD"], { command: "npm ci && ./scripts/install.sh" });
  const before = await name();
  sh(`mkdir -p $(dirname ${path}); touch ${path}; git add -A; git commit -qm next`);
  expect((await name()) !== before).toBe(runsAgain);
});

const LOOK = 'return (await (await worktree()).shell("echo two > a.txt; cat deps/a.txt; git status --short")).output';

test("on the host, set-up runs once in a pooled checkout, at that checkout's own path", async () => {
  const made = repository();
  const [run, setup] = [engineOn(made), `echo ran >> ${made.base}/log; mkdir deps; ln -s $PWD/a.txt deps`];
  const results = [(await run(LOOK, { setup })).result, (await run(LOOK, { setup })).result];
  expect([...results, made.sh("cat ../log")]).toEqual(["two\n M a.txt\n", "two\n M a.txt\n", "ran"]);
});

test("a pooled checkout's files are not written again for the next run", async () => {
  const run = engineOn(repository());
  const look = () =>
    run('return (await (await worktree()).shell("stat -c %z a.txt made")).output', { setup: "touch made" });
  expect((await look()).result).toBe((await look()).result);
});

test("a set-up that fails fails the call, with its output", async () => {
  const { run } = await engineOn(repository())(LOOK, { setup: "echo no such package; exit 3" });
  expect(run.error.message).toContain("the setup exited with code 3: no such package");
});

test("a resume with another set-up runs commands again, but not those with no inputs", async () => {
  const run = engineOn(repository());
  const body = `const look = async (options) => (await (await worktree()).shell("cat made", options)).output;
    return [await look(), await look({ inputs: [] })];`;
  await run(body, { setup: "printf old > made" });
  expect((await run(body, { setup: "printf new > made", resume: true })).result).toEqual(["new", "old"]);
});
