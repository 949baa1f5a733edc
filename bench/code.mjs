// Snapshots, workspaces and worktrees, on a repository of 20,000 files and on one of 200,000.
import { execFileSync } from "node:child_process";
import { createHash } from "node:crypto";
import { appendFileSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { build } from "esbuild";
import { compare, inPackage, META, place, ratioRow, row } from "./rig.mjs";

const SIZES = (process.env.BENCH_FILES ?? "20000,200000").split(",").map(Number);
const pathOf = (number) => `src/${number % 97}/${Math.floor(number / 2000)}/file-${number}.js`;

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
  await build({ entryPoints, outfile, bundle: true, platform: "node", external: ["execa"], logLevel: "silent" });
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

/** What a baseline made is deleted outside its time, and a job's sandbox has come to rest before the next turn. */
function job(p, agent, turns, program, ...args) {
  const rest = () => p.cli("sandbox", "prune", "--force");
  const baseline = async () => {
    await rest();
    const done = await p.run([...args, "../copy"], { program });
    await p.run(["-rf", "../copy"], { program: "rm" });
    return done;
  };
  return compare(turns, () => p.cli("scheduler", "invoke", agent), baseline);
}

/** From the journal: the time of a worktree's first call, which makes the checkout and stores what it left. */
async function worktree(p, source, turns) {
  const baseline = async () => {
    const done = await p.run(["-C", source, "worktree", "add", "-q", "--detach", "../../tree"], { program: "git" });
    await p.run(["-C", source, "worktree", "remove", "--force", "../../tree"], { program: "git" });
    return done;
  };
  const work = async () => {
    const { steps } = await p.json("workflow", "run", "tree.js", "--agent", "set-up");
    await p.cli("sandbox", "prune", "--force");
    return { ms: steps.at(-1).durationMs };
  };
  return compare(turns, work, baseline);
}

async function measure(count, turns) {
  const p = place({
    "tree.js": `${META}return (await worktree()).shell("test -f deps/made", { rejectOnFailure: true });`,
  });
  const [source, setUps] = [join(p.dir, "source"), join(p.base, "set-ups.log")];
  const agent = (workspace) => ({ workspace, scheduler: { script: 'function main() { scheduler.shell("true"); }' } });
  const agents = {
    git: agent({ provider: "git", url: source }),
    file: agent({ provider: "file", path: "source" }),
    "set-up": agent({ provider: "git", url: source, setup: `echo >> ${setUps}; mkdir deps; touch deps/made` }),
  };
  p.write("agent-compose.yml", JSON.stringify({ agents }));
  const times = {};
  const show = (name, against, result, goal) => {
    ratioRow(`${count} files: ${name} / ${against}`, result, goal);
    times[name] = result.ms;
  };
  try {
    makeRepository(source, count);
    show("a snapshot", "git status", await snapshot(p, source, turns), 3);
    await p.cli("up", "--driver", "local");
    show("a job from git", "git clone", await job(p, "git", turns, "git", "clone", "-q", "--no-local", source), 0.6);
    show("a job from a folder", "cp -a", await job(p, "file", turns, "cp", "-a", source), 1.5);
    show("a worktree", "git worktree add", await worktree(p, source, turns), 1.5);
    row(`${count} files: set-ups for all those jobs`, readFileSync(setUps, "utf8").length, "", { goal: 1 });

    const kilobytes = async () => {
      await p.cli("daemon", "restart");
      const { stdout } = await p.run(["-sk", "--exclude=state.db*", p.home], { program: "du" });
      return Number.parseInt(stdout, 10);
    };
    const before = await kilobytes();
    await p.cli("scheduler", "invoke", "git");
    row(`${count} files: disk kept for a job`, (await kilobytes()) - before, " KB", { goal: 1024 });
    return times;
  } finally {
    await p.cli("daemon", "stop");
    p.remove();
  }
}

export default async function code() {
  const small = await measure(SIZES[0], 5);
  if (!SIZES[1]) return;
  const large = await measure(SIZES[1], 1);
  for (const name of Object.keys(small))
    row(`${name}: ${SIZES[1]} files / ${SIZES[0]}`, large[name] / small[name], "x", { goal: 12 });
}
