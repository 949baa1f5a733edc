// Random work and mishaps, with real engines on real git. The judge looks only at files, answers and launches.
// `MODEL_SEEDS=1-500` runs other seeds than CI does.

import { existsSync, mkdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { expect, test } from "vitest";
import { fetchGitSource } from "../daemon/workspaces/git-source.js";
import { Mirror } from "../daemon/workspaces/mirror.js";
import { WorkspaceFiles } from "../daemon/workspaces/workspace-files.js";
import { trimPool } from "../guest/code/index.js";
import { loadValue, readRun } from "../guest/journal/index.js";
import { sandboxVariables } from "../guest/support/index.js";
import { shellOf } from "./rigs/code.js";
import { DUMP, PROGRAMS, START, scenarios, scriptOf } from "./rigs/random-work.js";
import { eventually, META, processesMentioning, ROOT, world } from "./rigs/world.js";

const SET_UP = "mkdir -p deps/old deps/hollow out; echo 1 | tee deps/old/i.js deps/kept.js > out/made";
const [first, last = first] = (process.env.MODEL_SEEDS ?? "1-6").split("-").map(Number);

/** A sandbox's workspace as the daemon makes it, with a set-up. With `isPooled`, it and its worktrees come from pools. */
async function sandboxOf({ base, dir }, sh, isPooled) {
  const [mirror, setUp, sandboxDir] = [new Mirror(join(base, "mirror")), join(base, "set-up"), join(base, "sandbox")];
  sh(`mkdir ../set-up; cd ../set-up; ${SET_UP}`);
  const origin = { ...(await fetchGitSource(mirror, { url: dir }, base, undefined)), target: "." };
  const files = new WorkspaceFiles(
    sandboxDir,
    () => mirror,
    () => setUp,
  );
  const pool = isPooled ? join(base, "pools/worktrees") : undefined;
  const source = { target: ".", known: [origin.pin.commit], setUp, setUpCommand: { command: SET_UP }, pool };
  const remake = async () => {
    await files.clear();
    rmSync(join(base, "home/workspace-id"), { force: true });
    if (isPooled) await files.join(join(base, "pools/workspaces"), new Set());
    await files.make(origin);
    return sh(DUMP, files.workspace);
  };
  return {
    files,
    remake,
    fresh: await remake(),
    env: () => ({
      ...sandboxVariables({ id: "sandbox", source }),
      WORKSPACE: files.root,
      STATE_ROOT: join(base, "home"),
    }),
  };
}

async function setUp({ inSandbox, isPooled, repository, steps }) {
  const w = world();
  const [bin, log] = [join(w.base, "bin"), join(w.base, "log")];
  for (const dir of [bin, log, w.home]) mkdirSync(dir);
  for (const [name, text] of Object.entries(PROGRAMS))
    writeFileSync(join(bin, name), `#!/bin/bash\nLOG=${log}\n${text}\n`, { mode: 0o755 });
  w.env.PATH = `${bin}:${w.env.PATH}`;
  const sh = shellOf(w);
  sh([START, ...repository, "git add -A -- . ':!crlf.txt'; git commit -qm start"].join("\n"));
  const sandbox = inSandbox ? await sandboxOf(w, sh, isPooled) : undefined;
  const workspace = sandbox?.files.workspace ?? w.dir;
  const logged = (name) => (existsSync(join(log, name)) ? readFileSync(join(log, name), "utf8") : "");
  const { calls, body } = scriptOf(steps);
  let count = 0;

  /** Runs an engine to its end. Unless `isFresh`, it resumes the last run. */
  async function run(trouble = undefined, isFresh = count === 0) {
    const runId = `run${++count}`;
    const resume = isFresh ? undefined : { runId: `run${count - 1}`, code: sandbox ? "own" : "restore" };
    const request = {
      runId,
      source: META + body,
      workspace: sandbox?.files.root ?? workspace,
      stateRoot: w.home,
      options: { allowShell: true, permissions: "full", setup: isPooled && !sandbox ? SET_UP : undefined },
      resume,
    };
    rmSync(join(log, "launched"), { force: true });
    const engine = w.exec(process.execPath, [join(ROOT, "dist/guest/engine.js")], {
      input: JSON.stringify(request),
      env: sandbox?.env(),
    });
    writeFileSync(
      join(log, "trouble"),
      trouble ? `${calls[trouble.at % calls.length].id} ${trouble.how.replaceAll(" ", "-")} ${engine.pid}\n` : "",
    );
    const { stderr } = await engine;
    if (trouble) await eventually(() => expect(processesMentioning(bin)).toEqual([]));
    expect(existsSync(w.runDir(runId)), stderr).toBe(true);
    const { result, error } = readRun(w.runDir(runId));
    return {
      error,
      result: result && loadValue(w.runDir(runId), result),
      launched: logged("launched").split("\n").slice(0, -1),
    };
  }
  return { ...w, sh: (script, cwd = workspace) => sh(script, cwd), sandbox, calls, logged, run };
}

function judgeReads({ calls, sh }, { result }) {
  const reads = calls.slice(calls.findLastIndex(({ isEdit }) => isEdit) + 1).filter(({ isRead }) => isRead);
  const answers = (answerOf) => Object.fromEntries(reads.map((one) => [`${one.id} ${one.command}`, answerOf(one)]));
  expect(
    answers(({ id }) => result.seen[id]),
    "a read is about other code",
  ).toEqual(answers(({ command }) => sh(command)));
  for (const [top, { change, rejected }] of result.merges)
    expect(
      [rejected, change ? sh(`git diff --stat ${top} ${change.commit}`) : ""],
      "a change on top of another",
    ).toEqual([[], ""]);
}

function judgeWorktrees({ calls, logged }, { launched }, troubledBefore) {
  // A call that was cut short goes on with what it had done.
  for (const { id, follows } of calls.filter(
    (one) => one.follows && launched.includes(one.id) && !troubledBefore.includes(`${one.id}\n`),
  ))
    expect(logged(`${id}.before`), `the worktree before ${id}`).toBe(logged(`${follows}.after`));
  // A worktree's first call finds nothing of the worktree that had its folder before.
  for (const { id } of calls.filter(({ id, follows }) => follows === false && !troubledBefore.includes(`${id}\n`)))
    if (launched.includes(id)) expect(logged(`${id}.strays`), `what ${id} found`).toBe("");
}

async function judgeBytes(w) {
  const missingFrom = (text) =>
    w
      .logged("tokens")
      .split("\n")
      .filter((token) => !text.includes(token));
  const search = `grep -rahs token- . ../sandbox ../sandbox/workspace/ ../home/workflows/worktrees/*/*/ --exclude-dir=.git || true
    git log --all -m -p --text --format= | grep -a token- || true; git -C ../sandbox/workspace log --all -m -p --text --format= 2>&1 | grep -a token- || true`;
  if (missingFrom(w.sh(search, w.dir)).length === 0) return;
  for (const { runId } of (await w.json(["workflow", "runs"])).runs) await w.ok(["workflow", "fetch", runId]);
  expect(missingFrom(w.sh(search, w.dir)), "these were lost").toEqual([]);
}

async function afterRun(w, { afterwards, byHand }, wasCalm) {
  const { sandbox, sh } = w;
  if (sandbox && (afterwards.includes("stop") || afterwards.includes("down"))) {
    const before = sh(DUMP);
    await sandbox.files.shrink();
    // `down` stops the sandbox, and also empties the pools that it had its checkouts from.
    if (afterwards.includes("down"))
      for (const pool of ["workspaces", "worktrees"]) await trimPool(join(w.base, "pools", pool), 0);
    await sandbox.files.grow();
    expect(sh(DUMP), "the sandbox after a stop").toBe(before);
  }
  // Somebody mends what git could not store.
  sh("rm -f unstorable.ps1");
  if (sandbox && afterwards.includes("remove") && wasCalm) {
    // Whoever removes a sandbox deletes the ignored file that they put there themselves.
    sh(
      `touch local.env ${w.base}/log/tokens; grep -vFf local.env ${w.base}/log/tokens > ${w.base}/left || :; mv ${w.base}/left ${w.base}/log/tokens`,
    );
    expect(await sandbox.remake(), "the next workspace").toBe(sandbox.fresh);
  } else if (byHand) sh(byHand);
}

test.each(Array.from({ length: last - first + 1 }, (_none, at) => first + at))("seed %i", async (seed) => {
  const [scenario] = fc.sample(scenarios, { seed, numRuns: 1, unbiased: true });
  const w = await setUp(scenario);
  for (const round of scenario.rounds) {
    const troubled = w.logged("troubled");
    const outcome = await w.run(round.trouble);
    const wasCalm = w.logged("troubled") === troubled;
    judgeWorktrees(w, outcome, troubled);
    if (wasCalm) expect(outcome.error).toBeUndefined();
    if (wasCalm) judgeReads(w, outcome);
    await afterRun(w, round, w.logged("troubled") === "");
  }
  const resumed = await w.run();
  expect(resumed.error).toBeUndefined();
  judgeWorktrees(w, resumed, w.logged("troubled"));
  judgeReads(w, resumed);
  expect((await w.run()).launched, "a resume with nothing changed").toEqual([]);
  if (w.calls.some(({ isRead }) => isRead) && seed % 2 === 0) {
    w.sh("token >> a.txt; mkdir -p src; token >> src/b.txt");
    judgeReads(w, await w.run(undefined, true));
  }
  if (!w.sandbox && scenario.rounds.some(({ afterwards }) => afterwards.includes("prune")))
    await w.ok(["workflow", "prune", "--older-than", "1ms"]);
  await judgeBytes(w);
});
