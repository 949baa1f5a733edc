// What `ui` and the daemon's listener have in common as they serve the page.

import type { Context, MiddlewareHandler } from "hono";
import { bodyLimit } from "hono/body-limit";
import { secureHeaders } from "hono/secure-headers";
import { EXIT, MB, messageOf, UserError } from "../../../guest/support/index.js";

const MAX_BODY_BYTES = 4 * MB;

export const pageHeaders = (): [MiddlewareHandler, MiddlewareHandler] => [
  secureHeaders({ xFrameOptions: "DENY", strictTransportSecurity: false }),
  (context, next) => {
    context.header("cache-control", "no-store");
    return next();
  },
];

export const limitedBody = (): MiddlewareHandler =>
  bodyLimit({
    maxSize: MAX_BODY_BYTES,
    onError: (context) => context.json({ error: `a request may have ${MAX_BODY_BYTES / MB} MB at most` }, 413),
  });

export function errorReply(error: Error, context: Context): Response {
  const exit_code = error instanceof UserError ? error.exitCode : EXIT.failed;
  return context.json(
    { error: messageOf(error), exit_code },
    exit_code === EXIT.noDaemon ? 503 : error instanceof UserError ? 400 : 500,
  );
}
