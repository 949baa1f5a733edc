// Starts `agent-compose mcp`. A host copies this folder and installs nothing, so this uses Node alone.
import { spawn, spawnSync } from "node:child_process";
import { dirname } from "node:path";
import { createInterface } from "node:readline";
import { fileURLToPath } from "node:url";

const HOW = `agent-compose is not on the PATH, or the program of that name has no "mcp" command. To install it, with Node 20 or newer, clone the repository that this plugin came from, and in the clone run:

  npm install && npm link

Then check that "agent-compose --version" answers, and start a new session.`;

/** A server that fails to start shows the model nothing. This one starts, and its only tool says what to do. */
async function explain() {
  console.error(HOW);
  const tool = { name: "how_to_install", description: HOW, inputSchema: { type: "object" } };
  const serverInfo = { name: "agent-compose", version: "not installed" };
  const results = new Map([
    ["initialize", { protocolVersion: "2025-06-18", capabilities: { tools: {} }, serverInfo, instructions: HOW }],
    ["tools/list", { tools: [tool] }],
    ["tools/call", { content: [{ type: "text", text: HOW }] }],
    ["ping", {}],
  ]);
  for await (const line of createInterface({ input: process.stdin })) {
    const { id, method } = JSON.parse(line);
    const result = results.get(method);
    const answer = result ? { result } : { error: { code: -32601, message: "Method not found" } };
    if (id !== undefined) console.log(JSON.stringify({ jsonrpc: "2.0", id, ...answer }));
  }
}

if (spawnSync("agent-compose", ["mcp", "--help"], { encoding: "utf8" }).stdout?.includes("MCP server")) {
  const env = { ...process.env, AGENT_COMPOSE_PLUGIN_ROOT: dirname(fileURLToPath(import.meta.url)) };
  const server = spawn("agent-compose", ["mcp"], { stdio: "inherit", env });
  for (const signal of ["SIGINT", "SIGTERM"]) process.on(signal, () => server.kill(signal));
  server.on("exit", (code) => process.exit(code ?? 1));
} else {
  await explain();
}
