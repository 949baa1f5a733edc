import { once } from "node:events";
import { existsSync } from "node:fs";
import { createServer } from "node:http";
import { getRequestListener } from "@hono/node-server";
import { parse as parseDotenv } from "dotenv";
import { pino } from "pino";
import { abortOnSignals } from "../guest/process/index.js";
import { listenAt, messageOf, readText, UserError, version } from "../guest/support/index.js";
import { makeApi } from "./api/api.js";
import { type LoadViews, listenOnTcp } from "./api/tcp.js";
import { makeServices } from "./projects/services.js";
import { takeLock } from "./store/database.js";
import { Home } from "./support/home.js";

// Time for the last replies to reach their clients.
const CLOSE_WAIT_MS = 500;

/** Runs the daemon in this process, until a signal or a client asks it to stop. The process must then exit at once. */
export async function runDaemon(loadViews: LoadViews): Promise<void> {
  const home = new Home();
  home.make();
  const lock = takeLock(home.lock);
  if (!lock) throw new UserError(`a daemon is already running for ${home.path}`);

  // On a full disk a line is lost. pino's own writer would end the daemon, or try again for ever.
  for (const stream of [process.stdout, process.stderr]) stream.removeAllListeners("error").on("error", () => {});
  const logger = pino({ base: { pid: process.pid }, timestamp: pino.stdTimeFunctions.isoTime }, process.stdout);
  // One job's bug must not take every other project's schedule with it.
  process.on("unhandledRejection", (error) => logger.error({ err: error }, "unhandled rejection"));
  loadSettings(home);
  const stopping = abortOnSignals();
  const services = makeServices(home, logger);

  let cancelsJobs = false;
  const api = makeApi(services, (keepJobs) => {
    cancelsJobs = !keepJobs;
    stopping.abort("stopped by a client");
  });
  const tcp = await listenOnTcp(services, api, loadViews);
  const server = createServer({ requestTimeout: 0 }, getRequestListener(api.fetch));
  await listenAt(server, home.socket);
  services.subjects.arm();
  services.clock.start();
  services.keeper.start();
  logger.info({ version: version(), home: home.path, listening: services.listening }, "daemon started");

  if (!stopping.signal.aborted) await once(stopping.signal, "abort");
  logger.info({ reason: messageOf(stopping.signal.reason), cancelsJobs }, "daemon stopping");
  services.clock.stop();
  services.subjects.stop();
  services.published.stop();
  tcp?.close();
  // Jobs that are not canceled are left just as a crash would leave them, so there is one way to go on and not two.
  await services.jobs.shutDown(cancelsJobs ? "the daemon was stopped" : undefined);
  setTimeout(() => server.closeAllConnections(), CLOSE_WAIT_MS).unref();
  await once(server.close(), "close");
  services.store.db.close();
  lock.close();
}

/** The home's `daemon.env`, under the daemon's own environment. */
function loadSettings({ settings }: Home): void {
  if (!existsSync(settings)) return;
  for (const [name, value] of Object.entries(parseDotenv(readText(settings, "the daemon's settings"))))
    process.env[name] ||= value;
}
