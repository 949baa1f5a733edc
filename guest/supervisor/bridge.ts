// Joins standard input and output to the supervisor's socket. The daemon runs this once in each container.
import type { Socket } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";
import { connectTo } from "../support/socket.js";

const WAIT_MS = 60_000;

async function reach(path: string): Promise<Socket> {
  const deadline = Date.now() + WAIT_MS;
  for (;;) {
    try {
      return await connectTo(path);
    } catch (error) {
      if (Date.now() > deadline) throw error;
      await sleep(20); // The supervisor is still starting.
    }
  }
}

const socket = await reach(String(process.argv[2]));
for (const stream of [socket, process.stdin, process.stdout]) stream.on("error", () => process.exit(1));
socket.on("close", () => process.exit(0));
process.stdin.pipe(socket).pipe(process.stdout);
