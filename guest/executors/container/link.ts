import type { Socket } from "node:net";
import { type BirpcReturn, createBirpc } from "birpc";
import { GitError } from "../../code/index.js";
import { CallFailure, type Failure, failureOf, RunFault } from "../../journal/index.js";
import { jsonLine, jsonLines } from "../../support/index.js";

/** The other side is gone. */
export class LinkLost extends Error {}

/** What becomes of a call depends on the class of its error. */
function errorOf({ name, code = "crash", message }: Failure): Error {
  if (name === "CallError") return new CallFailure(code, message);
  return code === "git" ? new GitError(message) : new RunFault(code, message);
}

/** Lets each end of a socket call the other's functions. Once it has closed, calls reject with `LinkLost`. */
export function linkOver<Other, Own extends object>(socket: Socket, own: Own): BirpcReturn<Other, Own> {
  const link: BirpcReturn<Other, Own> = createBirpc<Other, Own>(own, {
    timeout: -1,
    serialize: (message) => jsonLine({ ...message, e: message.e && failureOf(message.e) }),
    deserialize: (message) => ({ ...message, e: message.e && errorOf(message.e) }),
    post: (line) => void socket.write(line),
    on: (take) => void read(take),
    async onRequest(request, send) {
      if (socket.destroyed) throw new LinkLost();
      await send(request);
    },
  });
  async function read(take: (message: unknown) => void): Promise<void> {
    try {
      for await (const message of jsonLines(socket.on("error", () => socket.destroy()))) take(message);
    } catch {
      socket.destroy();
    }
    link.$rejectPendingCalls(({ reject }) => reject(new LinkLost()));
  }
  return link;
}
