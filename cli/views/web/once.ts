import type { MiddlewareHandler } from "hono";
import { sha256 } from "../../../guest/support/index.js";

const KEPT = 200;

/** A request that comes again with the same `Idempotency-Key` gets the first one's answer, and does nothing. */
export function onlyOnce(): MiddlewareHandler {
  const answers = new Map<string, Promise<Response>>();
  return async (context, next) => {
    const key = context.req.header("idempotency-key");
    if (!key) return next();
    const id = sha256(JSON.stringify([key, context.env?.by, context.req.path, await context.req.text()]));
    const earlier = answers.get(id);
    if (earlier) return (await earlier).clone();
    const answer = next().then(() => context.res.clone());
    answers.set(id, answer);
    for (const old of [...answers.keys()].slice(0, -KEPT)) answers.delete(old);
    // What failed did nothing, and may be tried again.
    if (!(await answer).ok) answers.delete(id);
  };
}
