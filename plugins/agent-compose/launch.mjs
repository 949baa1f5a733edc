// Starts `agent-compose mcp`. A host copies this folder and installs nothing, so this uses Node alone.

import { spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdirSync, openSync, readFileSync, realpathSync } from "node:fs";
import { homedir } from "node:os";
import { dirname, join } from "node:path";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";

/** Hosts give a server 30 seconds to start. */
const START_WAIT_MS = 10_000;
const BY_HAND = `To install it by hand, with Node 20 or newer, clone the repository that this plugin came from, and in the clone run:

  npm install && npm link

Then check that "agent-compose --version" answers, and start a new session.`;

const root = dirname(fileURLToPath(import.meta.url));
const textOf = (path) => (existsSync(path) ? readFileSync(path, "utf8") : "");
const { name, version } = JSON.parse(textOf(join(root, ".codex-plugin/plugin.json")));
const installed = join(process.env.XDG_CACHE_HOME || join(homedir(), ".cache"), name, `plugin-${version}`);
const built = [process.execPath, join(installed, "dist/cli.js")];

// Codex starts a plugin in the plugin's own folder, which it replaces whenever it looks for an update.
const idleDir = dirname(installed);
mkdirSync(idleDir, { recursive: true });
if (process.cwd() === root) process.chdir(idleDir);

/** The clone that the host made of the repository. Claude Code and Codex keep it near their copy of this folder. */
function findSource(dir = root) {
  const isSource = (path) => existsSync(join(path, "plugins", name)) && existsSync(join(path, "package-lock.json"));
  const found = [dir, join(dir, "marketplaces", name), join(dir, ".tmp/marketplaces", name)].find(isSource);
  return found ?? (dirname(dir) === dir ? undefined : findSource(dirname(dir)));
}

function startServer([program, ...args], stdio) {
  const env = { ...process.env, AGENT_COMPOSE_PLUGIN_ROOT: realpathSync(idleDir) };
  const server = spawn(program, [...args, "mcp"], { stdio, env });
  for (const signal of ["SIGINT", "SIGTERM"]) process.on(signal, () => server.kill(signal));
  return server.on("exit", (code) => process.exit(code ?? 1));
}

/** Resolves to what went wrong, if anything did. It goes on if the session ends first. */
async function install() {
  const source = findSource();
  if (!source) return `agent-compose is not on the PATH, and this plugin's repository was not found.\n${BY_HAND}`;
  const log = openSync(`${installed}.log`, "w");
  await once(
    spawn(process.execPath, [join(root, "install.mjs"), source, installed], {
      detached: true,
      stdio: ["ignore", log, log],
    }),
    "exit",
  );
  return existsSync(built[1]) ? undefined : `Installing agent-compose failed: see ${installed}.log.\n${BY_HAND}`;
}

/** A server that fails to start shows the model nothing. This one stands in, until the real one can take over. */
async function standIn(installing) {
  const send = (message) => console.log(JSON.stringify({ jsonrpc: "2.0", ...message }));
  const description = "agent-compose is not installed yet. This waits for its install, or says what to do.";
  const answers = {
    initialize: () => ({
      protocolVersion: "2025-06-18",
      capabilities: { tools: { listChanged: true } },
      serverInfo: { name, version },
    }),
    "tools/list": () => ({ tools: [{ name: "how_to_install", description, inputSchema: { type: "object" } }] }),
    "tools/call": async () => ({
      content: [
        { type: "text", text: (await installing) ?? "It is installed. If its tools do not show, start a new session." },
      ],
    }),
    ping: () => ({}),
  };
  let server;
  void installing.then((problem) => {
    if (problem) return console.error(problem);
    server = startServer(built, ["pipe", "pipe", "inherit"]);
    createInterface({ input: server.stdout }).on("line", console.log);
    send({ method: "notifications/tools/list_changed" });
  });
  for await (const line of createInterface({ input: process.stdin })) {
    const { id, method, params } = JSON.parse(line);
    if (server && params?.name !== "how_to_install") server.stdin.write(`${line}\n`);
    else if (Object.hasOwn(answers, method))
      void Promise.resolve(answers[method]()).then((result) => send({ id, result }));
    else if (id !== undefined) send({ id, error: { code: -32601, message: "Method not found" } });
  }
  if (server) server.stdin.end();
  else process.exit();
}

if (spawnSync(name, ["mcp", "--help"], { encoding: "utf8" }).stdout?.includes("MCP server")) {
  startServer([name], "inherit");
} else {
  const installing = existsSync(built[1]) ? undefined : install();
  await Promise.race([installing, sleep(START_WAIT_MS, undefined, { ref: false })]);
  if (existsSync(built[1])) startServer(built, "inherit");
  else await standIn(installing);
}
