// A private Docker engine, in network and mount namespaces of its own, so that it leaves the machine alone.
// `node test/rigs/docker-engine.mjs` keeps one running: tests use it when TEST_DOCKER_HOST names it.
import { execFileSync, spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import * as fs from "node:fs";
import { homedir, tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import Docker from "dockerode";

/** Debian with Node and npm. */
export const BASE_IMAGE = "agent-compose-test/base:latest";
/** The same, with the real codex program. */
export const CODEX_IMAGE = "agent-compose-test/codex:latest";

const here = (name) => fileURLToPath(new URL(name, import.meta.url));
export const dockerAt = (host) => new Docker({ socketPath: host.slice("unix://".length) });

export function whyNoEngine() {
  if (process.getuid?.() !== 0) return "a private Docker engine needs root";
  const missing = ["dockerd", "mmdebstrap", "unshare", "ip"].filter((name) => spawnSync("which", [name]).status !== 0);
  return missing.length > 0 ? `a private Docker engine needs ${missing.join(", ")}` : undefined;
}

export async function startEngine() {
  const dir = fs.mkdtempSync(join(tmpdir(), "ac-docker-"));
  fs.chmodSync(dir, 0o755);
  fs.writeFileSync(join(dir, "daemon.json"), "{}");
  const host = `unix://${dir}/docker.sock`;
  const docker = dockerAt(host);
  const flags = { "config-file": "daemon.json", "data-root": "data", "exec-root": "exec", pidfile: "pid" };
  const dockerd = ["--host", host, ...Object.entries(flags).flatMap(([flag, name]) => [`--${flag}`, join(dir, name)])];
  const inside = ["sh", "-c", 'ip link set lo up && exec dockerd "$@"', "sh", ...dockerd];
  let child;

  const start = async () => {
    const log = fs.openSync(join(dir, "log"), "a");
    child = spawn("unshare", ["--net", "--mount", "--propagation", "slave", ...inside], {
      stdio: ["ignore", log, log],
    });
    fs.closeSync(log);
    while (!(await docker.ping().catch(() => false))) {
      if (child.exitCode !== null) throw new Error(`dockerd ended:\n${fs.readFileSync(join(dir, "log"), "utf8")}`);
      await sleep(100);
    }
    fs.chmodSync(join(dir, "docker.sock"), 0o666); // For the tests that run as an ordinary user.
  };
  const stop = async () => {
    if (child.kill("SIGTERM")) await once(child, "exit");
  };
  const remove = async () => {
    await stop();
    fs.rmSync(dir, { recursive: true, force: true });
  };

  await start();
  await importImage(docker, "rootfs", BASE_IMAGE);
  return { host, start, stop, remove };
}

/** The script `make-KIND.sh` writes the tarball, unless that is in the cache. */
async function importImage(docker, kind, name, more = {}) {
  const tarball = join(homedir(), `.cache/agent-compose-test/${kind}.tar`);
  if (!fs.existsSync(tarball)) execFileSync("sh", [here(`make-${kind}.sh`), tarball], { stdio: "inherit" });
  const [repo, tag] = name.split(":");
  await once((await docker.importImage(tarball, { repo, tag, ...more })).resume(), "end");
}

/** Gives one image of Debian's Python, PostgreSQL and Go the names that the samples use. */
export async function addLanguageImages(host) {
  const docker = dockerAt(host);
  if ((await docker.listImages({ filters: { reference: ["golang:1.25"] } })).length > 0) return;
  const changes = 'ENV PYTHONPATH=/opt/python\nCMD ["start-postgres"]';
  await importImage(docker, "languages", "python:3.13", { changes });
  await docker.getImage("python:3.13").tag({ repo: "postgres", tag: "17" });
  await docker.getImage("python:3.13").tag({ repo: "golang", tag: "1.25" });
}

/** No registry can be reached from the engine, so the program is copied from this package's own install. */
export async function addCodexImage(host) {
  Object.assign(process.env, { DOCKER_HOST: host, TESTCONTAINERS_RYUK_DISABLED: "true" });
  const { GenericContainer } = await import("testcontainers");
  const container = await new GenericContainer(BASE_IMAGE)
    .withCommand(["sleep", "600"])
    .withNetworkMode("none")
    .withBindMounts([{ source: here("../programs/node_modules/@openai"), target: "/programs", mode: "ro" }])
    .start();
  const target = "/usr/local/lib/node_modules/@openai";
  const copied = await container.exec([
    "sh",
    "-c",
    `cp -r /programs ${target} && ln -s ${target}/codex/bin/codex.js /usr/local/bin/codex`,
  ]);
  if (copied.exitCode !== 0) throw new Error(copied.output);
  const [repo, tag] = CODEX_IMAGE.split(":");
  await dockerAt(host).getContainer(container.getId()).commit({ repo, tag });
  await container.stop({ timeout: 0 });
}

if (process.argv[1] === fileURLToPath(import.meta.url)) {
  const engine = await startEngine();
  await addCodexImage(engine.host);
  console.log(`TEST_DOCKER_HOST=${engine.host}`);
  await Promise.race([once(process, "SIGINT"), once(process, "SIGTERM")]);
  await engine.remove();
}
