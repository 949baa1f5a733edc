// A sandbox's main process. It runs the daemon's commands and relays model requests: see `protocol.ts`.
import { randomUUID } from "node:crypto";
import { mkdirSync, rmSync } from "node:fs";
import { connect, createServer as createHttp2Server } from "node:http2";
import { createServer } from "node:net";
import { homedir } from "node:os";
import { dirname, join } from "node:path";
import { pipeline } from "node:stream/promises";
import { getRequestListener, type Http2Bindings } from "@hono/node-server";
import { RESPONSE_ALREADY_SENT } from "@hono/node-server/utils/response";
import { HTTPException } from "hono/http-exception";
import { Hono } from "hono/tiny";
import type { Control } from "../journal/control.js";
import { bundlePath } from "../support/bundle.js";
import { setting } from "../support/environment.js";
import { isInside, readSandbox, sandboxVariables } from "../support/index.js";
import { jsonLine } from "../support/lines.js";
import { listenAt } from "../support/socket.js";
import { SESSION_OPTIONS, splitChannel } from "./channel.js";
import { EgressProxy } from "./egress-proxy.js";
import { furnish } from "./furnish.js";
import { ModelRelay } from "./model-relay.js";
import { noProxyFor } from "./no-proxy.js";
import { type Command, SUPERVISOR_ENV, SUPERVISOR_SOCKET } from "./protocol.js";
import { relayControl } from "./run-relay.js";
import { installSkills } from "./skills.js";
import { SpooledCommand } from "./spooled-command.js";
import { Uplink } from "./uplink.js";

const sandbox = readSandbox();
const controlDir = String(process.env[SUPERVISOR_ENV.controlDir]);
const spoolDir = join(controlDir, "commands");
const holdingFile = join(controlDir, "holding");
const boot = randomUUID();
const services = setting(SUPERVISOR_ENV.services)?.split(",") ?? [];
// A driver starts a sandbox's services afresh exactly when it starts its supervisor.
const servicesId = services.length > 0 ? boot : undefined;
const commands = new Map<string, SpooledCommand>();

process.umask(0o022);
rmSync(spoolDir, { recursive: true, force: true });
mkdirSync(spoolDir, { recursive: true });
const toGateway = new Uplink(holdingFile);
const relay = await new ModelRelay(toGateway).listen();
const proxyEnv = process.env[SUPERVISOR_ENV.egressProxy] ? await new EgressProxy(toGateway).listen() : {};
furnish(String(relay.env().OPENAI_BASE_URL), sandbox);
installSkills(sandbox.skillsDir);

const userBins = [join(homedir(), ".local/bin"), "/usr/local/go/bin", join(homedir(), ".cargo/bin")];
const usualPath = [...userBins, process.env.PATH].join(":");
// These come last, so that the image's own programs win, and they stay when an agent sets a PATH of its own.
const lastBins = new Set([dirname(process.execPath), setting(SUPERVISOR_ENV.programsDir) ?? []].flat());

/** The bundle's programs run on the supervisor's Node, since the project's own may be too old for them. */
function onOwnNode(command: Command): Command {
  const [program, script, ...args] = command.argv ?? [];
  const isOurs = program === "node" && script !== undefined && isInside(bundlePath(), script);
  return isOurs ? { ...command, argv: [process.execPath, script, ...args] } : command;
}

function commandOf(id: string): SpooledCommand {
  const command = commands.get(id);
  if (!command) throw new HTTPException(404, { message: "the sandbox does not know this command" });
  return command;
}

async function forget(id: string): Promise<void> {
  await commands.get(id)?.forget();
  commands.delete(id);
}

const COMMAND = "/commands/:id{[\\w-]+}";
const routes = new Hono<{ Bindings: Http2Bindings }>()
  .get("/boot", (context) => context.body(null, 200, { boot }))
  .post("/runs/:runId", async ({ req, text }) => {
    const { control } = await req.json<{ control?: Control }>();
    return text(jsonLine(await relayControl(join(String(sandbox.runsDir), req.param("runId")), control)));
  })
  .put(COMMAND, async ({ req, body }) => {
    const [id, given] = [req.param("id"), onOwnNode(await req.json<Command>())];
    const modelEnv = { ...relay.env(readSandbox(given.env).jobId), ...proxyEnv };
    const PATH = [given.env.PATH ?? usualPath, ...lastBins].join(":");
    const env = { ...process.env, ...given.env, PATH, ...modelEnv, ...sandboxVariables({ holdingFile, servicesId }) };
    Object.assign(env, noProxyFor(env, services));
    if (!commands.has(id)) commands.set(id, new SpooledCommand(sandbox, join(spoolDir, id), given, env));
    return body(null);
  })
  .get(COMMAND, async ({ req, env: { outgoing } }) => {
    const command = commandOf(req.param("id"));
    if (command.tethered) outgoing.once("close", () => forget(req.param("id")));
    await pipeline(command.follow(Number(req.query("from"))), outgoing.writeHead(200)).catch(() => outgoing.destroy());
    return RESPONSE_ALREADY_SENT;
  })
  .post(`${COMMAND}/input`, async ({ req, body }) => {
    await commandOf(req.param("id")).input(Buffer.from(await req.arrayBuffer()));
    return body(null);
  })
  .post(`${COMMAND}/kill`, async ({ req, body }) => {
    const grace = req.query("grace");
    await commandOf(req.param("id")).kill(grace === undefined ? undefined : Number(grace));
    return body(null);
  })
  .delete(COMMAND, async ({ req, body }) => {
    commandOf(req.param("id"));
    await forget(req.param("id"));
    return body(null);
  })
  .onError((error, { text }) => text(error.message, error instanceof HTTPException ? error.status : 500));

const api = createHttp2Server(SESSION_OPTIONS, getRequestListener(routes.fetch));

const server = createServer((socket) => {
  const channel = splitChannel(socket);
  api.emit("connection", channel.commands);
  const uplink = connect("http://gateway", { ...SESSION_OPTIONS, createConnection: () => channel.models });
  // Not before the other side has spoken: a connection may be only a check that we are alive.
  uplink.on("error", () => uplink.destroy()).once("remoteSettings", () => toGateway.connect(uplink));
});
await listenAt(server, join(controlDir, SUPERVISOR_SOCKET));

for (const signal of ["SIGTERM", "SIGINT"]) {
  process.on(signal, async () => {
    await Promise.all([...commands.values()].map((command) => command.shutdown()));
    process.exit(0);
  });
}
