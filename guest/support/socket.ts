import { once } from "node:events";
import { mkdtempSync, rmSync, symlinkSync } from "node:fs";
import { connect, type Server, type Socket } from "node:net";
import { basename, dirname, join } from "node:path";

// The address of a Unix socket holds 104 bytes on macOS and 108 on Linux.
const MAX_ADDRESS_BYTES = 100;

/** Reaches a socket whose path is too long through a short-lived link to its folder. */
async function withAddress<T>(path: string, use: (address: string) => Promise<T>): Promise<T> {
  if (Buffer.byteLength(path) <= MAX_ADDRESS_BYTES) return use(path);
  const folder = mkdtempSync("/tmp/agent-compose-");
  try {
    symlinkSync(dirname(path), join(folder, "to"));
    return await use(join(folder, "to", basename(path)));
  } finally {
    rmSync(folder, { recursive: true });
  }
}

/** Listens at `path`, in place of whatever a dead process left there. */
export async function listenAt(server: Server, path: string): Promise<void> {
  rmSync(path, { force: true });
  await withAddress(path, (address) => once(server.listen(address), "listening"));
  server.once("close", () => rmSync(path, { force: true }));
}

export function connectTo(path: string): Promise<Socket> {
  return withAddress(path, async (address) => {
    const socket = connect(address);
    await once(socket, "connect");
    return socket;
  });
}

export async function accepts(path: string): Promise<boolean> {
  const socket = await connectTo(path).catch(() => undefined);
  socket?.destroy();
  return socket !== undefined;
}
