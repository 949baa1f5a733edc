// Snapshots, workspaces and worktrees, on a repository of 20,000 files and on one of 200,000. Set-up adds half as many again.
import { execFileSync } from "node:child_process";
import { createHash } from "node:crypto";
import { appendFileSync } from "node:fs";
import { join } from "node:path";
import { build } from "esbuild";
import { onDocker } from "./docker.mjs";
import { compare, inPackage, META, place, ratioRow, row } from "./rig.mjs";

const SIZES = (process.env.BENCH_FILES ?? "20000,200000").split(",").map(Number);
const DRIVERS = (process.env.BENCH_DRIVERS ?? "local,docker").split(",");
const FEW = 10;
export const pathOf = (number) => `src/${number % 97}/${Math.floor(number / 2000)}/file-${number}.js`;

/** One commit of files of 2 KB, which pack to about a third of that. */
export function makeRepository(dir, count) {
  const git = (args, input) => execFileSync("git", ["-C", dir, ...args], { input });
  const textOf = (number) =>
    Array.from({ length: 32 }, (_, line) => createHash("md5").update(`${number} ${line}`).digest("hex"))
      .map((hash) => `export const value_${hash.slice(0, 8)} = compute("${hash.slice(8)}");\n`)
      .join("");
  const entries = Array.from({ length: count }, (_, number) => {
    const text = textOf(number);
    return Buffer.from(`M 644 inline ${pathOf(number)}\ndata ${text.length}\n${text}\n`);
  });
  const head = "commit refs/heads/main\ncommitter bench <bench@example.invalid> 0 +0000\ndata 5\nfiles\n";
  execFileSync("git", ["init", "-q", "-b", "main", dir]);
  git(["fast-import", "--quiet"], Buffer.concat([Buffer.from(head), ...entries]));
  git(["-c", "checkout.workers=0", "reset", "-q", "--hard"]);
}

const timed = (work) => async () => {
  const began = performance.now();
  await work();
  return { ms: performance.now() - began };
};

async function snapshot(p, source, turns) {
  const outfile = join(p.base, "code.cjs");
  const entryPoints = [inPackage("guest/code/index.ts")];
  const settings = { bundle: true, platform: "node", mainFields: ["module", "main"], external: ["execa"] };
  await build({ entryPoints, outfile, ...settings, logLevel: "silent" });
  const { CodeStore, Snapshots, findRepository } = (await import(outfile)).default;
  const snapshots = new Snapshots(await findRepository(source), new CodeStore(join(p.base, "store")).make());
  const git = (...args) => p.run(["-C", source, ...args], { program: "git" });
  const status = () => {
    for (const number of [1, 2]) appendFileSync(join(source, pathOf(number)), "// edited\n");
    return git("status");
  };
  const result = await compare(
    turns * 3,
    timed(() => snapshots.take()),
    status,
  );
  await git("checkout", "--", ".");
  return result;
}

const FILES = {
  "tree.js": `${META}return (await worktree()).shell("test -d deps/1", { rejectOnFailure: true });`,
  "command.js": `${META}return shell("test -d deps/1", { rejectOnFailure: true });`,
};

function agentsFor(p, count, settings) {
  const [source, each] = [`source-${count}`, Math.min(count * 1.5, 100)];
  const setup = `for n in $(seq ${(count * 1.5) / each}); do mkdir -p deps/$n; seq ${each} | split -l 1 - deps/$n/; done`;
  makeRepository(join(p.dir, source), count);
  p.write(`${source}/.gitignore`, "deps\n");
  execFileSync("git", ["-C", join(p.dir, source), "add", ".gitignore"]);
  const command = { script: 'function main() { scheduler.shell("true"); }' };
  const git = { provider: "git", url: source, setup };
  return {
    [`git-${count}`]: { ...settings, workspace: git, scheduler: command },
    [`file-${count}`]: { ...settings, workspace: { provider: "file", path: source }, scheduler: command },
    [`workflow-${count}`]: { ...settings, workspace: git, scheduler: { workflow: "command.js" } },
  };
}

