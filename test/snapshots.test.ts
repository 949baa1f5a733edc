import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { COMMIT, does, obeying, shellOf, withCode } from "./rigs/code.js";
import { standIn } from "./rigs/stand-in.js";
import { CLI, eventually, META, world } from "./rigs/world.js";

const FULL = { permissions: "full" };
const repo = () => withCode(world({ "a.txt": "v1\n", "b.txt": "v1\n", ".gitignore": "out/\n" }));

test("a review runs again only where a file that it looked at has changed, and names its code", async () => {
  const w = repo();
  const calls = [
    does("all", "cat a.txt"),
    does("a", "cat a.txt", { inputs: ["a.*"] }),
    does("b", "cat b.txt", { inputs: ["b.txt"] }),
    does("none", "true", { inputs: [] }),
    'agent("blind")',
  ];
  w.write({ "flow.js": `${META}return Promise.all([${calls}]);` });
  const before = w.sh("git count-objects; cksum .git/index");
  const run = `"${process.execPath}" "${CLI}" workflow`;
  await w.exec("sh", ["-c", `${run} run flow.js --run-id one > out.json 2> log.txt; ${run} report one > report.md`]);
  expect(readFileSync(join(w.dir, "report.md"), "utf8")).toContain(
    `Code: main@${w.sh("git rev-parse --short=7 HEAD")} +1 uncommitted file\n`,
  );
  expect(w.sh("git count-objects; cksum .git/index")).toBe(before);
  w.launched();

  w.sh("echo '// a comment' >> flow.js; mkdir out; touch out/ignored b.txt");
  await w.ok(["workflow", "resume", "one"]);
  expect(w.launched()).toEqual([]);

  w.write({ "a.txt": "v2\n" });
  expect((await w.json(["workflow", "resume", "one", "--dry-run"])).outdated).toMatchObject({
    count: 2,
    paths: ["a.txt"],
  });
  const again = await w.json(["workflow", "resume", "one"]);
  expect(again.result.slice(0, 3)).toEqual(["v2", "v2", "v1"]);
  expect(again.agents[0].reason).toBe("files changed: a.txt");
  expect(w.launched()).toEqual(["a", "all"]);
});

test("history is kept while its edits are there; once they are gone, the resume is refused until --restore", async () => {
  const w = repo();
  const body = `await ${does("plan", "cat a.txt")}; await ${does("write", "echo new > c.txt; echo edit > b.txt", FULL)};
    if (!(await shell("grep -q v2 a.txt")).success) throw new Error("red"); return (await shell("cat b.txt c.txt")).stdout;`;
  const { runId } = await w.run(body, "--allow-shell");
  w.launched();
  expect((await w.ok(["workflow", "diff", runId])).stdout).toMatch(/b\.txt[\s\S]*\+edit[\s\S]*c\.txt/);

  w.sh("git checkout -q b.txt; rm c.txt; echo v2 > a.txt");
  expect((await w.json(["workflow", "resume", runId])).error.message).toMatch(
    /changes to b.txt, c.txt are no longer in .*--restore/,
  );
  expect((await w.json(["workflow", "resume", runId, "--restore"])).result).toBe("edit\nnew\n");
  expect(w.launched()).toEqual([]);
});

test("a failed run's red command runs again, and costs nothing after it if it changes nothing", async () => {
  const w = repo();
  const body = `const { success } = await shell("test -e ../healed"); await ${does("explain", "cat a.txt")}; if (!success) throw new Error("red"); return "green";`;
  const { runId } = await w.run(body, "--allow-shell");
  w.launched();
  expect((await w.json(["workflow", "resume", runId])).steps).toMatchObject([{ reason: "failed before" }]);
  expect(w.launched()).toEqual([]);
  w.write({ "../healed": "" });
  expect((await w.json(["workflow", "resume", runId])).result).toBe("green");
});

