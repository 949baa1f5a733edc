// What the benchmarks share: a folder and a home of their own, and ways to measure a command.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { text } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";

export const inPackage = (path) => fileURLToPath(new URL(`../${path}`, import.meta.url));
export const CLI = inPackage("dist/cli.js");
export const STAND_IN = inPackage("bench/stand-in.sh");
export const META = 'export const meta = { name: "bench", description: "A benchmark" };\n';
/** Makes `args.calls` calls side by side. */
export const FAN_OUT = `${META}const numbers = Array.from({ length: args.calls }, (_, number) => number);
const replies = await pipeline(numbers, (number) => agent("call " + number));
if (replies.includes(null)) throw new Error("a call failed");
return replies.length;`;

export function place(files, extraEnv = {}) {
  const base = mkdtempSync(join(tmpdir(), "ac-bench-"));
  const [dir, home] = [join(base, "project"), join(base, "home")];
  const env = { PATH: process.env.PATH, HOME: base, AGENT_COMPOSE_HOME: home, CODEX_BIN: STAND_IN, ...extraEnv };
  const write = (name, content) => {
    mkdirSync(dirname(join(dir, name)), { recursive: true });
    writeFileSync(join(dir, name), content);
  };
  for (const [name, content] of Object.entries(files)) write(name, content);
  const start = (args, program = process.execPath) =>
    spawn(program, args, { cwd: dir, env, stdio: ["ignore", "pipe", "pipe"] });
  /** Runs a command that must succeed. */
  const run = async (args, { program } = {}) => {
    const began = performance.now();
    const child = start(args, program);
    const [stdout, stderr, [code]] = await Promise.all([text(child.stdout), text(child.stderr), once(child, "close")]);
    if (code !== 0) throw new Error(`${args.join(" ")} exited with ${code}:\n${stderr.slice(-2000)}`);
    return { ms: performance.now() - began, stdout, stderr };
  };
  const cli = (...args) => run([CLI, ...args]);
  const json = async (...args) => JSON.parse((await cli(...args, "--json")).stdout);
  return {
    base,
    dir,
    home,
    env,
    write,
    start,
    run,
    cli,
    json,
    remove: () => rmSync(base, { recursive: true, force: true }),
  };
}

export const median = (values) => values.toSorted((a, b) => a - b)[values.length >> 1];

/** The two take turns, so that a change in the machine's load touches both. The first turn only warms the caches. */
export async function compare(turns, work, baseline) {
  const times = { work: [], baseline: [] };
  for (let turn = 0; turn <= turns; turn++) {
    times.baseline.push((await baseline()).ms);
    times.work.push((await work()).ms);
  }
  const [ms, baselineMs] = [median(times.work.slice(1)), median(times.baseline.slice(1))];
  return { ms, ratio: ms / baselineMs, detail: `${ms.toFixed(0)} ms against ${baselineMs.toFixed(0)} ms` };
}

/** A field of Linux's /proc/<pid>/status, such as VmRSS, in MB. */
export function megabytes(pid, field) {
  return Number(new RegExp(`${field}:\\s*(\\d+)`).exec(readFileSync(`/proc/${pid}/status`, "utf8"))?.[1] ?? 0) / 1024;
}

/** The percent of one core that a process takes in the next seconds. Linux counts its time in hundredths of one. */
export async function coreShareOf(pid, seconds) {
  const ticks = () => {
    const fields = readFileSync(`/proc/${pid}/stat`, "utf8").split(") ")[1].split(" ");
    return Number(fields[11]) + Number(fields[12]);
  };
  const before = ticks();
  await sleep(seconds * 1000);
  return (ticks() - before) / seconds;
}

/** The most memory that a command's own process held. It is measured apart from its time. */
export async function peakMegabytes({ run }, args) {
  const report = "data:text/javascript,process.on('exit',()=>console.error('peak',process.resourceUsage().maxRSS))";
  const { stderr } = await run(["--import", report, ...args]);
  return Number(/peak (\d+)/.exec(stderr)[1]) / 1024;
}

/** One line of the table. `goal` is an upper limit, or with `least` a lower one. */
export function row(work, value, unit, { goal, least = false, detail = "" } = {}) {
  const holds = least ? value >= goal : value <= goal;
  const verdict = goal === undefined ? "" : `goal ${goal}${unit}: ${holds ? "holds" : "MISSED"}`;
  const figure = `${unit === "x" || unit === "%" ? value.toFixed(2) : Math.round(value)}${unit}`;
  console.log(`${work.padEnd(52)}${figure.padStart(12)}  ${verdict.padEnd(26)}${detail}`.trimEnd());
}

export const ratioRow = (work, { ratio, detail }, goal) => row(work, ratio, "x", { goal, detail });
