import { type ChildProcess, spawn } from "node:child_process";
import { closeSync, openSync, readFileSync } from "node:fs";
import type { Socket } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { Client } from "../daemon/api/client.js";
import { withoutCredentials } from "../daemon/gateway/credentials.js";
import { Home } from "../daemon/home.js";
import { UserError } from "../guest/support/errors.js";
import { connectTo } from "../guest/support/socket.js";

const START_WAIT_MS = 60_000;
const LOCK_HELD = 2;
const RETRY_LOCK_MS = 1000;

/** A client that starts the daemon when it is not running. */
export function daemon(): Client {
  const home = new Home();
  return new Client(() => connectTo(home.socket).catch(() => startDaemon(home)));
}

/** A client that never starts it. With `timeoutMs`, it gives up on one that stays silent for so long. */
export function runningDaemon(timeoutMs: number = 0): Client {
  const home = new Home();
  const absent = new UserError(`no daemon is running for ${home.path}. The first command that needs one starts it`, 3);
  return new Client(async () => {
    const socket = await connectTo(home.socket).catch(() => Promise.reject(absent));
    return socket.setTimeout(timeoutMs, () => socket.destroy(new Error(`it did not answer within ${timeoutMs} ms`)));
  });
}

async function startDaemon(home: Home): Promise<Socket> {
  home.make();
  let child = spawnDaemon(home);
  let spawnedAt = Date.now();
  for (const deadline = spawnedAt + START_WAIT_MS; Date.now() < deadline; await sleep(20)) {
    const socket = await connectTo(home.socket).catch(() => undefined);
    if (socket) return socket;
    if (child.exitCode === null && child.signalCode === null) continue;
    if (child.exitCode !== LOCK_HELD) break;
    // Another daemon has the home. If it is starting, it will answer; if it is stopping, ours is needed after all.
    if (Date.now() - spawnedAt > RETRY_LOCK_MS) [child, spawnedAt] = [spawnDaemon(home), Date.now()];
  }
  const lastWords = readFileSync(home.log, "utf8")
    .trim()
    .split("\n")
    .at(-1)
    ?.replace(/^error: /, "");
  throw new UserError(`the daemon did not start: ${lastWords} (its log is ${home.log})`, 3);
}

function spawnDaemon(home: Home): ChildProcess {
  const log = openSync(home.log, "a", 0o600);
  const child = spawn(process.execPath, [fileURLToPath(new URL("./cli.js", import.meta.url)), "daemon"], {
    cwd: "/",
    // Keys come with each project's `up`. Those of whoever happened to be first must not serve the others.
    env: { ...withoutCredentials(process.env), AGENT_COMPOSE_HOME: home.path },
    detached: true,
    stdio: ["ignore", log, log],
  });
  child.unref();
  closeSync(log);
  return child;
}
