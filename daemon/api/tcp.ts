import { once } from "node:events";
import { createServer, type Server } from "node:http";
import type { AddressInfo } from "node:net";
import { getRequestListener } from "@hono/node-server";
import { type Context, Hono } from "hono";
import { bodyLimit } from "hono/body-limit";
import type { Logger } from "pino";
import { EXIT, isObject, MB, messageOf, setting, UserError } from "../../guest/support/index.js";
import { LINK_PATH } from "../jobs/messages.js";
import type { Services } from "../projects/services.js";
import { ROLES } from "../store/tokens.js";
import type { Api } from "./api.js";
import { NEEDS } from "./roles.js";
import { answerRoutes } from "./routes/answers.js";
import { webhookRoutes } from "./routes/webhooks.js";
import { refusal, SignIn } from "./sign-in.js";

const MAX_CONNECTIONS = 1024;
const REQUEST_WAIT_MS = 60_000;

/** Resolves to what serves the page and the `workflow` commands. Those read runs as the command line does, so that brings them. */
export type LoadViews = (
  logger: Logger,
) => Promise<{ fetch(request: Request, env: { by: string }): Response | Promise<Response> }>;

/** A webhook and an answer's link bring their own secret. All else but `/healthz` and the empty page needs the role that `NEEDS` gives. */
export function makeGate(services: Services, api: Api, loadViews: LoadViews): Hono {
  const signIn = new SignIn(services.store.tokens);
  let views: ReturnType<LoadViews> | undefined;
  const pass = async ({ req, env }: Context, by?: string): Promise<Response> => {
    if (!/^\/(page\/|commands\/|$)/.test(req.path)) return api.fetch(req.raw, { ...env, by });
    views ??= loadViews(services.logger);
    return (await views).fetch(req.raw, { ...env, by });
  };
  const gate = new Hono()
    .route("/api", webhookRoutes(services))
    .route(LINK_PATH, answerRoutes(services))
    .route("/session", signIn.routes())
    .on("GET", ["/", "/healthz"], (context) => pass(context));
  for (const [route, need] of Object.entries(NEEDS)) {
    const [method = "", path = ""] = route.split(" ");
    gate.on(method, path, async (context) => {
      const { name, role } = signIn.personOf(context);
      if (typeof need === "function") await bodyLimit({ maxSize: MB })(context, async () => {});
      const body =
        typeof need === "function" &&
        (await context.req.raw
          .clone()
          .json()
          .catch(() => undefined));
      const needed = typeof need === "function" ? need(isObject(body) ? body : {}) : need;
      if (ROLES.indexOf(role) < ROLES.indexOf(needed))
        throw refusal(403, `that needs the role ${needed}, and ${name} has the role ${role}`);
      return pass(context, name);
    });
  }
  return gate.all("*", (context) => {
    signIn.personOf(context);
    throw refusal(403, "the daemon takes no such request over TCP. If it is an older one, upgrade it");
  });
}

/** Listens where `HTTP_LISTEN` says, if anywhere. */
export async function listenOnTcp(services: Services, api: Api, loadViews: LoadViews): Promise<Server | undefined> {
  const address = setting("HTTP_LISTEN");
  if (!address) return undefined;
  const server = createServer(
    { requestTimeout: REQUEST_WAIT_MS },
    getRequestListener(makeGate(services, api, loadViews).fetch),
  );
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
