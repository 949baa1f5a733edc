import { once } from "node:events";
import { createServer } from "node:http";
import { getRequestListener } from "@hono/node-server";
import { pino } from "pino";
import { version } from "../guest/support/bundle.js";
import { messageOf, UserError } from "../guest/support/errors.js";
import { listenAt } from "../guest/support/socket.js";
import { abortOnSignals } from "../guest/workflow/signals.js";
import { makeApi } from "./api/api.js";
import { Home } from "./home.js";
import { makeServices } from "./services.js";
import { takeLock } from "./store/database.js";

// Time for the last replies to reach their clients.
const CLOSE_WAIT_MS = 500;

/** Runs the daemon in this process, until a signal or a client asks it to stop. */
export async function runDaemon(): Promise<void> {
  const home = new Home();
  home.make();
  const lock = takeLock(home.lock);
  if (!lock) throw new UserError(`a daemon is already running for ${home.path}`);

  const logger = pino({ base: { pid: process.pid }, timestamp: pino.stdTimeFunctions.isoTime });
  // One job's bug must not take every other project's schedule with it.
  process.on("unhandledRejection", (error) => logger.error({ err: error }, "unhandled rejection"));
  const stopping = abortOnSignals();
  const services = makeServices(home, logger);
  await services.jobs.closeAbandoned();

  const api = makeApi(services, () => stopping.abort("stopped by a client"));
  const server = createServer({ requestTimeout: 0 }, getRequestListener(api.fetch));
  await listenAt(server, home.socket);
  services.clock.start();
  logger.info({ version: version(), home: home.path }, "daemon started");

  if (!stopping.signal.aborted) await once(stopping.signal, "abort");
  logger.info({ reason: messageOf(stopping.signal.reason) }, "daemon stopping");
  await services.clock.stop();
  await services.jobs.stopAll("the daemon was stopped");
  services.sandboxes.disconnect();
  setTimeout(() => server.closeAllConnections(), CLOSE_WAIT_MS).unref();
  await once(server.close(), "close");
  services.store.db.close();
  lock.close();
}
