// Started in a network namespace of its own: `offline.mjs SOCKET PORT PROGRAM ARGS…` runs the program there, where all
// that it can reach is PORT on loopback, which leads to the Unix socket SOCKET.
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { connect, createServer } from "node:net";
import { pipeline } from "node:stream";

const [socketPath, port, program, ...args] = process.argv.slice(2);
execFileSync("ip", ["link", "set", "lo", "up"]);
const server = createServer((socket) => pipeline(socket, connect(socketPath), socket, () => socket.destroy()));
await once(server.listen(Number(port), "127.0.0.1"), "listening");
// If this process is killed, so is the program.
const [code] = await once(spawn("setpriv", ["--pdeathsig", "KILL", program, ...args], { stdio: "inherit" }), "exit");
process.exit(code ?? 1);
