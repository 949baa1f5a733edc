import { Hono } from "hono";
import { bodyLimit } from "hono/body-limit";
import { EXIT, MB, UserError } from "../../guest/support/index.js";
import { UNSUPPORTED } from "../compose/fields.js";
import type { Services } from "../projects/services.js";
import { about, isNewer, OUTDATED, VERSION_HEADER } from "./about.js";
import { shutdownRequest } from "./requests.js";
import { body, errorReply } from "./respond.js";
import { attentionRoutes } from "./routes/attention.js";
import { imageRoutes } from "./routes/images.js";
import { jobRoutes } from "./routes/jobs.js";
import { notifyRoutes } from "./routes/notify.js";
import { operationRoutes } from "./routes/operations.js";
import { projectRoutes } from "./routes/projects.js";
import { pullRoutes } from "./routes/pulls.js";
import { runServiceRoutes } from "./routes/run-service.js";
import { runRoutes } from "./routes/runs.js";
import { sandboxRoutes } from "./routes/sandboxes.js";
import { schedulerRoutes } from "./routes/schedulers.js";
import { tokenRoutes } from "./routes/tokens.js";
import { usageRoutes } from "./routes/usage.js";

const MAX_REQUEST_BYTES = 64 * MB;

/** The client's types all follow from this. */
export type Api = ReturnType<typeof makeApi>;

export function makeApi(services: Services, stop: (keepJobs: boolean) => void) {
  const startedAt = new Date();
  const onError = (): never => {
    throw new UserError(`the request is larger than ${MAX_REQUEST_BYTES / MB} MB`);
  };
  const status = () => ({
    ...about(),
    pid: process.pid,
    started_at: startedAt.toISOString(),
    uptime_ms: Math.round(process.uptime() * 1000),
    listening: services.listening,
  });
  return new Hono()
    .use(bodyLimit({ maxSize: MAX_REQUEST_BYTES, onError }))
    .get("/api/version", (context) => context.json(status()))
    .post("/api/shutdown", body(shutdownRequest), (context) => {
      stop(context.req.valid("json").keepJobs === true);
      return context.json(status());
    })
    .use((context, next) => {
      const theirs = context.req.header(VERSION_HEADER);
      if (!theirs || !isNewer(theirs, about().version)) return next();
      const error = `the daemon is version ${about().version}, which is older than this command line`;
      return Promise.resolve(context.json({ error, exit_code: EXIT.unsupported }, OUTDATED));
    })
    .route("/", operationRoutes(services))
    .route("/api", projectRoutes(services))
    .route("/api", schedulerRoutes(services))
    .route("/api", jobRoutes(services))
    .route("/api", sandboxRoutes(services))
    .route("/api", runRoutes(services))
    .route("/api", notifyRoutes(services))
    .route("/api", usageRoutes(services))
    .route("/api", pullRoutes(services))
    .route("/api", tokenRoutes(services))
    .route("/api", attentionRoutes(services))
    .route("/api/images", imageRoutes(services))
    .route("/agentcompose.v2.RunService", runServiceRoutes(services))
    .all("/api/webhook-sources/*", () => {
      throw new UserError(
        `/api/webhook-sources ${UNSUPPORTED}: declare them under webhooks in the compose file`,
        EXIT.unsupported,
      );
    })
    .notFound((context) =>
      context.json(
        {
          error: 'the daemon does not know this request: if it is an older one, run "agent-compose daemon restart"',
          exit_code: EXIT.unsupported,
        },
        404,
      ),
    )
    .onError((error, context) => {
      const cause = error instanceof UserError ? undefined : services.disk.trouble();
      const reply = errorReply(cause ? new UserError(cause, EXIT.failed) : error, services.logger);
      return context.json(
        reply,
        reply.exit_code === EXIT.usage ? 400 : reply.exit_code === EXIT.unsupported ? 501 : 500,
      );
    });
}
