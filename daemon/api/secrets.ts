import { timingSafeEqual } from "node:crypto";
import type { Context } from "hono";
import { sha256 } from "../../guest/support/index.js";

/** In constant time. Hashes are compared, so that not even the secret's length shows. */
export function isSameSecret(given: string | undefined, secret: string): boolean {
  return given !== undefined && timingSafeEqual(Buffer.from(sha256(given)), Buffer.from(sha256(secret)));
}

export function bearerOf(context: Context): string | undefined {
  return /^Bearer +(.+)$/i.exec(context.req.header("authorization") ?? "")?.[1];
}