test("what differs after a kill is put down to the call that was writing, and a chain has one live end", async () => {
  const w = repo();
  const wait = "echo half >> b.txt; until [ -e ../go ]; do sleep 0.05; done";
  w.write({ "flow.js": `${META}await ${does("plan", "cat b.txt")}; return ${does("write", wait, FULL)};` });
  const killed = w.cli(["workflow", "run", "flow.js", "--run-id", "one"]);
  await eventually(() => expect(w.sh("cat b.txt")).toContain("half"));
  killed.kill("SIGKILL");
  await killed;
  w.launched();

  const resumed = w.json(["workflow", "resume", "one", "--run-id", "two"]);
  await eventually(() => expect(w.sh("grep -c half b.txt")).toBe("2"));
  expect((await w.cli(["workflow", "resume", "one"])).stderr).toContain("two, which goes on from it, is still running");
  w.write({ "../go": "" });
  expect((await resumed).logs).toEqual([expect.stringMatching(/under way when the engine died: b.txt/)]);
  expect(w.launched()).toEqual(["write"]);
});

test("outside git, content tells a change", async () => {
  const w = world({ "a.txt": "v1" });
  standIn(w, obeying);
  const { runId } = await w.run(`return ${does("read", "cat a.txt")};`);
  expect((await w.json(["workflow", "resume", runId])).cachedCount).toBe(1);
  w.write({ "a.txt": "v22" });
  expect((await w.json(["workflow", "resume", runId])).result).toBe("v22");
});

test("a git hook's variables reach neither our git nor an agent's", async () => {
  const w = repo();
  w.write({
    "flow.js": `${META}return ${does("work", "echo note > c.txt; git add -A; env | grep ^GIT_ > ../../../../../../seen", { isolation: "worktree" })};`,
  });
  w.sh(
    `${COMMIT}; printf '#!/bin/sh\\n"${process.execPath}" "${CLI}" workflow run flow.js\\n' > .git/hooks/pre-commit; chmod +x .git/hooks/pre-commit; echo v2 > a.txt`,
  );
  await w.exec("git", ["-c", "user.name=u", "-c", "user.email=u@example.invalid", "commit", "-qam", "mine"]);
  expect(w.sh("git show --format= --name-status HEAD")).toBe("M\ta.txt");
  expect(readFileSync(join(w.base, "seen"), "utf8")).not.toMatch(/GIT_(INDEX_FILE|DIR|AUTHOR|CONFIG_PARAMETERS)/);
});

test("a linked worktree with a sparse checkout, a submodule and LFS files gives whole checkouts, and whole changes", async () => {
  const w = world({
    "src/a.txt": "a",
    "docs/b.txt": "b",
    "big.bin": "large content",
    ".gitattributes": "*.bin filter=lfs diff=lfs merge=lfs -text\n",
  });
  const sh = shellOf(w);
  standIn(w, obeying);
  sh(`git config --global protocol.file.allow always; git lfs install --skip-repo; mkdir ../lib; (cd ../lib; echo inner > x.txt; ${COMMIT})
    git init -q -b main; git submodule -q add "$PWD/../lib" lib; ${COMMIT}
    git worktree add -q ../linked; cd ../linked; git submodule -q update --init; git sparse-checkout set --skip-checks src lib`);
  const work =
    "cat big.bin docs/b.txt lib/x.txt; echo made content > new.bin; echo edited > lib/x.txt; git add new.bin; git commit -qm mine";
  w.write({ "../flow.js": `${META}return ${does("work", work, { isolation: "worktree" })};` });
  const cwd = join(w.base, "linked");
  const { result, runId, agents } = await w.json(["workflow", "run", "../flow.js"], { cwd });
  expect(result).toBe("large contentbinner");
  expect(sh("git status --short; git log --format=%s", cwd)).toBe("change");
  await w.ok(["workflow", "fetch", runId]);
  expect(
    sh(`git show ${agents[0].branch}-submodules:lib/x.txt; git checkout -q ${agents[0].branch}; cat new.bin`),
  ).toBe("edited\nmade content");
  expect(existsSync(join(w.home, "workflows/worktrees", runId))).toBe(false);
});
