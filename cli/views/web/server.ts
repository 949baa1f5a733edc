import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { getRequestListener } from "@hono/node-server";
import { Hono } from "hono";
import { bearerOf, isSameSecret } from "../../../daemon/api/secrets.js";
import { codeOf, EXIT, messageOf, UserError } from "../../../guest/support/index.js";
import { apiRoutes } from "./api.js";
import { pageHtml } from "./html.js";
import { errorReply, limitedBody, pageHeaders } from "./http.js";
import { onlyOnce } from "./once.js";
import { Runs } from "./runs.js";

export { reportHtml } from "./html.js";

/** With any port, since `ssh -L` may bring the page to another. A name that only resolves to loopback is refused. */
const LOOPBACK = /^(127\.0\.0\.1|localhost|\[::1\])(:\d+)?$/;

/** `code` can be traded for the token, once. */
function makeApp(token: string, code: string, runId?: string): Hono {
  let isSpent = false;
  const runs = new Runs();
  // The run that was named is read while the browser starts the page. What fails here fails again when the page asks.
  const readAhead = async (): Promise<unknown> => runId && runs.reader(runId).read();
  const html = pageHtml();
  return new Hono()
    .use(...pageHeaders())
    .use(async (context, next) => {
      const { host = "", origin } = context.req.header();
      if (!LOOPBACK.test(host)) return context.json({ error: "this page is served only as 127.0.0.1" }, 403);
      if (origin !== undefined && origin !== `http://${host}`)
        return context.json({ error: "requests from other pages are refused" }, 403);
      return next();
    })
    .get("/", (context) => {
      setTimeout(() => readAhead().catch(() => {}), 10);
      return context.html(html); // It holds no data.
    })
    .post("/api/token", (context) => {
      if (isSpent || !isSameSecret(bearerOf(context), code))
        return context.json({ error: "This link has been used. Open the address that agent-compose ui printed." }, 401);
      isSpent = true;
      return context.json({ token });
    })
    .use(async (context, next) =>
      isSameSecret(bearerOf(context), token)
        ? next()
        : context.json(
            { error: "The token is missing or wrong. Open the address that agent-compose ui printed." },
            401,
          ),
    )
    .use(limitedBody())
    .use(onlyOnce())
    .route("/api", apiRoutes(runs))
    .onError(errorReply);
}

/**
 * Serves until the process ends. The token is in the address's fragment, which a browser sends to nobody. `onceUrl`
 * is for a program's arguments, which other users can read: it works one time.
 */
export async function serve(port: number, runId?: string): Promise<{ url: string; onceUrl: string }> {
  const secret = (): string => randomBytes(24).toString("base64url");
  const [token, code] = [secret(), secret()];
  const server = createServer(getRequestListener(makeApp(token, code, runId).fetch));
  await once(server.listen(port, "127.0.0.1"), "listening").catch((error) => {
    const why = codeOf(error) === "EADDRINUSE" ? "it is in use" : messageOf(error);
    throw new UserError(`cannot listen on port ${port}: ${why}`, EXIT.failed);
  });
  const page = `http://127.0.0.1:${(server.address() as AddressInfo).port}/#/${runId ? `runs/${runId}` : ""}`;
  return { url: `${page}?token=${token}`, onceUrl: `${page}?code=${code}` };
}
