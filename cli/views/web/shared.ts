import { Hono } from "hono";
import type { Logger } from "pino";
import { actingFor } from "../../link/actor.js";
import { apiRoutes } from "./api.js";
import { commandRoutes } from "./commands.js";
import { pageHtml } from "./html.js";
import { errorReply, limitedBody, pageHeaders } from "./http.js";
import { onlyOnce } from "./once.js";
import { Runs } from "./runs.js";

/** The page and the `workflow` commands, as the daemon's listener serves them. That has checked the role, and says who asks. */
export function sharedViews(logger: Logger): Hono<{ Bindings: { by: string } }> {
  return new Hono<{ Bindings: { by: string } }>()
    .use(...pageHeaders())
    .get("/", (context) => context.html(pageHtml(undefined, true)))
    .use((context, next) => actingFor.run(context.env.by, next))
    .use(limitedBody())
    .use(onlyOnce())
    .route("/page", apiRoutes(new Runs()))
    .route("/commands", commandRoutes(logger))
    .onError(errorReply);
}