/** Runs a job on a new commit. Its checkout is put back outside its time, and before the next turn. */
async function onNewCommit(p, count, ...args) {
  const source = join(p.dir, `source-${count}`);
  appendFileSync(join(source, pathOf(1)), "// edited\n");
  const author = ["-c", "user.name=bench", "-c", "user.email=bench@example.invalid"];
  await p.run(["-C", source, ...author, "commit", "-qam", "next"], { program: "git" });
  const done = await p.cli(...args);
  await p.cli("sandbox", "prune", "--force");
  return done;
}

function job(p, kind, count, turns) {
  const on = (size) => () => onNewCommit(p, size, "scheduler", "invoke", `${kind}-${size}`);
  return compare(turns, on(count), on(FEW));
}

/** From the journal: the time of a worktree's first call, which makes the checkout and stores what it left. */
function worktree(p, count, turns) {
  const git = (...args) => p.run(["-C", `source-${count}`, "worktree", ...args], { program: "git" });
  const baseline = async () => {
    const added = await git("add", "-q", "--detach", "../../tree");
    await git("remove", "--force", "../../tree");
    const ran =
      p.agent && (await p.run(["run", "--rm", "--network=none", p.agent.image, "true"], { program: "docker" }));
    return { ms: added.ms + (ran?.ms ?? 0) };
  };
  const work = async () => {
    const { stdout } = await onNewCommit(p, count, "workflow", "run", "tree.js", "--agent", `git-${count}`, "--json");
    return { ms: JSON.parse(stdout).steps.at(-1).durationMs };
  };
  return compare(turns, work, baseline);
}

async function measure(p, driver, count, turns) {
  const settings = p.agent ? { image: p.agent.image, provider: "mock", network: "none" } : {};
  const agents = { ...agentsFor(p, FEW, settings), ...agentsFor(p, count, settings) };
  p.write("agent-compose.yml", JSON.stringify({ agents }));
  const times = {};
  const show = (name, against, result, goal) => {
    ratioRow(`${count} files: ${name} / ${against}`, result, count === SIZES[0] ? goal : undefined);
    times[name] = result.ms;
  };
  if (!p.agent) show("a snapshot", "git status", await snapshot(p, join(p.dir, `source-${count}`), turns), 3);
  await p.cli("up", "--driver", driver);
  show("a job from git", `on ${FEW}`, await job(p, "git", count, turns), 2);
  show("a job from a folder", `on ${FEW}`, await job(p, "file", count, turns), 2);
  show("a workflow's job", `on ${FEW}`, await job(p, "workflow", count, turns), 2);
  const against = p.agent ? "docker run and git" : "git worktree add";
  show("a worktree", against, await worktree(p, count, turns), p.agent ? 1.5 : 1);

  const kilobytes = async () => {
    await p.cli("daemon", "restart");
    const { stdout } = await p.run(["-sk", "--exclude=state.db*", "--exclude=pools", p.home], { program: "du" });
    return Number.parseInt(stdout, 10);
  };
  const before = await kilobytes();
  const { job_id } = await p.json("scheduler", "invoke", `git-${count}`);
  await p.cli("files", job_id); // This waits until its sandbox has come to rest.
  row(`${count} files: disk kept for a job`, (await kilobytes()) - before, " KB", { goal: 1024 });
  await p.cli("down");
  return times;
}

async function measureOn(driver, count, turns) {
  let times = {};
  const work = async (p) => {
    times = await measure(p, driver, count, turns);
  };
  if (driver === "docker") await onDocker(FILES, work);
  else {
    const p = place(FILES);
    await work(p).finally(() => p.cli("daemon", "stop").then(p.remove));
  }
  return times;
}

export default async function code() {
  for (const driver of DRIVERS) {
    console.log(driver);
    const small = await measureOn(driver, SIZES[0], 5);
    if (!SIZES[1]) continue;
    const large = await measureOn(driver, SIZES[1], 1);
    for (const name of Object.keys(small))
      row(`${name}: ${SIZES[1]} files / ${SIZES[0]}`, large[name] / small[name], "x", { goal: 12 });
  }
}
