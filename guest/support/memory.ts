import { totalmem } from "node:os";

/** The machine's memory in bytes, or the limit of the container or service that this process is in. */
export function memoryAtHand(): number {
  return Math.min(totalmem(), process.constrainedMemory() || Infinity);
}
