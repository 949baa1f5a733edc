import { cpSync, existsSync, mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { execa, execaSync } from "execa";
import { onTestFinished } from "vitest";

export const ROOT = fileURLToPath(new URL("../..", import.meta.url));
export const CLI = join(ROOT, "dist/cli.js");
export const META = 'export const meta = { name: "test", description: "A test" };\n';

/** Waits for `check` to stop throwing, and resolves to what it returns. The limit is only there to end a failing test. */
export async function eventually(check, timeout = 60_000) {
  // A short `TEST_PATIENCE_MS` saves the wait while a test is being written.
  for (const deadline = performance.now() + Number(process.env.TEST_PATIENCE_MS ?? timeout); ; ) {
    const began = performance.now();
    try {
      return await check();
    } catch (error) {
      if (performance.now() > deadline) throw error;
    }
    // A check that starts a program would otherwise take a core from the work that it waits for.
    await sleep(50 + Math.min(performance.now() - began, 1000));
  }
}

/** The project may be in a folder that only its owner can read, so another user gets a copy of what a user would install. */
function readableCli(base) {
  const copy = join(base, "installed");
  if (!existsSync(copy)) {
    const { packages } = JSON.parse(readFileSync(join(ROOT, "package-lock.json"), "utf8"));
    const needed = Object.keys(packages).filter((path) => path && !packages[path].dev && existsSync(join(ROOT, path)));
    for (const path of ["dist", "package.json", ...needed])
      cpSync(join(ROOT, path), join(copy, path), { recursive: true });
    execaSync("chmod", ["-R", "a+rX", copy]);
  }
  return join(copy, "dist/cli.js");
}

/**
 * A user's machine for one test: a project folder, a home, and the built command line with nothing of our own
 * environment but PATH. Whatever it deployed or started is taken down when the test ends.
 */
export function world(files = {}, extraEnv = {}, base = mkdtempSync(join(tmpdir(), "ac-"))) {
  const [dir, home] = [join(base, "project"), join(base, "home")];
  for (const folder of [dir, join(base, "user")]) mkdirSync(folder);
  const env = {
    PATH: process.env.PATH,
    HOME: join(base, "user"),
    AGENT_COMPOSE_HOME: home,
    // Never the machine's own engine.
    DOCKER_HOST: `unix://${base}/no-docker.sock`,
    ...extraEnv,
  };
  const children = [];
  const deployed = new Map();

  const exec = (program, args, options = {}) => {
    const child = execa(program, args, {
      cwd: dir,
      reject: false,
      extendEnv: false,
      ...(options.input === undefined && !options.stdio && { stdin: "ignore" }),
      ...options,
      env: { ...env, ...options.env },
    });
    children.push(child);
    return child;
  };
  /** Returns the process, which can be awaited. A failure does not reject. */
  const cli = (args, options = {}) => {
    if (args.includes("up")) deployed.set(options.cwd ?? dir, options);
    return exec(process.execPath, [options.uid ? readableCli(base) : CLI, ...args], options);
  };
  const ok = async (args, options) => {
    const done = await cli(args, options);
    if (done.exitCode !== 0) throw new Error(`${args.join(" ")} exited with ${done.exitCode}:\n${done.stderr}`);
    return done;
  };
  const json = async (args, options) => {
    const { stdout, stderr } = await cli([...args, "--json"], options);
    if (!stdout) throw new Error(`${args.join(" ")} printed no JSON:\n${stderr}`);
    return JSON.parse(stdout);
  };
  const write = (given) => {
    for (const [name, text] of Object.entries(given)) {
      mkdirSync(dirname(join(dir, name)), { recursive: true });
      writeFileSync(join(dir, name), text);
    }
  };
  /** Runs `body` as a native workflow, and resolves to the outcome. */
  const run = (body, ...flags) => {
    write({ "flow.js": META + body });
    return json(["workflow", "run", "flow.js", ...flags]);
  };

  onTestFinished(async () => {
    for (const child of children) child.kill("SIGKILL");
    for (const [cwd, { uid, gid }] of deployed) await cli(["down"], { cwd, uid, gid });
    if (readdirSync(base).includes("home") && readdirSync(home).includes("daemon.lock")) await cli(["daemon", "stop"]);
    // A detached engine may still be writing, on its way out.
    await eventually(() => rmSync(base, { recursive: true, force: true }));
  }, 120_000);
  write(files);
  const runDir = (runId) => join(home, "workflows/runs", runId);
  return { base, dir, home, env, exec, cli, ok, json, write, run, runDir };
}

export function isAlive(pid) {
  try {
    return !/^\d+ \(.*\) Z/s.test(readFileSync(`/proc/${pid}/stat`, "utf8"));
  } catch {
    return false;
  }
}

/** The command lines of the processes whose own, or whose environment, mentions `text`. */
export function processesMentioning(text) {
  return readdirSync("/proc").flatMap((pid) => {
    try {
      const [command, environment] = ["cmdline", "environ"].map((name) => readFileSync(`/proc/${pid}/${name}`, "utf8"));
      return (command + environment).includes(text) ? [command.replaceAll("\0", " ")] : [];
    } catch {
      return [];
    }
  });
}
