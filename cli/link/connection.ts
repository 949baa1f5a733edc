import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import { closeSync, openSync, readFileSync } from "node:fs";
import { connect, isIP, type Socket } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { isNewer } from "../../daemon/api/about.js";
import { Disk } from "../../daemon/support/disk.js";
import { Home } from "../../daemon/support/home.js";
import { isRunning } from "../../guest/process/index.js";
import { codeOf, connectTo, EXIT, messageOf, setting, UserError, version } from "../../guest/support/index.js";
import { api, Client, type Way } from "./client.js";

const START_WAIT_MS = 60_000;
const STOP_WAIT_MS = 120_000;
const EXIT_WAIT_MS = 10_000;
const LOCK_HELD = 2;
const RETRY_LOCK_MS = 1000;

export const CLI_FILE = fileURLToPath(new URL("./cli.js", import.meta.url));
/** What Node is given to run the daemon. It mostly waits, so a small young generation costs it nothing and saves 30 MB. */
export const DAEMON_ARGS = ["--max-semi-space-size=2", CLI_FILE, "daemon"];

/** A client that starts the daemon when it is not running, and replaces one that is older. */
export function daemon(): Client {
  const home = new Home();
  return new Client(
    remoteWay() ?? {
      connect: () => connectTo(home.socket).catch(() => startDaemon(home)),
      replace: () => stopDaemon(true, (running) => isNewer(version(), running)).then(() => undefined),
    },
  );
}

/** A client that never starts it. With `timeoutMs`, it gives up on one that stays silent for so long. */
export function runningDaemon(timeoutMs: number = 0): Client {
  const home = new Home();
  const absent = new UserError(
    `no daemon is running for ${home.path}. The first command that needs one starts it`,
    EXIT.noDaemon,
  );
  const way = remoteWay() ?? { connect: () => connectTo(home.socket).catch(() => Promise.reject(absent)) };
  const connect = async (): Promise<Socket> => {
    const socket = await way.connect();
    return socket.setTimeout(timeoutMs, () => socket.destroy(new Error(`it did not answer within ${timeoutMs} ms`)));
  };
  return new Client({ ...way, connect });
}

/** Resolves to nothing where `asking` found no daemon. */
export function ifDaemonRuns<Reply>(asking: Promise<Reply>): Promise<Reply | undefined> {
  return asking.catch((error) =>
    error instanceof UserError && error.exitCode === EXIT.noDaemon ? undefined : Promise.reject(error),
  );
}

/** Resolves when it has gone, to whether there was one whose version `isMeant`. */
export async function stopDaemon(
  keepJobs: boolean,
  isMeant: (version: string) => boolean = () => true,
): Promise<boolean> {
  const client = runningDaemon();
  const ask = (): Promise<{ version: string; pid: number } | undefined> =>
    ifDaemonRuns(client.ask(api.version.$get, {}));
  const running = await (remoteWay() ? client.ask(api.version.$get, {}) : ask());
  if (!running || !isMeant(running.version)) return false;
  await client.ask(api.shutdown.$post, { json: { keepJobs } }).catch(ask); // Another command may have asked first.
  for (const deadline = Date.now() + STOP_WAIT_MS; (await ask())?.pid === running.pid; await sleep(20)) {
    if (Date.now() > deadline)
      throw new UserError(`the daemon (process ${running.pid}) has not stopped yet`, EXIT.failed);
  }
  // It closes its database after its socket. The limit is for a pid that means another process here.
  for (const deadline = Date.now() + EXIT_WAIT_MS; !remoteWay() && Date.now() < deadline; await sleep(10))
    if (!isRunning(running.pid)) break;
  return true;
}

/** For the commands that work on the daemon's own files. */
export function refuseRemote(command: string): void {
  if (remoteWay())
    throw new UserError(`${command} works only on the daemon's own machine, and not with --host`, EXIT.unsupported);
}

/** The daemon that `--host` names. Nothing is started or replaced there. */
function remoteWay(): Way | undefined {
  const given = setting("AGENT_COMPOSE_HOST");
  if (!given) return undefined;
  const url = URL.canParse(given) ? new URL(given) : undefined;
  if (url?.protocol !== "http:" && url?.protocol !== "https:")
    throw new UserError(`--host must be a URL such as http://127.0.0.1:7410, not "${given}"`);
  const isSecure = url.protocol === "https:";
  const address = { host: url.hostname.replace(/^\[|]$/g, ""), port: Number(url.port || (isSecure ? 443 : 80)) };
  const token = setting("AGENT_COMPOSE_AUTH_TOKEN");
  return {
    headers: { host: url.host, ...(token && { authorization: `Bearer ${token}` }) },
    async connect() {
      const servername = isIP(address.host) ? undefined : address.host;
      const socket = isSecure ? (await import("node:tls")).connect({ ...address, servername }) : connect(address);
      await once(socket, isSecure ? "secureConnect" : "connect").catch((error) => {
        throw new UserError(`no daemon answers at ${url.origin}: ${codeOf(error) ?? messageOf(error)}`, EXIT.noDaemon);
      });
      return socket;
    },
  };
}

async function startDaemon(home: Home): Promise<Socket> {
  home.make();
  const { withoutCredentials } = await import("../../daemon/compose/credentials.js");
  // Keys come with each project's `up`. Those of whoever happened to be first must not serve the others.
  const env = { ...withoutCredentials(process.env), AGENT_COMPOSE_HOME: home.path };
  let child = spawnDaemon(home, env);
  let spawnedAt = Date.now();
  for (const deadline = spawnedAt + START_WAIT_MS; Date.now() < deadline; await sleep(20)) {
    const socket = await connectTo(home.socket).catch(() => undefined);
    if (socket) return socket;
    if (child.exitCode === null && child.signalCode === null) continue;
    if (child.exitCode !== LOCK_HELD) break;
    // Another daemon has the home. If it is starting, it will answer; if it is stopping, ours is needed after all.
    if (Date.now() - spawnedAt > RETRY_LOCK_MS) [child, spawnedAt] = [spawnDaemon(home, env), Date.now()];
  }
  const lastWords =
    new Disk(home.path).trouble() ??
    readFileSync(home.log, "utf8")
      .trim()
      .split("\n")
      .at(-1)
      ?.replace(/^error: /, "");
  throw new UserError(`the daemon did not start: ${lastWords} (its log is ${home.log})`, EXIT.noDaemon);
}

function spawnDaemon(home: Home, env: Record<string, string>): ChildProcess {
  const log = openSync(home.log, "a", 0o600);
  const child = spawn(process.execPath, DAEMON_ARGS, {
    cwd: "/",
    env,
    detached: true,
    stdio: ["ignore", log, log],
  });
  child.unref();
  closeSync(log);
  return child;
}
