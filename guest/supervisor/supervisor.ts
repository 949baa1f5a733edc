// A sandbox's main process. It runs the daemon's commands and relays model requests: see `protocol.ts`.
import { randomUUID } from "node:crypto";
import { mkdirSync, rmSync } from "node:fs";
import {
  connect,
  createServer as createHttp2Server,
  type Http2ServerRequest,
  type Http2ServerResponse,
} from "node:http2";
import { createServer } from "node:net";
import { homedir } from "node:os";
import { dirname, join } from "node:path";
import { buffer, json } from "node:stream/consumers";
import { pipeline } from "node:stream/promises";
import type { Control } from "../journal/control.js";
import { SANDBOX_ENV } from "../support/environment.js";
import { messageOf } from "../support/errors.js";
import { jsonLine } from "../support/lines.js";
import { listenAt } from "../support/socket.js";
import { SESSION_OPTIONS, splitChannel } from "./channel.js";
import { EgressProxy } from "./egress-proxy.js";
import { furnish } from "./furnish.js";
import { ModelRelay } from "./model-relay.js";
import { type Command, SUPERVISOR_ENV, SUPERVISOR_SOCKET } from "./protocol.js";
import { relayControl } from "./run-relay.js";
import { installSkills } from "./skills.js";
import { SpooledCommand } from "./spooled-command.js";
import { Uplink } from "./uplink.js";

const controlDir = String(process.env[SUPERVISOR_ENV.controlDir]);
const spoolDir = join(controlDir, "commands");
const holdingFile = join(controlDir, "holding");
const boot = randomUUID();
const commands = new Map<string, SpooledCommand>();

process.umask(0o022);
rmSync(spoolDir, { recursive: true, force: true });
mkdirSync(spoolDir, { recursive: true });
const toGateway = new Uplink(holdingFile);
const relay = await new ModelRelay(toGateway).listen();
const proxyEnv = process.env[SUPERVISOR_ENV.egressProxy] ? await new EgressProxy(toGateway).listen() : {};
furnish(String(relay.env().OPENAI_BASE_URL));
installSkills();

const userBins = [join(homedir(), ".local/bin"), "/usr/local/go/bin", join(homedir(), ".cargo/bin")];
const PATH = [...userBins, process.env.PATH, dirname(process.execPath)].join(":");

async function serve(request: Http2ServerRequest, response: Http2ServerResponse): Promise<unknown> {
  const url = new URL(request.url, "http://supervisor");
  const [, runId] = /^\/runs\/(.+)$/.exec(url.pathname) ?? [];
  if (runId)
    return response.end(jsonLine(await relayControl(runId, ((await json(request)) as { control?: Control }).control)));
  if (url.pathname === "/boot") return response.writeHead(200, { boot }).end();
  const [, id = "", action = ""] = /^\/commands\/([\w-]+)(\/kill|\/input)?$/.exec(url.pathname) ?? [];
  if (id && request.method === "PUT") {
    const given = (await json(request)) as Command;
    const modelEnv = { ...relay.env(given.env[SANDBOX_ENV.jobId]), ...proxyEnv };
    const env = { ...process.env, PATH, ...given.env, ...modelEnv, [SANDBOX_ENV.holdingFile]: holdingFile };
    if (!commands.has(id)) commands.set(id, new SpooledCommand(join(spoolDir, id), given, env));
    return response.end();
  }
  const command = commands.get(id);
  if (!command) return response.writeHead(404).end("the sandbox does not know this command");
  const forget = (): Promise<unknown> => command.forget().then(() => commands.delete(id));
  if (request.method === "GET") {
    if (command.tethered) response.once("close", forget);
    response.writeHead(200);
    return pipeline(command.follow(Number(url.searchParams.get("from"))), response);
  }
  const grace = url.searchParams.get("grace");
  if (action === "/input") await buffer(request).then((data) => command.input(data));
  else if (action) await command.kill(grace === null ? undefined : Number(grace));
  else await forget();
  return response.end();
}

const api = createHttp2Server(SESSION_OPTIONS, (request, response) => {
  serve(request, response).catch((error) => {
    if (response.headersSent) response.destroy();
    else response.writeHead(500).end(messageOf(error));
  });
});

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
