import { readdirSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { does, withCode } from "./rigs/code.js";
import { eventually, META, world } from "./rigs/world.js";

const ISOLATED = { isolation: "worktree" };
const repo = () => withCode(world({ "a.txt": "v1\n", ".gitignore": "out/\nflow.js\n" }));

test("nothing that an isolated agent makes is lost, whatever it does to its repository", async () => {
  const w = repo();
  const works = {
    branch: "git switch -qc fix; echo branch > c.txt; git add -A; git commit -qm fix; git switch -q --detach HEAD~",
    stash: "echo stash > a.txt; git stash -q",
    ignored: "mkdir out; echo ignored > out/report.md",
    nested: "git init -q web; echo nested > web/app.js",
    lock: "echo lock > c.txt; touch .git/index.lock",
    init: "echo init > c.txt; rm -rf .git; git init -q",
  };
  const outcome = await w.run(
    `return parallel([${Object.entries(works).map(([name, work]) => `() => ${does(name, work, ISOLATED)}`)}]);`,
  );
  expect(outcome.agents.map(({ status }) => status)).toEqual(["done", "done", "done", "done", "done", "error"]);
  expect((await w.ok(["workflow", "prune", "--older-than", "1ms"])).stdout).toContain(`Spared ${outcome.runId}`);

  await w.ok(["workflow", "fetch", outcome.runId]);
  const paths = [
    "a1-branch-fix:c.txt",
    "a2-stash-0:a.txt",
    "a3-ignored:out/report.md",
    "a4:web/app.js",
    "a5:c.txt",
    "a6:c.txt",
  ];
  expect(paths.map((path) => w.sh(`git show agent-compose/${outcome.runId}/${path}`))).toEqual(Object.keys(works));
  expect(w.sh("git status --short; git stash list")).toBe("");
});

test("a resume rebuilds a worktree, its build included, and goes on at the first call that differs", async () => {
  const w = repo();
  const body = (last) => `const tree = await worktree();
    await ${does("fix", "echo fixed > a.txt; git commit -qam fix; echo more > b.txt", {}, "tree.")};
    await tree.shell("mkdir out; echo built > out/app");
    const said = await ${does("last", last, {}, "tree.")};
    return { said, change: await tree.change(), commit: workspace.commit };`;
  const first = await w.run(body("true"), "--allow-shell");
  const head = w.sh("git rev-parse HEAD");
  expect(first.result).toMatchObject({
    commit: head,
    change: {
      base: head,
      diff: expect.stringContaining("+fixed"),
      files: [
        { path: "a.txt", status: "modified" },
        { path: "b.txt", status: "added" },
      ],
    },
  });
  w.launched();

  w.sh("echo other > c.txt; git add -A; git commit -qm unrelated");
  const second = await w.run(
    body("cat a.txt b.txt out/app; git log -1 --format=%s"),
    "--allow-shell",
    "--resume",
    first.runId,
  );
  expect(second.result.said).toBe("fixed\nmore\nbuilt\nfix");
  expect(w.launched()).toEqual(["last"]);
  expect((await w.ok(["workflow", "diff", second.runId, "a2"])).stdout).toContain("+more");
});

test("a call that only read a commit runs again when that has moved", async () => {
  const w = repo();
  const { runId } = await w.run(`return ${does("read", "cat a.txt", ISOLATED)};`);
  w.sh("echo v2 > a.txt");
  expect((await w.json(["workflow", "resume", runId])).cachedCount).toBe(1);
  w.sh("git commit -qam next");
  expect((await w.json(["workflow", "resume", runId])).result).toBe("v2");
});

test("after a kill, the resume goes on in the checkout that was left, and then removes it", async () => {
  const w = repo();
  const work = `echo step >> c.txt; touch ${w.base}/began; until [ -e ${w.base}/go ]; do sleep 0.05; done; cat c.txt`;
  w.write({ "flow.js": `${META}return ${does("work", work, ISOLATED)};` });
  const killed = w.cli(["workflow", "run", "flow.js", "--run-id", "one"]);
  await eventually(() => w.sh("test -e ../began"));
  killed.kill("SIGKILL");
  await killed;
  expect((await w.ok(["workflow", "prune", "one", "--dry-run"])).stdout).toContain(
    "the checkout of an interrupted call",
  );
  w.write({ "../go": "" });
  expect((await w.json(["workflow", "resume", "one"])).result).toBe("step\nstep");
  expect(readdirSync(join(w.home, "workflows/worktrees"))).toEqual([]);
});

test("merge finds the change that breaks the check, skips nulls, and has an agent resolve a conflict", async () => {
  const w = repo();
  w.agents.behave(({ fs }) => fs.writeFileSync("a.txt", "both\n"));
  const body = (
    resolve,
  ) => `const edits = ["echo 1 > one", "echo left > a.txt", "true", "echo 2 > bad", "echo right > a.txt", "echo 3 > three"];
    const changes = await pipeline(edits, async (edit) => { const tree = await worktree(); await tree.shell(edit); return tree.change(); });
    const { change, merged, rejected } = await merge(changes, { check: "test ! -e bad", resolve: ${resolve} });
    return { branch: change.branch, merged: merged.length, rejected: rejected.map((one) => [one.change.files[0].path, one.reason]) };`;
  const first = await w.run(body(false), "--allow-shell");
  expect(first.result).toMatchObject({
    merged: 3,
    rejected: [
      ["bad", expect.stringContaining("the check exited with code 1")],
      ["a.txt", "it conflicts in a.txt"],
    ],
  });
  const second = await w.run(body(true), "--allow-shell", "--resume", first.runId);
  expect(second.result.merged).toBe(4);
  expect(w.sh(`git ls-tree --name-only ${second.result.branch}; git show ${second.result.branch}:a.txt`)).toBe(
    ".gitignore\na.txt\none\nthree\nboth",
  );
});

test("state is written only by a run that succeeds, and one that read an old value replays from there", async () => {
  const w = repo();
  const body = `const seen = (await state.get("seen")) ?? []; await agent("paid"); await shell(args.wait, { inputs: [] });
    await state.set("seen", [...seen, args.day]); if (args.fails) throw new Error("no"); return [...seen, args.day];`;
  const day = (given, ...flags) =>
    w.run(body, "--allow-shell", "--args", JSON.stringify({ wait: "true", ...given }), ...flags);
  const monday = await day({ day: "mon", fails: true });
  await day({ day: "mock" }, "--mock");
  const slow = day({ day: "slow", wait: "touch ../began; until [ -e ../go ]; do sleep 0.05; done" });
  await eventually(() => w.sh("test -e ../began"));
  expect((await day({ day: "tue" })).result).toEqual(["tue"]);
  w.write({ "../go": "" });
  expect((await slow).result).toEqual(["tue", "slow"]);
  for (let round = 0; round < 2; round++)
    expect((await day({ day: "mon" }, "--resume", monday.runId)).result).toEqual(["tue", "slow", "mon"]);
  expect(w.launched()).toHaveLength(3);
});

test("prune spares a change that could get no branch, and fetch gives it another name", async () => {
  const w = withCode(world({ "a.txt": "v1\n" }));
  w.sh("git switch -qc agent-compose");
  const { runId } = await w.run(`return ${does("work", "echo precious > c.txt", { isolation: "worktree" })};`);
  expect((await w.json(["workflow", "prune", "--older-than", "1ms"])).runIds).toEqual([]);
  const [{ branch }] = (await w.json(["workflow", "fetch", runId])).branches;
  expect(w.sh(`git show ${branch}:c.txt`)).toBe("precious");
});

test("a run is not pruned while it is being resumed", async () => {
  const w = withCode(world({ "a.txt": "v1\n" }));
  const { runId } = await w.run(`if (args) await approve("Go on?"); return 1;`);
  const resumed = await w.json(["workflow", "resume", runId, "--args", "1", "--detach"]);
  const { stderr } = await w.cli(["workflow", "prune", runId]);
  await w.ok(["workflow", "stop", resumed.runId]);
  expect(stderr).toContain(`is being resumed as ${resumed.runId}`);
});
