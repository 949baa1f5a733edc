import { randomBytes } from "node:crypto";
import { sha256 } from "../../guest/support/index.js";

/** An id that follows from names, and so is the same on every daemon. */
export function idOf(
  kind: "batch" | "project" | "agent" | "scheduler" | "trigger" | "subject" | "sandbox",
  ...names: (string | number)[]
): string {
  return sha256(JSON.stringify([kind, ...names]));
}

export function newId(): string {
  return randomBytes(32).toString("hex");
}

export function shortId(id: string): string {
  return /^[0-9a-f]{64}$/.test(id) ? id.slice(0, 12) : id;
}
