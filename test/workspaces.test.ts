import { existsSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { COMMIT, does, withCode } from "./rigs/code.js";
import { composeFile, withDaemon } from "./rigs/scheduled.js";
import { eventually, META, world } from "./rigs/world.js";

const GIT = { provider: "git", url: "." };
const RUNS_IT = `${META}return (await shell(args.run)).output.trim();`;

/** One agent, `a`, on the local driver. `run` gives its workflow a command, and resolves to the job with what that printed. */
async function project(agent, { files = {}, top = {}, prepare = "" } = {}) {
  const w = withDaemon(
    withCode(
      world({ "a.txt": "v1\n", "b.txt": "v1\n", ".gitignore": "out/\nagent-compose.yml\n", "w.js": RUNS_IT, ...files }),
    ),
  );
  if (prepare) w.sh(prepare);
  const { CODEX_BIN, STAND_IN_DIR } = w.env;
  const up = (next, name = "a") => {
    w.write(
      composeFile(
        {
          [name]: {
            env: { CODEX_BIN, STAND_IN_DIR, BASE: w.base },
            ...next,
            scheduler: { workflow: "w.js", ...next.scheduler },
          },
        },
        top,
      ),
    );
    return w.ok(["up", "--driver", "local"]);
  };
  await up(agent);
  const invoke = async (payload) => {
    const job = await w.invoke("a", "--payload", JSON.stringify(payload));
    const runId = job.runs.at(-1)?.run_id;
    const header =
      runId && readFileSync(join(w.home, "projects/p/a/runs", runId, "journal.jsonl"), "utf8").split("\n")[0];
    return {
      ...job,
      runId,
      said: JSON.parse(job.result_json ?? "{}").result,
      sandbox_id: header && JSON.parse(header).sandboxId,
    };
  };
  return {
    ...w,
    up,
    invoke,
    run: (run) => invoke({ run }),
    log: async (job) => (await w.ok(["scheduler", "logs", job.job_id])).stdout,
  };
}

test("a resume goes on with the run's own code, also after rm; --latest lays its changes over the source", async () => {
  const edit =
    "echo made > c.txt; git add -A; git commit -qm mine; git branch side; echo edit >> b.txt; mkdir out; echo built > out/app";
  const script = `${META}await ${does("write", edit, { permissions: "full" })}; await ${does("read", "cat a.txt")}; return (await shell(args.run)).output.trim();`;
  const w = await project({ workspace: GIT }, { files: { "w.js": script } });
  const first = await w.run("true");
  w.launched();
  w.sh(`echo v2 > a.txt; ${COMMIT}`);
  await w.ok(["rm", first.sandbox_id]);

  const look = "cat a.txt b.txt c.txt out/app; git log -1 --format=%s side; git status --short";
  const second = await w.invoke({ resumeRunId: first.runId, run: look });
  expect(second.said).toBe("v1\nv1\nedit\nmade\nbuilt\nmine\n M b.txt");
  const third = await w.invoke({ resumeRunId: first.runId, run: `${look} # again` });
  expect([third.said, third.sandbox_id, w.launched()]).toEqual([second.said, second.sandbox_id, []]);

  const latest = await w.json([
    "workflow",
    "resume",
    first.runId,
    "--latest",
    "--args",
    '{"run": "cat a.txt b.txt c.txt"}',
  ]);
  expect([latest.result, w.launched()]).toEqual(["v2\nv1\nedit\nmade", ["read"]]);
  await w.ok(["workflow", "fetch", first.runId]);
  expect(w.sh(`git show agent-compose/${first.runId}/workspace:b.txt`)).toBe("v1\nedit");

  w.sh(`echo clash >> b.txt; ${COMMIT}`);
  expect((await w.json(["workflow", "resume", first.runId, "--latest"])).error.message).toContain(
    "conflict with the code as it is now, in b.txt",
  );
});

test("a sticky workspace follows its source with its own work on top, keeps work that conflicts, and outlasts a prune", async () => {
  const agent = { workspace: GIT, scheduler: { sandbox_policy: "sticky" } };
  const w = await project(agent);
  await w.run("echo mine > c.txt; git add -A; git commit -qm mine; echo edit > b.txt");
  w.sh(`echo v2 > a.txt; ${COMMIT}`);
  const look = "cat a.txt b.txt; git log --format=%s; git status --short";
  expect((await w.run(look)).said).toBe("v2\nedit\nmine\nchange\nchange\n M b.txt");

  w.sh(`echo theirs > b.txt; ${COMMIT}`);
  const clean = await w.run(look);
  expect(clean.said).toBe("v2\ntheirs\nchange\nchange\nchange");
  const [, kept] = /conflicts with the source in b.txt.*fetch (\S+)/.exec(await w.log(clean));
  await w.ok(["workflow", "fetch", kept]);
  expect(w.sh(`git show agent-compose/${kept}/a1:b.txt agent-compose/${kept}/a1:c.txt`)).toBe("edit\nmine");

  const [{ workspace }] = (await w.json(["ps"])).sandboxes;
  rmSync(workspace, { recursive: true });
  const remade = await w.run("cat a.txt; echo note > notes");
  expect([remade.said, await w.log(remade)]).toEqual([
    "v2",
    expect.stringContaining("had been deleted, and was made again"),
  ]);

  await w.up(agent, "renamed");
  expect((await w.ok(["sandbox", "prune", "--force"])).stdout).toContain("spared sandbox");
  expect(readFileSync(join(workspace, "notes"), "utf8")).toBe("note\n");
  expect((await w.ok(["sandbox", "prune", "--force", "--include-sticky"])).stdout).toContain("with a sticky workspace");
  expect(existsSync(workspace)).toBe(false);
});

test("set-up runs once for its inputs, reaches worktrees, and a stopped sandbox keeps only what differs", async () => {
  const setup =
    'echo ran >> "$BASE/set-ups"; grep -q fine package-lock.json; mkdir -p out/lib; cp package-lock.json out/lib/dep; echo x > ready';
  const script = `${META}const tree = await worktree(); const inTree = await tree.shell("cat out/lib/dep");
    return [inTree.output, await tree.change(), (await shell(args.run)).output];`;
  const w = await project(
    { workspace: { ...GIT, setup } },
    { files: { "w.js": script, "package-lock.json": "fine 1" } },
  );
  const first = await w.run("echo spoilt > out/lib/dep; echo v2 > a.txt; rm b.txt");
  expect(first.said).toEqual(["fine 1", null, ""]);
  w.sh(`echo more > c.txt; ${COMMIT}`);
  expect((await w.run("cat out/lib/dep; git status --short")).said[2]).toBe("fine 1");
  // Once in the workspace's pooled folder, and once in the worktree's.
  expect(w.lines("set-ups")).toHaveLength(2);

  const dir = join(w.home, "sandboxes", first.sandbox_id.slice(0, 24), "workspace");
  await eventually(() =>
    expect(w.sh("find . -path ./.git -prune -o -type f -print | sort; ls .git | grep -x index || true", dir)).toBe(
      "./a.txt\n./out/lib/dep",
    ),
  );
  const whole = await w.json([
    "run",
    "a",
    "--sandbox",
    first.sandbox_id,
    "--command",
    "cat ready out/lib/dep; git status --short",
  ]);
  expect((await w.ok(["logs", whole.run_id])).stdout).toMatch(/x\n.*spoilt\n.* M a.txt\n.* D b.txt/);

  w.sh(`echo broken > package-lock.json; ${COMMIT}`);
  for (const count of [3, 4]) {
    expect((await w.run("true")).error).toContain("setup exited with code 1");
    expect(w.lines("set-ups")).toHaveLength(count);
  }
});

test("a file workspace is the folder as git sees it, with a repository of its own", async () => {
  const files = { ".gitattributes": "*.bin filter=lfs -text\n", "big.bin": "large\n", ".env.example": "tracked\n" };
  const prepare = `git lfs install --skip-repo; git config --global protocol.file.allow always; mkdir ../lib; (cd ../lib; echo inner > x.txt; ${COMMIT})
    git submodule -q add "$PWD/../lib" lib; ${COMMIT}; mkdir out api; echo ignored > out/big; echo wanted > out/config
    echo A=1 | tee .env.local > api/.env; echo dirty > a.txt; echo new > new.bin; rm b.txt; echo edited >> lib/x.txt`;
  const look =
    "find . -name .git -prune -o -type f -name '[a-z.]*' -print | sort | xargs; cat a.txt big.bin new.bin lib/x.txt";
  const w = await project({ workspace: { provider: "local", path: ".", include: "out/config" } }, { files, prepare });
  const before = w.sh("git status --short; git for-each-ref");
  expect((await w.run(`${look}; git commit -qam mine; git log --format=%s`)).said).toBe(
    "./.env.example ./.gitattributes ./.gitignore ./.gitmodules ./a.txt ./big.bin ./lib/x.txt ./new.bin ./out/config ./w.js\ndirty\nlarge\nnew\ninner\nedited\nmine\nchange\nchange",
  );
  expect(w.sh("git status --short; git for-each-ref")).toBe(before);

  await w.up({ workspace: GIT });
  expect((await w.run("cat big.bin lib/x.txt; git status --short")).said).toBe("large\ninner");
  await w.up({ workspace: { provider: "file", path: ".", mode: "mount" } });
  const mounted = await w.run("echo through > a.txt");
  await w.ok(["rm", mounted.sandbox_id]);
  expect(w.sh("cat a.txt out/big")).toBe("through\nignored");
});

test("a file workspace whose key has been committed gets no history, and up says why", async () => {
  const agent = { workspace: { provider: "file", path: "." } };
  const prepare = `echo OPENAI_API_KEY=sk-made-up-0123456789 > .env; git add -f .env; ${COMMIT}`;
  const w = await project(agent, { prepare });
  const search = "git cat-file --batch-all-objects --batch | grep -ac sk-made-up; cat a.txt";
  expect((await w.run(search)).said).toMatch(/^0\n./);
  expect((await w.up(agent)).stderr).toContain("gets no history, since a key in");
});

test("retention counts each trigger apart, and spares a change until it is fetched", async () => {
  const workflow = (run) => ({ file: "w.js", args: { run } });
  const triggers = [
    ["night", "true"],
    ["minute", "true"],
    ["edit", "date +%N > a.txt"],
  ].map(([name, run]) => ({ name, cron: "0 0 1 1 *", workflow: workflow(run) }));
  const agent = { workspace: GIT, scheduler: { triggers } };
  const w = await project(agent, { top: { retention: { max_jobs: 1, max_bytes: "1k" } } });
  const jobs = [];
  for (const name of ["night", "edit", "minute", "edit", "minute"])
    jobs.push(await w.json(["scheduler", "trigger", "a", name]));
  const left = async () => (await w.jobs()).map(({ run_id }) => jobs.findIndex((job) => job.run_id === run_id));
  expect((await w.up(agent)).stderr).toContain("past its retention's max_bytes");
  expect(await left()).toEqual([0, 1, 3, 4]);
  await w.ok(["workflow", "fetch", jobs[1].runs[0].run_id]);
  await w.up(agent);
  expect(await left()).toEqual([0, 3, 4]);
});

test("a review of no workspace is refused, and so is a second project that has only its folder's name", async () => {
  const file = "agents: { a: { scheduler: { workflow: bug-sweep } } }";
  const w = world({ "one/app/agent-compose.yml": file, "two/app/agent-compose.yml": file });
  const [one, two] = ["one", "two"].map((name) => ({ cwd: join(w.dir, name, "app") }));
  await w.ok(["up", "--driver", "local"], one);
  expect((await w.json(["scheduler", "invoke", "a", "--mock"], one)).error).toContain("there is nothing to review");
  expect((await w.cli(["up", "--driver", "local"], two)).stderr).toContain('"name: app-2"');
});

test("a sticky copy of database version 1, which has no repository, does not stay behind its source", async () => {
  const w = await project({ workspace: { provider: "file", path: "." }, scheduler: { sandbox_policy: "sticky" } });
  const { sandbox_id } = await w.run("echo note > notes");
  w.sh(`cd ../home/sandboxes/${sandbox_id.slice(0, 24)}; rm -r workspace.json workspace/.git; cd -; echo v2 > a.txt`);
  const job = await w.run("cat a.txt");
  expect(job.said).toBe("v2");
  const { runs } = await w.json(["workflow", "runs"]);
  const kept = runs.find(({ name }) => name === "kept-change");
  expect((await w.ok(["workflow", "diff", kept.runId])).stdout).toContain("+note");
});

test("with refresh: never, a sticky workspace stays where it is", async () => {
  const w = await project({ workspace: { ...GIT, refresh: "never" }, scheduler: { sandbox_policy: "sticky" } });
  await w.run("true");
  w.sh(`echo v2 > a.txt; ${COMMIT}`);
  expect((await w.run("cat a.txt")).said).toBe("v1");
});

test("a job that has written to max_publications branches can update those, and no other", async () => {
  const script = `${META}const tree = await worktree(); await tree.shell("echo v2 > a.txt"); const change = await tree.change();
    const said = [];
    for (const [branch, title] of [["agent/a", "1"], ["agent/b", "2"], ["agent/a", "3"]])
      said.push(await publish(change, { branch, title }).then((done) => done.branch, (error) => error.message));
    return said;`;
  const publish = { forge: "git", approval: "none", max_publications: 1 };
  const w = await project({ workspace: GIT, publish }, { files: { "w.js": script } });
  expect((await w.run("")).said).toEqual(["agent/a", expect.stringContaining("publish.max_publications"), "agent/a"]);
});

test("a job that passes by its scheduler's allow_failures keeps its state", async () => {
  const script = `${META}const count = (await state.get("count")) ?? 0;
    await parallel([() => shell("exit 1", { rejectOnFailure: true })]);
    await state.set("count", count + 1);
    return count;`;
  const w = await project({ scheduler: { allow_failures: 1 } }, { files: { "w.js": script } });
  await w.run("");
  expect(await w.run("")).toMatchObject({ status: "succeeded", said: 1 });
});

test("a sandbox with work that could not be stored outlasts a fetch, retention and a prune", async () => {
  const files = { ".gitattributes": "*.ps1 text working-tree-encoding=UTF-16\n" };
  const w = await project({ workspace: GIT }, { files, top: { retention: { max_jobs: 1 } } });
  const failed = await w.run("echo precious > run.ps1");
  expect(failed.error).toContain("could not be stored");
  await w.ok(["workflow", "fetch", failed.runId]);
  await w.run("true");
  await w.up({ workspace: GIT });
  await w.ok(["sandbox", "prune", "--force"]);
  expect(w.sh(`cat ../home/sandboxes/${failed.sandbox_id.slice(0, 24)}/workspace/run.ps1`)).toBe("precious");
});
