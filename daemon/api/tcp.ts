import { once } from "node:events";
import { createServer, type Server } from "node:http";
import type { AddressInfo } from "node:net";
import { getRequestListener } from "@hono/node-server";
import { type Context, Hono } from "hono";
import { EXIT, messageOf, setting, UserError } from "../../guest/support/index.js";
import { LINK_PATH } from "../jobs/messages.js";
import type { Services } from "../projects/services.js";
import type { Api } from "./api.js";
import { answerRoutes } from "./routes/answers.js";
import { webhookRoutes } from "./routes/webhooks.js";
import { bearerOf, isSameSecret } from "./secrets.js";

const MAX_CONNECTIONS = 1024;
const REQUEST_WAIT_MS = 60_000;

/** Listens where `HTTP_LISTEN` says, if anywhere. A webhook and an answer's link bring their own secret; all else but `/healthz` needs the token. */
export async function listenOnTcp(services: Services, api: Api): Promise<Server | undefined> {
  const address = setting("HTTP_LISTEN");
  if (!address) return undefined;
  const token = setting("AGENT_COMPOSE_AUTH_TOKEN");
  const error = token
    ? "the token is missing or wrong: set AGENT_COMPOSE_AUTH_TOKEN to the daemon's"
    : "this daemon has no AGENT_COMPOSE_AUTH_TOKEN, so over TCP it takes webhooks only";
  const pass = (context: Context): Response | Promise<Response> => api.fetch(context.req.raw, context.env);
  const app = new Hono()
    .route("/api", webhookRoutes(services))
    .route(LINK_PATH, answerRoutes(services))
    .get("/healthz", pass)
    .all("*", (context) =>
      token && isSameSecret(bearerOf(context), token)
        ? pass(context)
        : context.json({ error, exit_code: EXIT.noDaemon }, 401),
    );

  const server = createServer({ requestTimeout: REQUEST_WAIT_MS }, getRequestListener(app.fetch));
  server.maxConnections = MAX_CONNECTIONS;
  try {
    const [, host, port] = /^(?:\[?(.*?)\]?:)?(\d+)$/.exec(address) ?? [];
    if (!port) throw new Error("it must be HOST:PORT, such as 127.0.0.1:7410");
    await once(server.listen(Number(port), host || "127.0.0.1"), "listening");
  } catch (cause) {
    throw new UserError(`cannot listen on HTTP_LISTEN=${address}: ${messageOf(cause)}`, EXIT.failed);
  }
  const bound = server.address() as AddressInfo;
  services.listening = `http://${bound.family === "IPv6" ? `[${bound.address}]` : bound.address}:${bound.port}`;
  return server;
}
